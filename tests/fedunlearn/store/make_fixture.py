"""Write a store of the current format: `python -m tests.fedunlearn.store.make_fixture`.

The store of a released format is never written again; tests must go on opening it.
"""

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from fedunlearn.errors import DivergedError
from fedunlearn.store.manifest import FORMAT, read_manifest, write_manifest
from tests.banks import banks, trained

target = Path(__file__).with_name(f"format-{FORMAT}")
with tempfile.TemporaryDirectory() as scratch:
    options = {"regen": {"sampler-rounds": 1}}
    store = trained(
        Path(scratch), banks("abcde"), hidden=4, keep="sampler,updates", options=options
    )
    store.forget("e", method="regen-dp")
    with suppress(DivergedError):  # leaves the request pending
        store.forget("d", method="regen", settings={"learning-rate": 1e38})
    manifest, place = read_manifest(store.path), {"federation": "/srv/banks"}
    moved = manifest.model_copy(update=place | {"ledger": [], "head": ""})
    for entry in manifest.ledger:  # so that no scratch folder's path is committed
        moved = moved.adding(entry.model_copy(update=place if entry.event == "requested" else {}))
    write_manifest(store.path, moved)
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(store.path, target, ignore=shutil.ignore_patterns("lock"))
    probabilities = store.predict(Path(scratch, "banks/a")).probabilities[:3]
    target.with_suffix(".json").write_text(json.dumps(probabilities.tolist()) + "\n")
