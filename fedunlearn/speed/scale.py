"""`bench scale`: the commands on large generated tables, Ray's memory, and the time to start."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch

from fedunlearn.console import Console
from fedunlearn.devices import cores
from fedunlearn.models.gcn import GCN
from fedunlearn.options import choose
from fedunlearn.randomness import Dice
from fedunlearn.speed import watching
from fedunlearn.speed.baseline import Baseline, as_data
from fedunlearn.speed.generated import CLASSES, as_graph, draw_client
from fedunlearn.speed.output import Rows, folder_for, write_measurements
from fedunlearn.speed.settings import ScaleSettings
from fedunlearn.store.manifest import read_manifest
from fedunlearn.tables.reading import connect

GROWTH_ROUNDS, SETTLED_FROM = 20, 20


def run_scale(given: Mapping[str, str], only: Sequence[str]) -> None:
    settings, console, grids = ScaleSettings.parse(given), Console(), {}
    names = [choose("grid", name, GRIDS) for name in only] or GRIDS
    out = folder_for("scale", settings.out)
    for name in names:
        console.note(f"Measuring '{name}'")
        with tempfile.TemporaryDirectory(prefix="fedunlearn-") as folder:
            grids[name] = GRIDS[name](settings, Path(folder))
        text = write_measurements("scale", settings.as_json(), grids)
    console.result(text)
    console.note(f"Results are in {out}")


def _clients(size: ScaleSettings) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    each = max(CLASSES, size.nodes // size.clients), size.edges // size.clients, size.features
    return (draw_client(*each, Dice(number)("client")) for number in range(size.clients))


def _write(size: ScaleSettings, federation: Path) -> None:
    for number, (x, edges, labels) in enumerate(_clients(size)):
        (folder := federation / f"client-{number}").mkdir(parents=True)
        columns = {f"x{at}": np.ascontiguousarray(column) for at, column in enumerate(x.T)}
        tables = {
            "nodes": {"id": np.arange(len(x)), "label": labels, **columns},
            "edges": {"source": edges[0], "target": edges[1]},
        }
        with connect() as database:
            for name, table in tables.items():
                database.register(name, table)
                as_text = f"'{number}-' || columns('^(id|source|target)$') as \"\\0\""
                rest = "* exclude id" if name == "nodes" else ""
                database.sql(f"select {as_text}, {rest} from {name}").write_parquet(
                    str(folder / f"{name}.parquet")
                )


def _measured(store: Path, *words: object) -> dict[str, Any]:
    usage, latest = watching.run(*words), read_manifest(store).latest
    return usage._asdict() | (latest.model_dump(include={"rounds", "accuracy"}) if latest else {})


def _baseline_round(size: ScaleSettings) -> float:
    rng, cpu = Dice(0)("baseline"), torch.device("cpu")
    clients = [as_data(as_graph(*own, rng), cpu) for own in _clients(size)]
    start = GCN.initial(size.features, 64, CLASSES, rng)
    return Baseline(clients, start, steps=3, rate=0.01).pick_threads(cores(), rounds=1)


def _life_cycle(size: ScaleSettings, folder: Path) -> Rows:
    _write(size, federation := folder / "tables")
    store = folder / "store"
    rows = [
        _measured(store, "train", federation, "--store", store),
        _measured(store, "forget", store, "--client", "client-0", "--yes"),
    ]
    seconds = _baseline_round(size)
    return [
        {"command": command, **row, "in_baseline_rounds": row["seconds"] / seconds}
        for command, row in zip(("train", "forget"), rows, strict=True)
    ]


def _growth(size: ScaleSettings, folder: Path) -> Rows:
    """A fixed number of rounds, since stopping on validation would vary it."""
    few = {"clients": max(1, size.clients // 10)}
    small = {"nodes": size.nodes // 10, "edges": size.edges // 10}
    rows: list[dict[str, Any]] = []
    for changes in (few | small, few, small, {}):
        _write(own := size.model_copy(update=changes), federation := folder / "run" / "tables")
        store, rounds = folder / "run" / "store", f"rounds={GROWTH_ROUNDS}"
        usage = watching.run("train", federation, "--store", store, "--set", rounds)
        shutil.rmtree(folder / "run")
        rows.append(own.model_dump(include={"nodes", "edges", "clients"}) | usage._asdict())
        rows[-1]["times_the_time"] = usage.seconds / rows[0]["seconds"]
        rows[-1]["times_the_memory"] = usage.peak_gb / rows[0]["peak_gb"]
    return rows


def _ray(size: ScaleSettings, folder: Path) -> Rows:
    rounds = size.ray_rounds
    words = ["experiment", "--engine=ray", "--methods=none", "--seeds=0", f"--out={folder}"]
    found = watching.memory_by_round([*words, f"--set=rounds={rounds}"], rounds)
    settled = {at: gb for at, gb in found.items() if at >= SETTLED_FROM}
    fifths = np.array_split(sorted(settled), min(5, len(settled)))
    return [
        {"rounds": f"{own[0]}-{own[-1]}", "gb": median(settled[at] for at in own)} for own in fifths
    ]


def _start(size: ScaleSettings, folder: Path) -> Rows:
    watching.run("split", "demo", "--out", folder / "tables")
    watching.run("train", folder / "tables", "--store", folder / "store", "--set", "rounds=1")
    return [
        {
            "command": words[0],
            "seconds": median(watching.run(*words).seconds for _ in range(9)),
            "imports_torch": "torch" in watching.imports(*words),
        }
        for words in (["--help"], ["status", folder / "store"])
    ]


GRIDS: Mapping[str, Callable[[ScaleSettings, Path], Rows]] = {
    "life-cycle": _life_cycle,
    "growth": _growth,
    "ray": _ray,
    "start": _start,
}
