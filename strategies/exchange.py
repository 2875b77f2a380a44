"""Getting a sound reply from every client of one call, within a time limit."""

import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from flwr.app import Message
from flwr.serverapp import Grid

from fedunlearn.console import Console
from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.steps import Parcel
from strategies.roll_call import GRACE_SECONDS
from strategies.seating import IF_SLOW, Seat, Seating, roll_call

MAX_PAUSE_SECONDS = 0.5
PROBE_AFTER_SECONDS = 60.0


@dataclass
class Sent:
    """An order without a reply. `probe` is the id of a roll call that was sent after it."""

    seat: Seat
    clients: list[str]
    time: float
    probe: str = ""


@dataclass
class Exchange:
    """`write` makes the messages for some seats. `read` raises if a reply is not sound.

    `parcels` is filled with the replies as they come.
    """

    grid: Grid
    seating: Seating
    timeout: float
    console: Console
    write: Callable[[Mapping[Seat, list[str]]], list[Message]]
    read: Callable[[Message, list[str]], dict[str, Parcel]]
    parcels: dict[str, Parcel]

    def __post_init__(self) -> None:
        self._sent: dict[str, Sent] = {}
        self._failures: Counter[str] = Counter()
        self._missed: set[str] = set()

    def run(self, clients: Collection[str]) -> dict[str, Parcel]:
        waiting = sorted(clients)
        called = started = time.monotonic()
        while True:
            seats = self.seating.find(waiting)
            self._send(seats)
            self._collect()
            waiting = [client for client in waiting if client not in self.parcels]
            if not waiting:
                return self.parcels
            now, unseated = time.monotonic(), [client for client in waiting if client not in seats]
            why = self.seating.explain(unseated) if unseated else ""
            if unseated and not why and now < called + GRACE_SECONDS:
                started = now  # a roll call that waits for dead nodes is not the clients' fault
            if now > started + self.timeout:
                raise FedunlearnError(self._silence(waiting, unseated, why))
            if why and not self._missed.issuperset(unseated):
                self._missed.update(unseated)
                self.console.note(f"note: waiting for {', '.join(unseated)}: {why}")
            self._probe()
            time.sleep(min((now - called) / 10, MAX_PAUSE_SECONDS))

    def _send(self, seats: Mapping[str, Seat]) -> None:
        for key, sent in list(self._sent.items()):
            if seats.get(sent.clients[0]) != sent.seat:
                self._fail(key, FedunlearnError(f"{sent.clients[0]} went down or was restarted"))
        busy = {client for sent in self._sent.values() for client in sent.clients}
        due = by_seat({client: seat for client, seat in seats.items() if client not in busy})
        # One at a time, since Flower's list of ids may skip a message that it refused.
        for (seat, clients), message in zip(due.items(), self.write(due), strict=True):
            for key in filter(None, self.grid.push_messages([message])):
                self._sent[key] = Sent(seat, clients, time.monotonic())

    def _collect(self) -> None:
        asked = [*self._sent, *(sent.probe for sent in self._sent.values() if sent.probe)]
        pulled = self.grid.pull_messages(asked) if asked else ()
        replies = {reply.metadata.reply_to_message_id: reply for reply in pulled}
        for key, sent in list(self._sent.items()):
            if key in replies:
                try:
                    self.parcels.update(self.read(replies[key], sent.clients))
                    del self._sent[key]
                except FedunlearnError as error:
                    self._fail(key, error)
            elif sent.probe and sent.probe in replies:
                self._fail(key, FedunlearnError(f"{sent.clients[0]} lost its order"))

    def _probe(self) -> None:
        """Tell a lost order from a slow one: a node answers in turn, so it passes only the first.

        To send a slow client its order again would only double its work.
        """
        overdue = time.monotonic() - min(self.timeout / 3, PROBE_AFTER_SECONDS)
        for sent in self._sent.values():
            if self.seating.tries > 1 and sent.time < overdue and not sent.probe:
                sent.probe = next(iter(self.grid.push_messages([roll_call(sent.seat.node)])), "")
                self.console.note(f"note: {sent.clients[0]} is slow. Waiting on.")

    def _fail(self, key: str, error: FedunlearnError) -> None:
        client, tries = self._sent.pop(key).clients[0], self.seating.tries
        self._failures[client] += 1
        if tries == 1:
            raise error
        if not re.match(rf"{re.escape(client)}\b", str(error)):
            error = type(error)(f"{client}: {error}")
        if isinstance(error, InputError):
            raise error
        if self._failures[client] == tries:
            raise type(error)(f"{error} (tried {tries} times)")
        self.console.note(f"note: {str(error).rstrip('.')}. Trying again.")

    def _silence(self, waiting: list[str], unseated: list[str], why: str) -> str:
        text = f"no reply from {', '.join(waiting)} within {self.timeout:g} s."
        if why:
            return (
                f"{text} {', '.join(unseated)}: {why}. Check the name, and start the SuperNode. "
                "A member with a new key needs `rebind`."
            )
        if any(sent.probe for sent in self._sent.values()):
            return f"{text} {IF_SLOW} A SuperNode whose log shows no work needs a restart."
        return f"{text} {IF_SLOW}"


def by_seat(seats: Mapping[str, Seat]) -> dict[Seat, list[str]]:
    grouped: dict[Seat, list[str]] = {}
    for client, seat in sorted(seats.items()):
        grouped.setdefault(seat, []).append(client)
    return grouped
