"""A client that holds tables, as the steps see it."""

import secrets
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from fedunlearn.change import Change
from fedunlearn.devices import pick_device
from fedunlearn.files import PRIVATE, write_bytes
from fedunlearn.graphs.graph import Graph
from fedunlearn.member.source import Source
from fedunlearn.memory import prepared_size
from fedunlearn.models.inputs import Inputs
from fedunlearn.records import Record
from fedunlearn.replies import require_amounts
from fedunlearn.steps import Client, Parcel, Step
from fedunlearn.tables.columns import Columns
from fedunlearn.tables.encoding import encode, with_labels
from fedunlearn.tables.findings import Findings, refusal
from fedunlearn.tables.nodes import Nodes
from fedunlearn.tables.schema import Schema
from fedunlearn.tables.survey import Survey, survey_tables
from fedunlearn.versions import platform_fingerprint
from fedunlearn.vocabulary import Marks, Provenance
from fedunlearn.weights import Weights, sha256


class Briefing(Record):
    """Goes with every order, so a client needs to remember nothing. Surveys have no schema yet.

    `for_a_model` says that the tables are to be trained on, so their ids may later be erased.
    """

    columns: Columns
    backbone: str
    device: str
    agreed: Schema | None = None
    for_a_model: bool = False


@dataclass(frozen=True, eq=False)
class TableHolding:
    """`state` is the client's own folder. Without `told` marks, all its requests hold."""

    source: Source
    briefing: Briefing
    told: Marks | None
    seed: int
    state: Path

    @cached_property
    def marks(self) -> Marks:
        return self.told or Marks(self.source.book.last_mark, self.source.book.last_mark)

    @cached_property
    def device(self) -> torch.device:
        return pick_device(self.briefing.device)

    @cached_property
    def survey(self) -> Survey:
        """Made once, since making it adds to the tables' findings."""
        tables = self.source.tables(self.marks.now)
        found = survey_tables(tables, self.seed)
        show_cells(tables.findings)
        return found

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs.of(self.read_graph(), self.device)

    @cached_property
    def change(self) -> Change:
        return self._change(self.briefing.agreed)

    @property
    def size(self) -> int:
        """An estimate of what it holds by now, in bytes."""
        return self.source.size + (
            prepared_size(self.inputs.graph) if "inputs" in vars(self) else 0
        )

    def read_graph(self) -> Graph:
        _, graph = self._encode(self.briefing.agreed, self.marks.now)
        if self.briefing.for_a_model:
            self.source.remember(self.marks.now)
        return graph

    def audited(self, schema: str, *, erased: bool) -> Change:
        parsed = Schema.model_validate_json(schema)
        if erased:
            return self._change(parsed)
        return Change.of_leaver(self._encode(parsed, self.marks.now)[1], self.device)

    def _change(self, schema: Schema | None) -> Change:
        (old, before), (new, kept) = (self._encode(schema, mark) for mark in self.marks)
        stays = np.array([old.index[node] for node in new.ids], np.int64)
        return Change(before, kept, stays, self.device)

    def _encode(self, schema: Schema | None, mark: str) -> tuple[Nodes, Graph]:
        tables = self.source.tables(mark)
        if (nodes := tables.nodes) and schema:
            graph = with_labels(encode(tables, nodes, schema), nodes, schema, self.seed)
            if not tables.findings.problems:
                return nodes, graph
        if mark == self.marks.now:  # an earlier state has cells that are being erased
            show_cells(tables.findings)
        raise refusal(tables.findings.problems)

    def noise_key(self, upload: Weights) -> str:
        """A secret from the operating system. A retry gets the same noise; other data, fresh."""
        path = self.state / "noise-key"
        if not path.exists():
            self.state.mkdir(parents=True, exist_ok=True)
            write_bytes(path, secrets.token_hex(32).encode(), PRIVATE)
        return sha256(upload, {"secret": path.read_text()})


def show_cells(findings: Findings) -> None:
    """The cells at fault go to the client's own output, and never into a reply."""
    for line in findings.cells:
        print(line, file=sys.stderr)


# A task begins with one of these two steps. Their `source` holds the client to its tables.


def _check_survey(order: Parcel, reply: Parcel) -> None:
    Survey.model_validate(reply.values["survey"])
    Provenance.model_validate(reply.values["source"])


@Step.checked_by(_check_survey)
def survey(client: Client, order: Parcel) -> Parcel:
    held = tables_of(client)
    return Parcel(values={"survey": held.survey.model_dump(), "source": _provenance(held)})


def _check_count(order: Parcel, reply: Parcel) -> None:
    require_amounts(reply.values, "examples")
    Provenance.model_validate(reply.values["source"])


@Step.checked_by(_check_count)
def count_examples(client: Client, order: Parcel) -> Parcel:
    """Read the tables by the schema that there is."""
    examples = client.inputs.examples
    return Parcel(values={"examples": examples, "source": _provenance(tables_of(client))})


def _provenance(held: TableHolding) -> dict[str, str]:
    tables, platform = held.source.fingerprint, platform_fingerprint()
    return {"tables": tables, "platform": platform, "mark": held.marks.now}


def tables_of(client: Client) -> TableHolding:
    if not isinstance(client.holding, TableHolding):
        raise TypeError("this client has no tables")
    return client.holding
