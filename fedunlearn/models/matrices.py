"""Constant matrices, kept in the form that multiplies fastest."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

# An entry of a sparse matrix costs about as much time as this many of a dense one.
SPARSE_COST = 2.0
NARROW = 16


class Matrix(Protocol):
    """All that a model may ask of its inputs: the product with a dense matrix."""

    def __matmul__(self, dense: Tensor, /) -> Tensor: ...


class SparseMatrix:
    """A CSR matrix that keeps its transpose, which autograd would rebuild in every step."""

    def __init__(
        self, matrix: sparse.csr_array, device: torch.device, *, symmetric: bool = False
    ) -> None:
        matrix.sort_indices()
        self.matrix, self.device, self._symmetric = matrix, device, symmetric
        self._starts, self._columns = (
            torch.from_numpy(own.astype(np.int32, copy=False)).to(device)
            for own in (matrix.indptr, matrix.indices)
        )
        self._values = torch.from_numpy(matrix.data).to(device)

    @property
    def T(self) -> "SparseMatrix":
        return self if self._symmetric else self._transposed

    @cached_property
    def _transposed(self) -> "SparseMatrix":
        return SparseMatrix(self.matrix.T.tocsr(), self.device)

    def times(self, dense: Tensor) -> Tensor:
        """A row is a weighted bag of `dense`'s rows. torch's own CSR product is half as fast."""
        rows, summed = dense.contiguous(), 0
        return torch.embedding_bag(
            rows, self._columns, self._starts, False, summed, False, self._values, True
        )[0]

    def __matmul__(self, dense: Tensor) -> Tensor:
        if not dense.requires_grad:
            return self.times(dense)
        product: Tensor = _SparseProduct.apply(self, dense)  # type: ignore[no-untyped-call]
        return product


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        return matrix.times(dense.detach())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, ctx.matrix.T.times(gradients[0].detach())


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a matrix. For a few products, that is quicker than a copy and its transpose."""

    matrix: Matrix
    rows: Tensor

    def __matmul__(self, dense: Tensor) -> Tensor:
        return (self.matrix @ dense).index_select(0, self.rows)


Stored = SparseMatrix | Tensor


@dataclass(frozen=True, eq=False)
class Chain:
    """A product of two matrices that is cheaper left as it is."""

    left: Stored
    right: Stored

    @property
    def T(self) -> "Chain":
        return Chain(self.right.T, self.left.T)

    def __matmul__(self, dense: Tensor) -> Tensor:
        return self.left @ (self.right @ dense)


def project(x: Matrix, weight: Tensor) -> Tensor:
    """XW. With a few columns, a dense product is several times faster transposed."""
    return (weight.T @ x.T).T if isinstance(x, Tensor) and weight.shape[1] < NARROW else x @ weight


def as_matrix(matrix: sparse.csr_array, device: torch.device) -> Stored:
    matrix = matrix.astype(np.float32, copy=False)
    if SPARSE_COST * matrix.nnz > matrix.shape[0] * matrix.shape[1]:
        return torch.tensor(matrix.toarray(), device=device)
    return SparseMatrix(matrix, device)
