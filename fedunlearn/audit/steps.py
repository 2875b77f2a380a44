"""The client step of an audit. It gets models by number, and not how they were made."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch
from scipy import sparse

from fedunlearn.audit import trials
from fedunlearn.audit.figures import BIN_EDGES, TESTS
from fedunlearn.audit.ranks import RankSums
from fedunlearn.change import Change
from fedunlearn.errors import DivergedError
from fedunlearn.models.inputs import Inputs
from fedunlearn.steps import Client, Parcel, Step


def _check_sums(order: Parcel, reply: Parcel) -> None:
    for test in TESTS:
        sums = RankSums.model_validate(reply.values[test])
        models = len(order.arrays) if sums.pairs else 0
        bins = [len(counts) for both in sums.histograms for counts in both]
        wanted = [len(BIN_EDGES) + 1] * 2 * models * order.values["histograms"]
        if (len(sums.lead), len(sums.variance), bins) != (models, models, wanted):
            raise ValueError(f"the sums of '{test}' are not for {len(order.arrays)} models")


@Step.checked_by(_check_sums)
@torch.no_grad()
def examine(client: Client, order: Parcel) -> Parcel:
    """`reads` has, for each model, which of the `schemas` it reads. The first one has the split."""

    @cache
    def change(schema: int) -> Change:
        erased = order.values.get("erased", False)
        return client.holding.audited(order.values["schemas"][schema], erased=erased)

    @cache
    def view(schema: int) -> tuple[Inputs, Inputs]:
        graph = change(schema).before
        no_edges = sparse.csr_array(graph.adjacency.shape, dtype=np.float32)
        alone = Inputs.of(replace(graph, adjacency=no_edges), client.holding.device)
        return change(schema).old_inputs, alone

    models = []
    for weights, schema in zip(order.arrays.values(), order.values["reads"], strict=True):
        logits = [client.backbone.logits(weights, on).cpu().double().numpy() for on in view(schema)]
        if not np.isfinite(logits).all():
            raise DivergedError("an audited model's output is NaN or infinite")
        models.append(trials.Answers(view(schema)[0].graph.labels, *logits))
    graph, nodes = change(0).before, np.union1d(change(0).gone, change(0).blanked)
    found = (
        trials.membership(graph, models, nodes),
        trials.links(graph, models, client.dice("links"), change(0).cut),
    )
    sums = (RankSums.of(trial, with_histograms=order.values["histograms"]) for trial in found)
    return Parcel(values={test: own.model_dump() for test, own in zip(TESTS, sums, strict=True)})
