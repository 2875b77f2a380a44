"""The last round of work that has not landed yet. It serves only the very same work."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from fedunlearn.files import remove, write_bytes
from fedunlearn.store.tensors import read_metadata
from fedunlearn.weights import Weights, sha256

_TENSOR = "\0tensor"


@dataclass(frozen=True)
class Checkpoint:
    """JSON in which tensors may stand."""

    path: Path

    def save(self, content: Mapping[str, Any]) -> None:
        tensors: Weights = {}

        def set_aside(tensor: Tensor) -> dict[str, str]:
            tensors[key := str(len(tensors))] = tensor.clone().contiguous()
            return {_TENSOR: key}

        metadata = {"fedunlearn": json.dumps(content, default=set_aside)}
        self.path.parent.mkdir(exist_ok=True)
        write_bytes(self.path, safetensors.torch.save(tensors, metadata))

    def load(self) -> Any:
        if not self.path.exists():
            return None
        content = self.path.read_bytes()
        tensors = safetensors.torch.load(content)
        # A copy has torch's alignment in memory, on which the rounding of a product can depend.
        return json.loads(
            read_metadata(content),
            object_hook=lambda found: (
                tensors[found[_TENSOR]].clone() if _TENSOR in found else found
            ),
        )


class Checkpoints:
    """One for each run of rounds in a piece of work. `work` is all that decides its result."""

    def __init__(self, folder: Path, work: Mapping[str, Any]) -> None:
        self._folder, self._runs = folder, 0
        self._work = hashlib.sha256(json.dumps(work, sort_keys=True).encode()).hexdigest()[:32]

    def drop_others(self) -> bool:
        """Delete the checkpoints of other work, and say if there were any."""
        others = [path for path in self._folder.glob("*") if self._work not in path.name]
        for path in others:
            remove(path)
        return bool(others)

    def next(self, start: Weights) -> Checkpoint:
        self._runs += 1
        run = sha256(start, {"run": self._runs})[:32]
        return Checkpoint(self._folder / f"{self._work}-{run}.safetensors")
