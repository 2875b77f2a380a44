"""A client that holds tables, as the steps see it."""

import secrets
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

from fedunlearn.files import written_whole
from fedunlearn.models.inputs import Inputs
from fedunlearn.records import Record
from fedunlearn.steps import Client, Parcel, Step
from fedunlearn.tables.columns import Columns
from fedunlearn.tables.encoding import encode, with_labels
from fedunlearn.tables.findings import Findings, refusal
from fedunlearn.tables.folder import Tables
from fedunlearn.tables.schema import Schema
from fedunlearn.tables.survey import Survey, survey_tables
from fedunlearn.weights import Weights, sha256


class Briefing(Record):
    """Goes with every order, so a client needs to remember nothing. Surveys have no schema yet."""

    columns: Columns
    backbone: str
    device: str
    agreed: Schema | None = None


@dataclass(frozen=True, eq=False)
class TableHolding:
    """`state` is the client's own folder to write to."""

    tables: Tables
    schema: Schema | None
    seed: int
    state: Path
    device: torch.device

    @cached_property
    def survey(self) -> Survey:
        """Made once, since making it adds to the tables' findings."""
        found = survey_tables(self.tables, self.seed)
        show_cells(self.tables.findings)
        return found

    @cached_property
    def inputs(self) -> Inputs:
        nodes, schema, findings = self.tables.nodes, self.schema, self.tables.findings
        if nodes and schema:
            graph = with_labels(encode(self.tables, nodes, schema), nodes, schema, self.seed)
            if not findings.problems:
                return Inputs.of(graph, self.device)
        show_cells(findings)
        raise refusal(findings.problems)

    def noise_key(self, upload: Weights) -> str:
        """A secret from the operating system. A retry gets the same noise; other data, fresh."""
        path = self.state / "noise-key"
        if not path.exists():
            self.state.mkdir(parents=True, exist_ok=True)
            with written_whole(path) as partial:
                partial.touch(0o600)
                partial.write_text(secrets.token_hex(32))
        return sha256(upload, {"secret": path.read_text()})


def show_cells(findings: Findings) -> None:
    """The cells at fault go to the client's own output, and never into a reply."""
    for line in findings.cells:
        print(line, file=sys.stderr)


@Step
def survey(client: Client, order: Parcel) -> Parcel:
    if not isinstance(client.holding, TableHolding):
        raise TypeError("only tables can be surveyed")
    return Parcel(values=client.holding.survey.model_dump())
