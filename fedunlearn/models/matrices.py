"""Constant matrices, kept in the form that multiplies fastest."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

# Above this share of non-zero entries, a dense product is the faster one.
DENSE_FROM = 0.5


class Matrix(Protocol):
    """All that a model may ask of its inputs: the product with a dense matrix."""

    def __matmul__(self, dense: Tensor, /) -> Tensor: ...


class SparseMatrix:
    """A CSR matrix that keeps its transpose, which autograd would rebuild in every step."""

    def __init__(self, matrix: sparse.csr_array, device: torch.device) -> None:
        matrix.sort_indices()
        self._matrix = matrix
        self._starts = torch.tensor(matrix.indptr[:-1].astype(np.int32), device=device)
        self._columns = torch.tensor(matrix.indices.astype(np.int32), device=device)
        self._values = torch.tensor(matrix.data, device=device)

    @cached_property
    def transposed(self) -> "SparseMatrix":
        return SparseMatrix(self._matrix.T.tocsr(), self._values.device)

    def times(self, dense: Tensor) -> Tensor:
        """A row is a weighted bag of `dense`'s rows. torch's own CSR product is half as fast."""
        rows = dense.detach().contiguous()
        return embedding_bag(
            self._columns, rows, self._starts, mode="sum", per_sample_weights=self._values
        )

    def __matmul__(self, dense: Tensor) -> Tensor:
        product: Tensor = _SparseProduct.apply(self, dense)  # type: ignore[no-untyped-call]
        return product


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        return matrix.times(dense)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, ctx.matrix.transposed.times(gradients[0])


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a matrix. For a few products, that is quicker than a copy and its transpose."""

    matrix: Matrix
    rows: Tensor

    def __matmul__(self, dense: Tensor) -> Tensor:
        return (self.matrix @ dense).index_select(0, self.rows)


def as_matrix(matrix: sparse.csr_array, device: torch.device) -> Matrix:
    matrix = matrix.astype(np.float32, copy=False)
    if matrix.nnz > DENSE_FROM * matrix.shape[0] * matrix.shape[1]:
        return torch.tensor(matrix.toarray(), device=device)
    return SparseMatrix(matrix, device)
