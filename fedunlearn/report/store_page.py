"""The text of a store's page."""

STORE = """\
{% extends "base" %}
{% import "parts" as parts with context %}
{% block title %}Evidence of erasure{% endblock %}
{% block content %}
<p class="aside">Written by fedunlearn on {{ report.created | time }}, from the store's ledger.</p>
<p>The current model is trained on the data of {{ report.clients | join(", ") }}.
{% if report.inexact %}<strong>It started from a model that was also trained on
{{ report.requests | selectattr("id", "in", report.inexact) | join(", ", "subject")
   or "what other requests were for" }},
and may still hold some of that data.</strong>{% endif %}
It sorts records, which are the nodes of a graph, into the classes
{{ report.classes | join(", ") }}.
{% if not report.requests %}<strong>There has been no request.</strong>{% endif %}</p>

{% if report.replay_failed %}
<p class="alarm"><strong>The last replay of this store's model has failed.</strong> The store may
have been altered, so do not rely on this page.</p>
{% endif %}
{% if report.requests %}
<div class="wide"><table>
<tr><th>request</th><th>reference</th><th>for</th><th>received</th><th>done</th><th>guarantee</th>
<th>replayed</th><th>audit</th></tr>
{% for own in report.requests | reverse %}
<tr><td>{{ own.id }}</td><td>{{ own.reference or "–" }}</td><td>{{ own.subject }}</td>
<td>{{ own.received or "–" }}</td>
<td>{% if own.purged %}{{ own.purged[:10] }}{% else %}<strong class="alarm">pending</strong>
{% endif %}</td><td>{{ own.guarantee }}</td>
<td>{% if own.replay_failed %}<strong class="alarm">failed</strong>{% else %}
{{ "yes" if own.replayed else
"a later model" if own.later_replayed and not own.rejoined else "no" }}
{% endif %}</td>
<td>{{ parts.verdict(own.verdict) if own.verdict else "not run" }}</td></tr>
{% endfor %}
</table></div>
{% endif %}
{% if report.left_out %}
<p class="aside">Other requests, which this page leaves out: {{ report.left_out }}.</p>
{% endif %}

{% for request in report.requests | reverse %}
<h2>Request {{ request.id }}: forget {{ request.subject }}</h2>
<dl>
<dt>What was asked</dt>
<dd>{% if request.kind == "client" %}To take all the data of {{ request.subject }} out of the model.
{% else %}To take {{ request.subject }} out of the model, and out of this store's later ones.
{{ {"nodes": "A node is a record, and goes with all its links.",
    "edges": "An edge is a link between two records, which stay.",
    "features": "A feature is one value in a record, which otherwise stays."}[request.kind] }}
Which ones is known only where they were held.
{% endif %}
{% if request.reference %}Reference: {{ request.reference }}.{% endif %}
{% if request.received %}Received on {{ request.received }}.{% endif %}
Recorded on {{ request.requested | time }}.</dd>

<dt>What was done</dt>
{% if not request.served %}
<dd><strong class="alarm">Nothing yet: the request is pending.</strong> The model still holds what
it learnt from this data. The method <code>{{ request.method }}</code> is to serve it.</dd>
{% else %}
<dd>A new model was made on {{ request.served | time }}, by the method
<code>{{ request.method }}</code>, in {{ request.rounds }} rounds and {{ request.seconds }} seconds.
{% if request.purged %}The old model was then deleted from the store.
{% else %}<strong class="alarm">Pending: the old model is not deleted yet.</strong>
{% endif %}
{% if request.by_update %}That was an update, so the model also learnt from newer data.{% endif %}
{% if request.rejoined %}<strong>Since then {{ request.rejoined | join(", ") }} has joined again, so
later models learn from its data.</strong>{% endif %}
{% if request.absent %}The operator chose to go on without {{ request.absent | join(", ") }}.
{% endif %}</dd>

{% if request.confirmed or request.unconfirmed %}
<dt>Members' copies</dt>
<dd>Confirmed as replaced by {{ request.confirmed | join(", ") or "nobody" }}.
{% if request.unconfirmed %}<strong class="alarm">Not confirmed by
{{ request.unconfirmed | join(", ") }}.</strong>{% endif %}</dd>
{% endif %}

<dt>Guarantee</dt>
{% if request.guarantee == "exact" %}
<dd><strong>Exact.</strong> The new model was made from the remaining data alone. It would be the
very same, whatever the erased data had been.</dd>
{% else %}
<dd><strong>Approximate.</strong> The new model started from the old one, and some of the erased
data may be left in it.
{% if request.completed and not request.rejoined %}
{{ "Request %d" % request.completed_by if request.completed_by else
"An update" }} has since taken it out exactly.
{% endif %}</dd>
{% endif %}

<dt>Replayed</dt>
{% if request.replayed %}
<dd><strong>Yes.</strong> On {{ request.replayed | time }} the work was done again from the
remaining members' data, and gave the very same model.</dd>
{% elif request.replay_failed %}
<dd><strong class="alarm">Failed.</strong> Done again from the same data, the work gave another
model. The store may have been altered, so do not rely on this page.</dd>
{% elif request.later_replayed and not request.rejoined %}
<dd><strong>A later model was.</strong> It is without this data too. On
{{ request.later_replayed | time }} it was made again, and came out the very same.</dd>
{% elif request.guarantee == "exact" %}
<dd><strong>No.</strong> No replay of this request is on record.</dd>
{% else %}
<dd><strong>No.</strong> An approximate request cannot be, since the old model is gone.</dd>
{% endif %}

<dt>Cost in accuracy</dt>
<dd><table>
<tr><th>member</th><th>before</th><th>after</th><th>change</th><th>test nodes</th></tr>
{% for own in request.accuracy %}
<tr><td>{{ own.client }}</td><td>{{ own.before | percent }}</td><td>{{ own.after | percent }}</td>
<td>{{ "–" if none in (own.before, own.after) else
"%+.1f points" % (100 * (own.after - own.before)) }}</td>
<td>{{ "–" if own.test_nodes is none else own.test_nodes }}</td></tr>
{% endfor %}
</table></dd>

<dt>Audit's verdict</dt>
{% if request.verdict %}
<dd>{{ parts.verdict(request.verdict) }}. {{ request.explanation }}
{% if request.verdict == "inconclusive" and request.guarantee == "exact" %}
That does not weaken the guarantee above, which rests on how the model was made.
{% endif %}
{% if request.verdict == "leak found" and request.guarantee == "exact" %}
An exact model cannot depend on the erased data, so this is a false alarm, unless the method is
faulty. Chance can cause one, and so can held-out nodes that were not picked at random.
{% endif %}
{% if request.verdict == "leak found" and not request.completed %}
To {{ "rule a fault out" if request.guarantee == "exact" else "finish the job exactly" }}, run
<code>{{ report.remedy }}</code>{% endif %}</dd>
{% else %}
<dd>No audit was run.</dd>
{% endif %}
{% endif %}
</dl>
{% endfor %}

{% if report.quality %}
<h2>How good the current model is</h2>
<p>On test nodes, which it was not trained on, {{ report.quality.accuracy | percent }} of its
answers are right. <em>Recall</em> is the share of a class that it finds, and <em>precision</em> the
share of those answers that are right. <em>Average precision</em> says how well it ranks a class
above the others; 1 is perfect.</p>
{% set lines = report.quality.lines %}
<div class="wide"><table>
<tr>{% for key in lines[0] %}<th>{{ key }}</th>{% endfor %}</tr>
{% for line in lines %}<tr>{% for cell in line.values() %}<td>{{ cell }}</td>{% endfor %}</tr>
{% endfor %}
</table></div>
<p class="aside">{{ report.quality.legend | join(" ") }}</p>
{% endif %}

{% if report.updates %}
<h2>Updates</h2>
<p>Each made a new model from the members' tables of that day, without all that had been erased.</p>
<div class="wide"><table>
<tr><th>time</th><th>joined</th><th>requests served</th><th>accuracy</th></tr>
{% for own in report.updates | reverse %}
<tr><td>{{ own.time | time }}</td><td>{{ own.joiners | join(", ") or "–" }}</td>
<td>{{ own.requests | join(", ") or "–" }}</td><td>{{ own.accuracy | percent }}</td></tr>
{% endfor %}
</table></div>
{% endif %}

<h2>What this does not show</h2>
<ul>
<li>Copies made earlier are out of reach: backups, the model that a leaver was given, and
predictions already made. No member's own tables were changed.</li>
<li>Records that a remaining member also holds are still in the model, as that member's data.</li>
{% if report.requests | selectattr("erasures") | list %}
<li>A member keeps pseudonyms of what it has erased, so that no later export brings it back.
Whoever has the old model and the new, or logged the messages, may work out what was erased.</li>
{% endif %}
<li>Training is not private. The server saw each member's updates at the time.</li>
{% if audited %}{{ parts.audit_limits() }}{% endif %}
<li>Accuracy is as measured when each model was made, and a member's tables may have changed between
the two. On a few hundred test nodes, a few points can be chance.</li>
<li>The operator keeps the ledger, and could rewrite all of it. Only a copy of its last hash that
is kept elsewhere, as on this page, would expose that.</li>
<li>This is technical evidence, and no legal assessment.</li>
</ul>

{% for request, images in audited %}
<h2>The audit of request {{ request.id }}</h2>
<div class="wide"><table>
<tr><th>test</th><th>verdict</th><th>trained on</th><th>held out</th>
{% for label in roles.values() %}<th>{{ label }}</th>{% endfor %}</tr>
{% for test in request.tests %}
<tr><td>{{ test.name }}</td><td>{{ parts.verdict(test.verdict) }}</td>
<td>{{ test.trained_on }}</td><td>{{ test.held_out }}</td>
{% for role in roles %}{% set own = test.models.get(role) %}
<td>{{ "%.2f ± %.2f" % (own.auc, own.interval[1] - own.auc) if own else "too few" }}</td>
{% endfor %}</tr>
{% endfor %}
</table></div>
{% if images.intervals %}{{ parts.intervals(images.intervals) }}{% endif %}
{% if images.histograms %}
<figure>
<img src="{{ images.histograms }}" alt="Histograms of the membership scores under each model">
<figcaption>The membership scores. Where a model has no trace of the erased data, the two
groups have the same shape. The outer bars include all scores beyond them.</figcaption>
</figure>
{% endif %}
{% endfor %}
{% if audited %}{{ parts.audit_method() }}{% endif %}

<h2>Checking this page</h2>
<p>Each of the ledger's {{ report.entries }} entries holds the hash of the one before. That chain
and the model's hash were checked when this page was written. With the store at hand,
<code>fedunlearn verify STORE --head HASH</code> checks that it still has this last entry.</p>
<dl>
<dt>Last entry</dt><dd><code>{{ report.head }}</code></dd>
<dt>Current model</dt><dd><code>{{ report.model_sha256 }}</code></dd>
</dl>
{% endblock %}
"""
