"""The gradient of two convolutions by hand, on just the rows that the training loss reaches.

Autograd's bookkeeping takes longer than the products on a small graph. Tests compare the two.
"""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from fedunlearn.graphs.graph import Part
from fedunlearn.models.backbone import KEPT_GAIN, kept_bits
from fedunlearn.models.inputs import Inputs
from fedunlearn.models.matrices import SPARSE_COST, Chain, SparseMatrix, Stored, project
from fedunlearn.weights import Weights

# With more of the nodes in reach, picking their rows costs more than it saves.
ALL_ROWS_FROM = 0.9


@dataclass(eq=False)
class Reach:
    """T are the training nodes, and H those within one edge of them.

    Attributes:
        rows: H, or None for all nodes.
        near: (ÂX)[H].
        second: Â[T, H].
        training: where T is in H.
    """

    features: Stored
    rows: Tensor | None
    near: Chain | Tensor
    second: SparseMatrix
    training: Tensor

    @classmethod
    def of(cls, inputs: Inputs, features: Stored) -> "Reach":
        graph, device, first = inputs.graph, inputs.device, inputs.propagation
        training = graph.nodes(Part.TRAIN)
        hidden, second = graph.neighbourhood(training, 1), first.matrix[training]
        rows, sources = None, features
        if len(hidden) < ALL_ROWS_FROM * graph.size:
            further = graph.neighbourhood(hidden, 1)
            first, second = (
                SparseMatrix(first.matrix[hidden][:, further], device),
                second[:, hidden],
            )
            rows, training = torch.tensor(hidden, device=device), np.searchsorted(hidden, training)
            sources = _rows_of(features, torch.tensor(further, device=device))
        places = torch.tensor(training, device=device)
        return cls(features, rows, _product(first, sources), SparseMatrix(second, device), places)

    @cached_property
    def own(self) -> Stored:
        """X[H]."""
        return self.features if self.rows is None else _rows_of(self.features, self.rows)


def _rows_of(matrix: Stored, rows: Tensor) -> Stored:
    if isinstance(matrix, Tensor):
        return matrix[rows]
    return SparseMatrix(matrix.matrix[rows.numpy(force=True)], rows.device)


def _product(left: SparseMatrix, right: Stored) -> Chain | Tensor:
    """Multiplied out once, if a product with that is the quicker."""
    if isinstance(right, Tensor):
        return left @ right
    if left.matrix.shape[0] * right.matrix.shape[1] < SPARSE_COST * (
        left.matrix.nnz + right.matrix.nnz
    ):
        return torch.tensor((left.matrix @ right.matrix).toarray(), device=left.device)
    return Chain(left, right)


_reaches: WeakKeyDictionary[Inputs, Reach] = WeakKeyDictionary()


def training_gradient(
    weights: Weights, inputs: Inputs, rng: np.random.Generator, own: float
) -> Weights | None:
    """Of the mean loss of a GCN, with a path of strength `own` past each convolution.

    None for features that are no stored matrix, which autograd has to follow.
    """
    if not isinstance(inputs.features, Stored):
        return None
    if (reach := _reaches.get(inputs)) is None:
        reach = _reaches[inputs] = Reach.of(inputs, inputs.features)

    hidden = reach.near @ weights["conv1.weight"]
    if own:
        hidden.add_(reach.own @ weights["own1.weight"], alpha=own)
    hidden.add_(weights["conv1.bias"]).relu_()
    kept = kept_bits((inputs.graph.size, hidden.shape[1]), rng, inputs.device)
    hidden.view(torch.int32).bitwise_and_(
        kept if reach.rows is None else kept.index_select(0, reach.rows)
    )

    outer = weights["conv2.weight"]
    if own:
        outer = torch.cat([outer, own * weights["own2.weight"]], dim=1)
    outer, classes = KEPT_GAIN * outer, inputs.graph.classes
    scores = project(hidden, outer)
    logits = (reach.second @ scores[:, :classes]).add_(weights["conv2.bias"])
    if own:
        logits += scores[:, classes:].index_select(0, reach.training)

    by_node = inputs.training_errors(logits).div_(len(logits))
    back = reach.second.T @ by_node
    if own:
        back = torch.cat([back, torch.zeros_like(back).index_copy_(0, reach.training, by_node)], 1)
    to_outer = (back.T @ hidden).T * KEPT_GAIN
    back = torch.ops.aten.threshold_backward(back @ outer.T, hidden, 0)
    gradient = {
        "conv1.weight": reach.near.T @ back,
        "conv1.bias": back.sum(dim=0),
        "conv2.weight": to_outer[:, :classes],
        "conv2.bias": by_node.sum(dim=0),
    }
    if own:
        gradient["own1.weight"] = (reach.own.T @ back).mul_(own)
        gradient["own2.weight"] = own * to_outer[:, classes:]
    return gradient
