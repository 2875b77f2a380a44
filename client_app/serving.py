"""From an order to a reply."""

import json
import pkgutil
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache

import torch
from flwr.app import Context, Message

from client_app.host import Host, SimulationHost, host_for
from client_app.pool import side_by_side
from fedunlearn import wire
from fedunlearn.catalog import BACKBONES
from fedunlearn.devices import fix_threads
from fedunlearn.errors import DivergedError, FedunlearnError
from fedunlearn.steps import Parcel, Step


def serve(message: Message, context: Context) -> Message:
    fix_threads()
    header = wire.unpack_header(message.content)
    # A user's own code may change its order, or share a torch module among its clients.
    in_process = bool(context.node_config.get(wire.IN_PROCESS))
    shares = in_process and _is_ours(header.step, header.briefing)
    try:
        replies = _run_step(
            message, header, host_for(context), shares=shares, copy=in_process and not shares
        )
        return Message(wire.pack(replies, in_process=shares), reply_to=message)
    except FedunlearnError as error:
        return Message(wire.pack_error(error), reply_to=message)


@lru_cache(maxsize=4)
def _is_ours(step: str, briefing: str) -> bool:
    backbone = json.loads(briefing or "{}").get("backbone")
    return step.startswith("fedunlearn.") and backbone in BACKBONES.built_in


def _run_step(
    message: Message, header: wire.Header, host: Host, *, shares: bool, copy: bool
) -> dict[str, Parcel]:
    """If it `shares`, the clients work on the server's own tensors, side by side."""
    order = wire.unpack(message.content, "order")
    local_step = pkgutil.resolve_name(header.step)
    if not isinstance(local_step, Step):
        raise FedunlearnError(f"{header.step} is not a step")

    @cache
    def order_on(device: torch.device) -> Parcel:
        return _on_device(order, device, copy=copy)

    def serve_one(name: str) -> Parcel:
        with _errors_without_data(name, header, host), host.client(name, header) as client:
            personal, device = wire.unpack_personal(message.content, name), client.holding.device
            personal = _on_device(personal, device, copy=copy)
            return local_step.run(client, order_on(device) | personal)

    names = header.clients
    replies = side_by_side(header.step, serve_one, names) if shares else map(serve_one, names)
    return dict(zip(names, replies, strict=True))


def _on_device(parcel: Parcel, device: torch.device, *, copy: bool) -> Parcel:
    arrays = {
        group: {name: value.to(device, copy=copy) for name, value in weights.items()}
        for group, weights in parcel.arrays.items()
    }
    return Parcel(arrays, parcel.values)


@contextmanager
def _errors_without_data(name: str, header: wire.Header, host: Host) -> Iterator[None]:
    try:
        yield
    except DivergedError as error:
        raise DivergedError(f"{name}, round {header.round}: {error}") from None
    except FedunlearnError:
        raise
    except Exception as error:
        cause = (error.strerror if isinstance(error, OSError) else None) or type(error).__name__
        failure = f"{name} failed in {header.step} with {cause}"
        if isinstance(host, SimulationHost):  # it has no secrets, and on Ray no output that lasts
            raise FedunlearnError(f"{failure}\n{traceback.format_exc().rstrip()}") from None
        traceback.print_exc()  # its text may quote the data, so it stays here
        raise FedunlearnError(f"{failure}; its own output has the details") from None
