"""The page of an experiment."""

from collections.abc import Mapping, Sequence
from typing import Any

from fedunlearn.audit.figures import Audit, Measure
from fedunlearn.graphs.datasets import dataset_label
from fedunlearn.report import plots
from fedunlearn.report.rendering import render
from fedunlearn.results.figures import Row
from fedunlearn.results.plot import plot_tradeoff
from fedunlearn.results.table import legend, summary

# The page is written anew after each seed.
MAX_SEEDS_PLOTTED = 5

EXPERIMENT = """\
{% extends "base" %}
{% import "parts" as parts with context %}
{% block title %}Experiment on {{ dataset }}{% endblock %}
{% block content %}
<p>{{ config.clients }} simulated client{{ "s train" if config.clients > 1 else " trains" }}
one model,
{% if config.request == "client" %}
and some leave: {{ config.leavers }} in all. Each leaver has planted a backdoor.
{% elif config.request in ("nodes", "edges", "features") %}
and then a random share of the {{ config.request }} is erased:
{{ config["erased-share"] | percent }}.
{% else %}
on a graph with {{ config["poison-nodes"] }} poisoned nodes, of which
{{ config["found-share"] | percent }} are then erased.
{% endif %}
Every method answers the same request, from the same model. An
<em>exact</em> method makes a model from the remaining data alone. An <em>approximate</em> one
starts from the old model, so some of the data may be left in it.</p>

<h2>Results</h2>
{% if lines %}
{% set keys = lines[0] | list %}{% set costs = keys.index("rounds") %}
{% for shown in (keys[:costs], keys[:1] + keys[costs:]) %}
<div class="wide"><table>
<tr>{% for key in shown %}<th>{{ key }}</th>{% endfor %}</tr>
{% for line in lines %}
<tr>{% for key in shown %}<td>{{ line[key] }}</td>{% endfor %}</tr>
{% endfor %}
</table></div>
{% endfor %}
<p class="aside">{{ legend | join(" ") }}</p>
{% endif %}
{% for failure in failures %}
<p class="alarm">{{ failure.method }} failed on seed {{ failure.seed }}: {{ failure.error }}</p>
{% endfor %}

<h2>What this does not show</h2>
<ul>
<li>An attack that no longer works, or a lower score, does not show that the data is gone.
{% if not audited %}No audit was run; the setting <code>audit=true</code> adds one.{% endif %}</li>
{% if audited %}{{ parts.audit_limits() }}{% endif %}
<li>The clients are cut from one graph and run on one machine, so times leave out a network.</li>
</ul>

<h2>Accuracy, and what is left</h2>
<figure><img src="{{ tradeoff }}" alt="Each method's accuracy against what is left">
</figure>
{% for seed, image in audits.items() %}
<h3>The audit of seed {{ seed }}</h3>
{{ parts.intervals(image) }}
{% endfor %}
{% if audited %}{{ parts.audit_method() }}{% endif %}

<h2>Settings</h2>
<p class="aside">{% for key, value in config.items() if key != "out" %}
<code>{{ key }}={{ value }}</code>{% endfor %}</p>
<p class="aside">{% for key, value in versions.items() %}
{{ key }} {{ value }}{{ "," if not loop.last }}{% endfor %}</p>
{% endblock %}
"""


def experiment_page(results: Mapping[str, Any]) -> str:
    """`results` is the content of `results.json`."""
    rows = results["rows"]
    seeds = list(dict.fromkeys(row["seed"] for row in rows))[:MAX_SEEDS_PLOTTED]
    panels = {seed: _panels([row for row in rows if row["seed"] == seed]) for seed in seeds}
    return render(
        EXPERIMENT,
        **results,
        dataset=dataset_label(results["config"]["dataset"]),
        lines=summary(rows),
        legend=legend(rows) if rows else [],
        tradeoff=plots.as_image(plot_tradeoff(rows)),
        audited=results["config"]["audit"],
        audits={seed: plots.as_image(plots.intervals(own)) for seed, own in panels.items() if own},
    )


def _panels(rows: Sequence[Row]) -> dict[str, dict[str, Measure]]:
    """One seed's methods, and below them those controls that are none of them."""
    audits = {row["method"]: Audit.model_validate(row["audit"]) for row in rows if "audit" in row}
    panels: dict[str, dict[str, Measure]] = {}
    for at, test in enumerate(next((audit.tests for audit in audits.values()), [])):
        if test.models:
            methods = {name: audit.tests[at].models["new"] for name, audit in audits.items()}
            controls = {"none": "old", "recovery": "recovery", "": "retraining"}
            panels[test.name] = methods | {
                f"control: {plots.ROLES[role]}": test.models[role]
                for twin, role in controls.items()
                if twin not in methods
            }
    return panels
