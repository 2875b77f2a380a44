"""From an order to a reply."""

import pkgutil
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from flwr.app import Context, Message

from client_app.host import host_for
from fedunlearn import wire
from fedunlearn.devices import fix_threads
from fedunlearn.errors import DivergedError, FedunlearnError
from fedunlearn.steps import Client, Parcel, Step
from fedunlearn.weights import on_device


def serve(message: Message, context: Context) -> Message:
    try:
        return Message(wire.pack(_run_step(message, context)), reply_to=message)
    except FedunlearnError as error:
        return Message(wire.pack_error(error), reply_to=message)


def _run_step(message: Message, context: Context) -> dict[str, Parcel]:
    fix_threads()
    header, order = wire.unpack_header(message.content), wire.unpack(message.content, "order")
    local_step = pkgutil.resolve_name(header.step)
    if not isinstance(local_step, Step):
        raise FedunlearnError(f"{header.step} is not a step")
    host = host_for(context)

    replies = {}
    for name in header.clients:
        with _errors_without_data(name, header):
            client = host.client(name, header)
            order = _on_device(order, client)
            personal = _on_device(wire.unpack_personal(message.content, name), client)
            replies[name] = local_step.run(client, order | personal)
    return replies


def _on_device(parcel: Parcel, client: Client) -> Parcel:
    device = client.holding.device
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
