"""A model or a history as the bytes of a safetensors file, and back."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch

from fedunlearn.errors import FedunlearnError
from fedunlearn.quality.figures import Threshold
from fedunlearn.store.manifest import StoredFile
from fedunlearn.tables.schema import Schema
from fedunlearn.weights import Weights, sha256

# By history, and within it by client.
Histories = Mapping[str, dict[str, Weights]]


@dataclass(frozen=True, eq=False)
class Model:
    weights: Weights
    backbone: str
    schema: Schema
    threshold: Threshold | None = None

    @property
    def sha256(self) -> str:
        return sha256(self.weights, self._about() | self.schema.identity())

    def _about(self) -> dict[str, object]:
        threshold = {"threshold": self.threshold.model_dump()} if self.threshold else {}
        return {"backbone": self.backbone, **threshold}

    def to_bytes(self, **more: object) -> bytes:
        """One key of metadata, since the order of several would differ from run to run."""
        about = self._about() | {"schema": self.schema.model_dump(mode="json"), **more}
        tensors = {name: value.contiguous() for name, value in self.weights.items()}
        return safetensors.torch.save(
            tensors, {"fedunlearn": json.dumps(about, ensure_ascii=False)}
        )

    @classmethod
    def from_bytes(cls, content: bytes) -> "Model":
        about = json.loads(read_metadata(content))
        weights = dict(sorted(safetensors.torch.load(content).items()))
        threshold = Threshold(**about["threshold"]) if "threshold" in about else None
        return cls(weights, about["backbone"], Schema.model_validate(about["schema"]), threshold)


def read_metadata(content: bytes) -> str:
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return str(header["__metadata__"]["fedunlearn"])


def histories_to_bytes(histories: Histories) -> bytes:
    tensors = {
        json.dumps([history, client, name]): value.contiguous()
        for history, records in histories.items()
        for client, weights in records.items()
        for name, value in weights.items()
    }
    return safetensors.torch.save(tensors)


def histories_from_bytes(content: bytes) -> Histories:
    histories: dict[str, dict[str, Weights]] = {}
    for key, value in sorted(safetensors.torch.load(content).items()):
        history, client, name = json.loads(key)
        histories.setdefault(history, {}).setdefault(client, {})[name] = value
    return histories


def read_checked(store: Path, file: StoredFile) -> bytes:
    content = (store / file.path).read_bytes()
    if hashlib.sha256(content).hexdigest() != file.sha256:
        raise FedunlearnError(f"{store / file.path} has been altered. Restore it from a copy.")
    return content
