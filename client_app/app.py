"""The two messages that a node answers: a roll call, and a step for some of its clients."""

import pkgutil
import traceback

from flwr.app import Context, Message
from flwr.clientapp import ClientApp

from client_app.host import host_for
from fedunlearn import wire
from fedunlearn.devices import fix_threads
from fedunlearn.errors import DivergedError, FedunlearnError
from fedunlearn.offline import guard_simulation
from fedunlearn.steps import Parcel, Step
from fedunlearn.weights import on_device

guard_simulation()
app = ClientApp()


@app.query("roll_call")
def roll_call(message: Message, context: Context) -> Message:
    """Say which of how many nodes this is."""
    place = {key: context.node_config[key] for key in ("partition-id", "num-partitions")}
    return Message(wire.pack({"node": Parcel(values=place)}), reply_to=message)


@app.train("step")
def step(message: Message, context: Context) -> Message:
    try:
        return Message(wire.pack(_run_step(message, context)), reply_to=message)
    except FedunlearnError as error:
        return Message(wire.pack_error(error), reply_to=message)


def _run_step(message: Message, context: Context) -> dict[str, Parcel]:
    fix_threads()
    header, order = wire.unpack_header(message.content), wire.unpack(message.content, "order")
    local_step = pkgutil.resolve_name(header.step)
    if not isinstance(local_step, Step) or order is None:
        raise FedunlearnError(f"{header.step} is not a step, or came without an order")
    host = host_for(context)

    replies = {}
    for name in header.clients:
        try:
            client = host.client(name, header)
            arrays = {
                key: on_device(own, client.holding.device) for key, own in order.arrays.items()
            }
            order = Parcel(arrays, order.values)
            replies[name] = local_step.run(client, order)
        except DivergedError as error:
            raise DivergedError(f"{name}, round {header.round}: {error}") from None
        except FedunlearnError:
            raise
        except Exception as error:
            # The text of an unforeseen error may quote the data, so it stays here.
            traceback.print_exc()
            raise FedunlearnError(
                f"{name} failed in {header.step} with {type(error).__name__}; "
                "its own output has the details"
            ) from None
    return replies
