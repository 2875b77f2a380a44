"""The two messages that a node answers: a roll call, and a step for some of its clients.

A deployment starts a process for each message, so nothing is imported before it is needed.
"""

import gc
import signal

from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp

from fedunlearn.offline import guard_simulation, in_flower_process

guard_simulation()
if in_flower_process("flwr-clientapp"):
    # Ended by Flower's handlers, this process would leave its SuperNode waiting for ever. Ended
    # without them, it is taken for crashed, and the server tries again.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
app = ClientApp()


@app.query("roll_call")
def roll_call(message: Message, context: Context) -> Message:
    """Say which member this is, or which of how many simulated nodes."""
    config = context.node_config
    keys = ("name",) if "name" in config else ("partition-id", "num-partitions")
    answer = ConfigRecord({key: config[key] for key in keys if key in config})
    return Message(RecordDict({"node": answer}), reply_to=message)


@app.train("step")
def step(message: Message, context: Context) -> Message:
    # Looking for garbage among torch's own objects takes a third of such a process's time.
    if for_one_message := in_flower_process("flwr-clientapp"):
        gc.disable()
    from client_app.serving import serve

    if for_one_message:
        gc.freeze()
        gc.enable()
    return serve(message, context)
