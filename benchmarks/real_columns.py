"""`train` and `forget` on tables such as banks have, beside pooled logistic regression.

`docs/results.md` has the command.
"""

import argparse
import csv
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from tabulate import tabulate

from benchmarks.generated_banks import GENERATED, Bank, Floats
from benchmarks.plain_models import figures, logistic_regression
from fedunlearn import api
from fedunlearn.devices import fix_threads
from fedunlearn.store.manifest import read_manifest

Figures = dict[str, float]


def german_credit(folder: Path) -> Callable[[np.random.Generator], list[Bank]]:
    """Dealt at random to four banks, from `german.csv` and `german_edges.txt` in `folder`."""
    header, *rows = csv.reader((folder / "german.csv").read_text().splitlines())
    columns = dict(zip(header, np.array(rows).T, strict=True))
    labels = (columns.pop("GoodCustomer") == "-1").astype(np.int64)
    edges = np.loadtxt(folder / "german_edges.txt").astype(np.int64).T
    scaled = np.hstack(list(map(_as_numbers, columns.values())))

    def deal(rng: np.random.Generator) -> list[Bank]:
        whole, owners = Bank.split(columns, scaled, labels, edges, rng), rng.integers(4, size=1000)
        return [whole.part(np.flatnonzero(owners == bank)) for bank in range(4)]

    return deal


def _as_numbers(cells: np.ndarray) -> Floats:
    if np.char.isdigit(cells).all():
        return np.asarray(cells.astype(float)[:, None])
    return np.asarray(cells[:, None] == np.unique(cells), float)


def pooled(banks: Sequence[Bank], *, neighbours: bool) -> Figures:
    x = np.vstack([bank.with_neighbours if neighbours else bank.scaled for bank in banks])
    labels, parts = (
        np.concatenate([getattr(b, key) for b in banks]) for key in ("labels", "parts")
    )
    scores = logistic_regression(x, labels, parts == "train")[parts == "test"]
    return figures(labels[parts == "test"], scores, scores > 0)


def ours(store: api.Store, folders: Sequence[Path], banks: Sequence[Bank]) -> Figures:
    found = [store.predict(folder) for folder in folders]
    tested = np.concatenate([bank.parts for bank in banks]) == "test"
    labels = np.concatenate([bank.labels for bank in banks])
    scores = np.concatenate([own.probabilities[:, own.classes.index("yes")] for own in found])
    answers = np.concatenate([own.labels for own in found]) == "yes"
    latest = read_manifest(store.path).latest
    rounds = {"rounds": latest.rounds if latest else 0.0}
    return figures(labels[tested], scores[tested].astype(float), answers[tested]) | rounds


def measure(banks: Sequence[Bank], folder: Path) -> dict[str, Figures]:
    """The last bank leaves."""
    folders = [bank.write(folder / "banks" / f"bank-{at}") for at, bank in enumerate(banks)]
    store, found = api.train(folder / "banks", folder / "store"), {}
    for step, count in (("train", len(banks)), ("forget", len(banks) - 1)):
        if step == "forget":
            store.forget(folders[-1].name)
        found[f"{step}: pooled"] = pooled(banks[:count], neighbours=False)
        found[f"{step}: with neighbours"] = pooled(banks[:count], neighbours=True)
        found[step] = ours(store, folders[:count], banks[:count])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", help=f"{', '.join(GENERATED)}; German Credit's folder")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2, 3, 4])
    call = parser.parse_args()
    fix_threads()
    for name in call.tables:
        draw, runs = GENERATED.get(name) or german_credit(Path(name)), []
        for seed in call.seeds:
            with tempfile.TemporaryDirectory() as folder:
                runs.append(measure(draw(np.random.default_rng(seed)), Path(folder)))
        rows = [
            {Path(name).name: model}
            | {key: fmean(run[model][key] for run in runs) for key in own}
            | {"least recall": min(run[model]["recall"] for run in runs)}
            | {"AP by seed": " ".join(f"{run[model]['AP']:.2f}" for run in runs)}
            for model, own in runs[0].items()
        ]
        print(tabulate(rows, "keys", floatfmt=".3f"), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
