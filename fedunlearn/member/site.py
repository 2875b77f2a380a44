"""A member on its own machine, as the steps see it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from fedunlearn.errors import InputError
from fedunlearn.graphs.graph import Graph
from fedunlearn.member.cache import load_graph, purge_graph, save_graph
from fedunlearn.member.copy import Copy
from fedunlearn.member.holding import TableHolding
from fedunlearn.quality.figures import Threshold
from fedunlearn.quality.steps import count_scores
from fedunlearn.steps import Client, Parcel, Step
from fedunlearn.store.manifest import COPY
from fedunlearn.store.tensors import Model
from fedunlearn.tables.columns import Columns
from fedunlearn.tables.nodes import Nodes
from fedunlearn.tables.schema import Schema
from fedunlearn.vocabulary import Marks


@dataclass(frozen=True, eq=False)
class SiteHolding(TableHolding):
    """`expected` is the tables' fingerprint from the start of the task, or "" at that start."""

    expected: str

    @cached_property
    def marks(self) -> Marks:
        """A new store knows of no erasures, but the last model that was sent here does."""
        if self.told is None and (self.state / COPY).exists():
            self.source.book.until(Copy.read(self.state).mark)
        return super().marks

    def read_graph(self) -> Graph:
        if not self.expected:
            return super().read_graph()
        reading = f"{self.expected} {self.seed} {self.marks.now} {self.briefing.model_dump_json()}"
        key = hashlib.sha256(reading.encode()).hexdigest()
        graph = load_graph(self.state, key)
        if graph is None:
            save_graph(self.state, key, graph := super().read_graph())
        return graph

    def _encode(self, schema: Schema | None, mark: str) -> tuple[Nodes, Graph]:
        self.source.require_unchanged(self.expected or self.source.fingerprint)
        return super()._encode(schema, mark)


@Step
def end_task(client: Client, order: Parcel) -> Parcel:
    """The last step of a task that hands over no model."""
    if isinstance(client.holding, SiteHolding):
        purge_graph(client.holding.state)
    return Parcel()


def _check_receipt(order: Parcel, reply: Parcel) -> None:
    if reply.values["sha256"] != order.values["sha256"]:
        raise ValueError("it holds another model than it was sent")
    if order.values["score"]:
        count_scores.check(order, reply)


@Step.checked_by(_check_receipt)
def replace_copy(client: Client, order: Parcel) -> Parcel:
    """A task's last step: replace the copy, and confirm what is on the disk now."""
    site = client.holding
    if not (isinstance(site, SiteHolding) and site.briefing.agreed):
        raise InputError("only a member of a deployment keeps a copy of the model")
    scores = count_scores.run(client, order) if order.values["score"] else Parcel()
    threshold = order.values["threshold"] and Threshold(**order.values["threshold"])
    model = Model(order.arrays["model"], site.briefing.backbone, site.briefing.agreed, threshold)
    columns = Columns.model_validate(order.values["columns"])
    purge_graph(site.state)
    Copy(model, columns, order.values["warnings"], site.marks.now).write(site.state)
    return scores | Parcel(values={"sha256": Copy.read(site.state).model.sha256})
