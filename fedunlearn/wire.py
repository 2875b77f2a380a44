"""Orders and replies as Flower records. Both apps use this file, so they cannot drift apart.

One message goes to one node, and serves all of that node's clients: the order travels once, and
the reply has a parcel for each client.
"""

import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import safetensors.numpy
import torch
from flwr.app import Array, ArrayRecord, ConfigRecord, Error, RecordDict
from torch import Tensor

from fedunlearn.errors import DivergedError, FedunlearnError, InputError
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights

ROLL_CALL = "query.roll_call"
STEP = "train.step"
# In the config of a node whose process is the server's too.
IN_PROCESS = "in-process"
# Of a parcel. Flower's own limit, where it has one, is that of a protocol buffer.
MAX_BYTES = 2 * 2**30
_ALIGNMENT = 64
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, safetensors.SafetensorError)

# Flower's own codes are below 100.
_ERROR_CODES = {101: FedunlearnError, 102: InputError, 103: DivergedError}


@dataclass(frozen=True)
class Header:
    """Who is to do which step. The seed and round decide their random numbers.

    `briefing` tells a client how to read its tables, or to simulate its graph. `fingerprints` has
    those of its tables as they were when the task began; the task's first order has none.
    `marks` says which of a client's erasures hold; see `fedunlearn.vocabulary.Marks`.
    """

    step: str
    clients: list[str]
    seed: int
    round: int
    briefing: str = ""
    fingerprints: dict[str, str] = field(default_factory=dict)
    marks: Mapping[str, Sequence[str]] = field(default_factory=dict)


class _AtHand(Array):
    """Tensors for a reader in this process. They become bytes only if someone asks for those."""

    dtype, stype = "uint8", "safetensors"

    def __init__(self, tensors: list[Tensor]) -> None:
        self.tensors = tensors

    def __getattr__(self, name: str) -> object:
        if name not in ("data", "shape"):
            raise AttributeError(name)
        return getattr(_as_bytes(self.tensors), name)


def _as_bytes(tensors: list[Tensor]) -> Array:
    joined = safetensors.numpy.save(
        {str(at): value.contiguous().numpy(force=True) for at, value in enumerate(tensors)}
    )
    return Array(_AtHand.dtype, (len(joined),), _AtHand.stype, joined)


def _as_tensors(array: Array) -> list[Tensor]:
    """Laid out as torch's own, since the rounding of a product can depend on the alignment."""
    if not isinstance(array, _AtHand):
        joined = safetensors.numpy.load(array.data)
        return [torch.tensor(joined[str(at)]) for at in range(len(joined))]
    here = (value.detach().cpu().contiguous() for value in array.tensors)
    return [value.clone() if value.data_ptr() % _ALIGNMENT else value for value in here]


def pack_order(
    header: Header, order: RecordDict, personal: Mapping[str, Parcel], *, in_process: bool
) -> RecordDict:
    own = pack({f"for {c}": parcel for c, parcel in personal.items()}, in_process=in_process)
    return RecordDict({**order, **own, "header": _pack_values(vars(header))})


def unpack_personal(content: RecordDict, client: str) -> Parcel:
    return unpack(content, f"for {client}") if f"for {client}/" in content else Parcel()


def unpack_header(content: RecordDict) -> Header:
    return Header(**_unpack_values(content, "header"))


def pack(parcels: Mapping[str, Parcel], *, in_process: bool = False) -> RecordDict:
    """Put each parcel's records under its owner's name.

    Flower moves each array in requests of its own, so a parcel's tensors travel as one.
    """
    content = RecordDict()
    for owner, parcel in parcels.items():
        names = {group: list(weights) for group, weights in parcel.arrays.items()}
        content[f"{owner}/"] = _pack_values({"arrays": names, "values": parcel.values})
        tensors = [value for weights in parcel.arrays.values() for value in weights.values()]
        if (total := sum(value.nbytes for value in tensors)) > MAX_BYTES:
            raise InputError(
                f"a message would have {total / 2**30:.1f} GiB for one client; the limit is "
                f"{MAX_BYTES // 2**30} GiB. Use fewer features or classes, or lower 'hidden'. "
                "In `forget`, --method retrain sends less."
            )
        if tensors:
            content[f"{owner}/arrays"] = record = ArrayRecord()  # given to it, an array is copied
            record["joined"] = _AtHand(tensors) if in_process else _as_bytes(tensors)
    return content


def unpack(content: RecordDict, owner: str) -> Parcel:
    """Raises one of `MALFORMED` for what `pack` did not write."""
    listed, record = _unpack_values(content, f"{owner}/"), content.get(f"{owner}/arrays")
    tensors = _as_tensors(record["joined"]) if isinstance(record, ArrayRecord) else []
    at = itertools.count()
    arrays = {
        group: {name: tensors[next(at)] for name in own} for group, own in listed["arrays"].items()
    }
    return Parcel(arrays, listed["values"])


def size(parcel: Parcel) -> int:
    """The bytes of a parcel's content, the same on every engine."""
    tensors = sum(value.nbytes for group in parcel.arrays.values() for value in group.values())
    return tensors + len(json.dumps(parcel.values))


def pack_weights(weights: Weights) -> ArrayRecord:
    return ArrayRecord({name: Array(value) for name, value in weights.items()})


def unpack_weights(record: ArrayRecord) -> Weights:
    return {name: torch.tensor(array.numpy()) for name, array in record.items()}


def pack_error(error: FedunlearnError) -> Error:
    code = max(code for code, kind in _ERROR_CODES.items() if isinstance(error, kind))
    return Error(code, str(error))


def unpack_error(error: Error, clients: list[str]) -> FedunlearnError:
    if error.code in _ERROR_CODES:
        return _ERROR_CODES[error.code](error.reason)
    return FedunlearnError(f"{', '.join(clients)} failed: {error.reason}")


def _pack_values(values: Mapping[str, Any]) -> ConfigRecord:
    return ConfigRecord({"json": json.dumps(values)})


def _unpack_values(content: RecordDict, key: str) -> dict[str, Any]:
    values: dict[str, Any] = json.loads(str(content[key]["json"]))
    return values
