"""A federation whose replies are made by hand."""

import io

import torch
from flwr.app import Error, Message

from fedunlearn import wire
from fedunlearn.console import Console
from fedunlearn.engines.inline import InlineGrid
from fedunlearn.settings import Settings
from fedunlearn.steps import Parcel
from strategies.federation import Federation
from strategies.job import Job
from strategies.seating import FixedSeats


def weights(*values):
    return {"w": torch.tensor(values, dtype=torch.float32)}


def trained(*values, examples=1, **more):
    return Parcel({"model": weights(*values)}, {"examples": examples, **more})


class ScriptedGrid(InlineGrid):
    """`answer(client, header, order)` gives a parcel, an `Error`, or None for silence."""

    def __init__(self, answer):
        super().__init__(None, {})
        self.answer, self.asked = answer, []

    def deliver(self, message):
        header, order = wire.unpack_header(message.content), wire.unpack(message.content, "order")
        orders = {c: order | wire.unpack_personal(message.content, c) for c in header.clients}
        self.asked += [(client, header, own) for client, own in orders.items()]
        answers = {client: self.answer(client, header, own) for client, own in orders.items()}
        errors = [answer for answer in answers.values() if isinstance(answer, Error)]
        given = {client: answer for client, answer in answers.items() if answer}
        return (
            Message(errors[0] if errors else wire.pack(given), reply_to=message) if given else None
        )

    def pull_messages(self, message_ids):
        return super().pull_messages(message_ids)[::-1]  # Flower promises no order


def scripted(answer, clients="abc", nodes=None):
    """`answer` is a function as for `ScriptedGrid`, or each client's fixed answer."""
    grid = ScriptedGrid(answer if callable(answer) else lambda client, *_: answer[client])
    seats = nodes or {client: 10 + index for index, client in enumerate(clients)}
    return Federation(grid, FixedSeats(seats), 0.05, Console(io.StringIO(), io.StringIO()))


def job_of(federation, features=1, classes=1, **settings):
    settings = Settings.parse({key.replace("_", "-"): value for key, value in settings.items()})
    return Job(federation, settings, features, classes, dict.fromkeys(federation.seating.nodes, 1))
