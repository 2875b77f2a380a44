"""Constant matrices, kept in the form that multiplies fastest."""

import warnings
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

# Above this share of non-zero entries, a dense product is the faster one.
DENSE_FROM = 0.2


class Matrix(Protocol):
    """All that a model may ask of its inputs: the product with a dense matrix."""

    def __matmul__(self, dense: Tensor, /) -> Tensor: ...


class SparseMatrix:
    """A CSR matrix that keeps its transpose, which autograd would rebuild in every step."""

    def __init__(self, matrix: sparse.csr_array, device: torch.device) -> None:
        self._matrix = matrix
        self.tensor = _csr_tensor(matrix, device)

    @cached_property
    def transposed(self) -> Tensor:
        return _csr_tensor(self._matrix.T.tocsr(), self.tensor.device)

    def __matmul__(self, dense: Tensor) -> Tensor:
        product: Tensor = _SparseProduct.apply(self, dense)  # type: ignore[no-untyped-call]
        return product


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        return matrix.tensor @ dense

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, ctx.matrix.transposed @ gradients[0]


def as_matrix(matrix: sparse.csr_array, device: torch.device) -> Matrix:
    matrix = matrix.astype(np.float32, copy=False)
    if matrix.nnz > DENSE_FROM * matrix.shape[0] * matrix.shape[1]:
        return torch.tensor(matrix.toarray(), device=device)
    return SparseMatrix(matrix, device)


def _csr_tensor(matrix: sparse.csr_array, device: torch.device) -> Tensor:
    matrix.sort_indices()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        return torch.sparse_csr_tensor(
            torch.tensor(matrix.indptr.astype(np.int32)),
            torch.tensor(matrix.indices.astype(np.int32)),
            torch.tensor(matrix.data),
            size=matrix.shape,
            device=device,
            check_invariants=False,
        )
