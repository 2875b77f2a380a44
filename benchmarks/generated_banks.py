"""Generated tables with a rare class, amounts over six orders of magnitude, or useless edges."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fedunlearn.graphs.graph import Indices, undirected
from fedunlearn.tables.writing import write_columns

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Bank:
    """`scaled` has the `columns` as someone would prepare them who knew how they were made."""

    columns: Mapping[str, np.ndarray]
    scaled: Floats
    labels: Indices
    edges: Indices
    parts: NDArray[np.str_]

    @classmethod
    def split(
        cls,
        columns: Mapping[str, np.ndarray],
        scaled: Floats,
        labels: Indices,
        edges: Indices,
        rng: np.random.Generator,
    ) -> "Bank":
        parts = rng.choice(["train", "val", "test"], len(labels), p=[0.6, 0.2, 0.2])
        return cls(columns, scaled, labels, edges, parts)

    @property
    def with_neighbours(self) -> Floats:
        return np.hstack([self.scaled, neighbour_means(self.scaled, self.edges)])

    def part(self, nodes: Indices) -> "Bank":
        edges = np.searchsorted(nodes, self.edges[:, np.isin(self.edges, nodes).all(axis=0)])
        columns = {name: cells[nodes] for name, cells in self.columns.items()}
        return Bank(columns, self.scaled[nodes], self.labels[nodes], edges, self.parts[nodes])

    def write(self, folder: Path) -> Path:
        folder.mkdir(parents=True)
        ids = np.array([f"{folder.name}-{number}" for number in range(len(self.labels))])
        known = {"id": ids, "label": np.array(["no", "yes"])[self.labels], "split": self.parts}
        write_columns(folder / "nodes.csv", {**known, **self.columns})
        ends = {"source": ids[self.edges[0]], "target": ids[self.edges[1]]}
        write_columns(folder / "edges.csv", ends)
        return folder


def neighbour_means(x: Floats, edges: Indices) -> Floats:
    adjacency = undirected(edges, len(x))
    return np.asarray(adjacency @ x / adjacency.sum(axis=1).clip(1)[:, None])


def bank(
    rng: np.random.Generator, nodes: int, share: float, rings: float = 0, company: float = 0
) -> Bank:
    """Class 1 has larger amounts, more payments and a favourite channel; ten columns are noise.

    `rings` is the share of its edges that stay within it. `company` is how much a node's class
    follows from one of those ten at its neighbours.
    """
    edges, hidden = rng.integers(nodes, size=(2, 3 * nodes)), rng.normal(size=(nodes, 12))
    channel = rng.integers(4, size=nodes)
    risk = 2.2 * hidden[:, 0] + 1.3 * hidden[:, 1] + (channel == 0) + rng.logistic(size=nodes)
    risk += company * neighbour_means(hidden, edges)[:, 2]
    labels = (risk > np.quantile(risk, 1 - share)).astype(np.int64)
    in_ring = (labels[edges[0]] == 1) & (rng.random(edges.shape[1]) < rings)
    edges[1, in_ring] = rng.choice(np.flatnonzero(labels), in_ring.sum())
    amount, payments = np.exp(6 + 2.3 * hidden[:, 0]), np.floor(np.exp(2 + 1.3 * hidden[:, 1]))
    columns = {
        "amount": amount.round(2),
        "payments": payments.astype(np.int64),
        "channel": np.array(["app", "branch", "phone", "web"])[channel],
        **{f"x{at}": hidden[:, at].round(4) for at in range(2, 12)},
    }
    scaled = np.column_stack([hidden[:, 0], np.log1p(payments), np.eye(4)[channel], hidden[:, 2:]])
    return Bank.split(columns, scaled, labels, edges, rng)


def banks(
    rng: np.random.Generator, nodes: int, share: float, rings: float = 0, company: float = 0
) -> list[Bank]:
    return [bank(rng, nodes, share, rings, company) for _ in range(4)]


GENERATED: Mapping[str, Callable[[np.random.Generator], list[Bank]]] = {
    "fraud": partial(banks, nodes=5000, share=0.01),
    "fraud-rings": partial(banks, nodes=5000, share=0.01, rings=0.3),
    "fraud-by-company": partial(banks, nodes=5000, share=0.01, company=3),
    "useless-edges": partial(banks, nodes=1000, share=0.4),
}
