"""Short experiments, run as a user runs them."""

import json

from fedunlearn.cli.main import main

SHORT = {
    "seeds": 0,
    "clients": 5,
    "leavers": 2,
    "rounds": 4,
    "device": "cpu",
    "options": json.dumps({"regen": {"sampler-rounds": 2, "episodes": 2, "recovery-rounds": 2}}),
}
QUICK_OPTIONS = {
    "regen": {"sampler-rounds": 1, "episodes": 2, "recovery-rounds": 1},
    "not": {"recovery-steps": 1},
    **{name: {"rounds": 2} for name in ("noisy-gd", "ulkd", "fedosd")},
    **{name: {"steps": 2} for name in ("pga", "sga-random", "sga-degree", "ewc-sga")},
    **{name: {"steps": 3} for name in ("scrub", "megu")},
    "rebuild": {"go-on": False},
}


def set_options(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def results_in(folder):
    return json.loads((folder / "results.json").read_text())


def hashes(results):
    return {(row["seed"], row["method"]): row["model_sha256"] for row in results["rows"]}


def experiment(out, settings):
    assert main(["experiment", "--out", str(out), *set_options(settings)]) == 0
    return results_in(out)
