"""What `check` shows."""

import shlex
from collections import Counter
from collections.abc import Mapping

from tabulate import tabulate

from fedunlearn.records import Record
from fedunlearn.tables.agreement import Agreement
from fedunlearn.tables.spelling import fold
from fedunlearn.tables.survey import Survey

# Of a wider table, only the columns that are not plain numbers are listed.
MAX_LISTED = 40


class ClientReport(Record):
    """Edges are undirected, counted once, without loops."""

    nodes: int
    edges: int
    labelled: int


class CheckReport(Record):
    """What was understood. A client whose nodes could not be read is only in `problems`.

    Each client rounds its `class_sizes` up.
    """

    clients: dict[str, ClientReport]
    parts: dict[str, dict[str, int]]
    classes: list[str]
    class_sizes: list[int]
    columns: dict[str, str]
    sparse_features: int
    notes: list[str]
    problems: list[str]

    @classmethod
    def of(cls, surveys: Mapping[str, Survey], agreement: Agreement) -> "CheckReport":
        sizes: Counter[str] = Counter()
        for survey in surveys.values():
            for name, count in survey.classes.items():
                sizes[fold(name)] += count
        return cls(
            clients={
                name: ClientReport(nodes=s.nodes, edges=s.edges, labelled=s.labelled)
                for name, s in surveys.items()
                if s.file
            },
            parts=agreement.parts,
            classes=list(agreement.schema.classes),
            class_sizes=[sizes[fold(name)] for name in agreement.schema.classes],
            columns=agreement.read_as,
            sparse_features=len(agreement.schema.sparse.names),
            notes=agreement.findings.notes,
            problems=agreement.findings.problems,
        )

    def __str__(self) -> str:
        clients = [
            {"client": name, **client.model_dump(), **self.parts[name]}
            for name, client in self.clients.items()
        ]
        listed = self.columns
        if len(listed) > MAX_LISTED:
            listed = {name: use for name, use in listed.items() if use != "number"}
            listed[f"({len(self.columns) - len(listed):,} more)"] = "number"
        if self.sparse_features:
            listed = listed | {"(features table)": f"{self.sparse_features:,} sparse features"}
        classes = [
            f"{name} (up to {n:,})" for name, n in zip(self.classes, self.class_sizes, strict=True)
        ]
        refused = [name for name, use in self.columns.items() if use == "refused"]
        options = shlex.join(word for name in refused for word in ("--ignore-column", name))
        parts = [
            clients and tabulate(clients, headers="keys", disable_numparse=True),
            listed and tabulate(listed.items(), ["column", "read as"], disable_numparse=True),
            classes and f"classes: {', '.join(classes)}",
            "\n".join(f"note: {note}" for note in self.notes),
            options and f"To leave all refused columns out, add: {options}",
        ]
        return "\n\n".join(str(part) for part in parts if part)
