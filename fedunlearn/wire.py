"""Orders and replies as Flower records. Both apps use this file, so they cannot drift apart.

One message goes to one node, and serves all of that node's clients: the order travels once, and
the reply has a parcel for each client.
"""

import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import safetensors.numpy
import torch
from flwr.app import Array, ArrayRecord, ConfigRecord, Error, RecordDict

from fedunlearn.errors import DivergedError, FedunlearnError, InputError
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights

ROLL_CALL = "query.roll_call"
STEP = "train.step"
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, safetensors.SafetensorError)

# Flower's own codes are below 100.
_ERROR_CODES = {101: FedunlearnError, 102: InputError, 103: DivergedError}


@dataclass(frozen=True)
class Header:
    """Who is to do which step. The seed and round decide their random numbers.

    `briefing` tells a client how to read its tables, or to simulate its graph. `fingerprints` has
    those of its tables as they were when the task began; the task's first order has none.
    `marks` says which of a client's erasures hold; see `fedunlearn.store.ledger.Marks`.
    """

    step: str
    clients: list[str]
    seed: int
    round: int
    briefing: str = ""
    fingerprints: dict[str, str] = field(default_factory=dict)
    marks: Mapping[str, Sequence[str]] = field(default_factory=dict)


def pack_order(header: Header, order: RecordDict, personal: Mapping[str, Parcel]) -> RecordDict:
    own = pack({f"for {client}": parcel for client, parcel in personal.items()})
    return RecordDict({**order, **own, "header": _pack_values(asdict(header))})


def unpack_personal(content: RecordDict, client: str) -> Parcel:
    return unpack(content, f"for {client}") if f"for {client}/" in content else Parcel()


def unpack_header(content: RecordDict) -> Header:
    return Header(**_unpack_values(content, "header"))


def pack(parcels: Mapping[str, Parcel]) -> RecordDict:
    """Put each parcel's records under its owner's name.

    Flower moves each array in requests of its own, so a parcel's tensors travel as one.
    """
    content = RecordDict()
    for owner, parcel in parcels.items():
        names = {group: list(weights) for group, weights in parcel.arrays.items()}
        content[f"{owner}/"] = _pack_values({"arrays": names, "values": parcel.values})
        tensors = [value for weights in parcel.arrays.values() for value in weights.values()]
        if tensors:
            joined = safetensors.numpy.save(
                {str(at): value.contiguous().numpy(force=True) for at, value in enumerate(tensors)}
            )
            array = Array("uint8", (len(joined),), "safetensors", joined)
            content[f"{owner}/arrays"] = ArrayRecord({"joined": array})
    return content


def unpack(content: RecordDict, owner: str) -> Parcel:
    """Raises one of `MALFORMED` for what `pack` did not write."""
    listed, record = (
        _unpack_values(content, f"{owner}/"),
        content.array_records.get(f"{owner}/arrays"),
    )
    joined = safetensors.numpy.load(record["joined"].data) if record else {}
    # A copy has torch's alignment in memory, on which the rounding of a product can depend.
    tensors = (torch.tensor(joined[str(at)]) for at in itertools.count())
    arrays = {
        group: {name: next(tensors) for name in own} for group, own in listed["arrays"].items()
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
    values: dict[str, Any] = json.loads(str(content.config_records[key]["json"]))
    return values
