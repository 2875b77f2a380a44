"""From an order to a reply."""

import pkgutil
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from flwr.app import Context, Message

from client_app.host import Host, host_for
from client_app.pool import side_by_side
from fedunlearn import wire
from fedunlearn.devices import fix_threads
from fedunlearn.errors import DivergedError, FedunlearnError
from fedunlearn.steps import Parcel, Step
from fedunlearn.weights import on_device


def serve(message: Message, context: Context) -> Message:
    here = bool(context.node_config.get(wire.IN_PROCESS))
    try:
        replies = _run_step(message, host_for(context), has_all_cores=here)
        return Message(wire.pack(replies, in_process=here), reply_to=message)
    except FedunlearnError as error:
        return Message(wire.pack_error(error), reply_to=message)


def _run_step(message: Message, host: Host, *, has_all_cores: bool) -> dict[str, Parcel]:
    fix_threads()
    header, order = wire.unpack_header(message.content), wire.unpack(message.content, "order")
    local_step = pkgutil.resolve_name(header.step)
    if not isinstance(local_step, Step):
        raise FedunlearnError(f"{header.step} is not a step")

    @cache
    def order_on(device: torch.device) -> Parcel:
        return _on_device(order, device)

    def serve_one(name: str) -> Parcel:
        with _errors_without_data(name, header), host.client(name, header) as client:
            personal, device = wire.unpack_personal(message.content, name), client.holding.device
            return local_step.run(client, order_on(device) | _on_device(personal, device))

    names = header.clients
    replies = (
        side_by_side(header.step, serve_one, names) if has_all_cores else map(serve_one, names)
    )
    return dict(zip(names, replies, strict=True))


def _on_device(parcel: Parcel, device: torch.device) -> Parcel:
    return Parcel({k: on_device(own, device) for k, own in parcel.arrays.items()}, parcel.values)


@contextmanager
def _errors_without_data(name: str, header: wire.Header) -> Iterator[None]:
    try:
        yield
    except DivergedError as error:
        raise DivergedError(f"{name}, round {header.round}: {error}") from None
    except FedunlearnError:
        raise
    except Exception as error:
        # The text of an unforeseen error may quote the data, so it stays here.
        traceback.print_exc()
        cause = error.strerror if isinstance(error, OSError) else None
        raise FedunlearnError(
            f"{name} failed in {header.step} with {cause or type(error).__name__}; "
            "its own output has the details"
        ) from None
