"""Arithmetic on a model's weights, taken together as one vector."""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

Weights = dict[str, Tensor]


def glorot(rows: int, columns: int, rng: np.random.Generator) -> Tensor:
    """Draw a matrix as torch-geometric's layers do."""
    bound = math.sqrt(6 / (rows + columns))
    return torch.tensor(rng.uniform(-bound, bound, (rows, columns)), dtype=torch.float32)


def on_device(weights: Weights, device: torch.device) -> Weights:
    return {name: value.to(device) for name, value in weights.items()}


def add(weights: Weights, other: Weights, factor: float = 1.0) -> Weights:
    """Return `weights + factor * other`."""
    return {name: torch.add(value, other[name], alpha=factor) for name, value in weights.items()}


def scale(weights: Weights, factor: float) -> Weights:
    return {name: value * factor for name, value in weights.items()}


def average(models: Sequence[Weights], sizes: Iterable[float] | None = None) -> Weights:
    """Average in the order given, each model counting in proportion to its size."""
    counts = [1.0] * len(models) if sizes is None else list(sizes)
    total = sum(counts)
    mean = {name: torch.zeros_like(value) for name, value in models[0].items()}
    for model, count in zip(models, counts, strict=True):
        for name, value in mean.items():
            value.add_(model[name], alpha=count / total)
    return mean


def norm(weights: Weights) -> float:
    """The L2 norm over all layers."""
    return math.sqrt(sum(float(own.flatten() @ own.flatten()) for own in weights.values()))


def dot(weights: Weights, other: Weights) -> float:
    return sum(float((value * other[name]).sum()) for name, value in weights.items())


def with_norm(weights: Weights, length: float) -> Weights:
    """The same direction at another length. Zero stays zero."""
    return scale(weights, length / (norm(weights) or 1.0))


def clipped(weights: Weights, limit: float) -> Weights:
    return scale(weights, limit / length) if (length := norm(weights)) > limit else weights


def gaussian_like(weights: Weights, deviation: float, rng: np.random.Generator) -> Weights:
    return {
        name: torch.from_numpy(rng.standard_normal(value.shape, np.float32)).to(value) * deviation
        for name, value in sorted(weights.items())
    }


def is_finite(weights: Weights) -> bool:
    # A sum is finite only if every term is, and is far quicker than a test of each.
    return all(math.isfinite(value.sum()) for value in weights.values())


def sha256(weights: Weights, schema: Mapping[str, object]) -> str:
    """Hash the weights and what they mean: no time, path or method enters."""
    digest = hashlib.sha256(json.dumps(schema, sort_keys=True).encode())
    for name, value in sorted(weights.items()):
        digest.update(repr((name, tuple(value.shape))).encode())
        digest.update(value.detach().cpu().numpy().astype("<f4").tobytes())
    return digest.hexdigest()
