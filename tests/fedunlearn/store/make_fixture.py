"""Write a store of the current format: `python -m tests.fedunlearn.store.make_fixture`.

The store of a released format is never written again; tests must go on opening it.
"""

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from fedunlearn import api
from fedunlearn.errors import FedunlearnError
from fedunlearn.member.cache import CACHE
from fedunlearn.store.manifest import FORMAT
from strategies import resuming
from tests.banks import bank, write_client
from tests.erasing import request_file
from tests.sites import HASTY, Sites
from tests.year import export

target = Path(__file__).with_name(f"format-{FORMAT}")
with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as monkeypatch:
    monkeypatch.setattr(resuming, "SAVE_EVERY_SECONDS", 0)
    sites, options = (
        Sites(Path(scratch), {name: export(name, 240) for name in "abcde"}, monkeypatch),
        {"sampler-rounds": 1},
    )
    settings = {"hidden": 4, "keep": "sampler,updates", "options": {"regen": options}}
    store = sites.train(settings, without="a")
    store.update(without="a")
    store.forget(
        "e", method="regen-dp", without="a", audit=True, reference="case 7", received="2026-03-31"
    )
    request = request_file(Path(scratch), "nodes", ["b-001", "b-002"])
    api.State(sites["b"].state).erase(sites.federation / "b", **request)
    sites["b"].die_at("train", 2)
    with suppress(FedunlearnError):  # leaves both requests pending, with a saved round
        store.forget("d", method="recovery", without="a", settings=HASTY)
    for folder, copy in ((store.path, target), (sites["b"].state, Path(f"{target}-state"))):
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("lock", CACHE))
    probabilities = store.predict(write_client(Path(scratch, "a"), bank("a"))).probabilities[:3]
    target.with_suffix(".json").write_text(json.dumps(probabilities.tolist()) + "\n")
