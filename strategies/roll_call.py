"""Asking nodes what they call themselves. A roll call carries nothing but the question."""

import time
from collections import Counter

from flwr.serverapp import Grid

from strategies.seating import Seat, answer_in, roll_call

# How long a claim to a name waits for a rival's. A dead node stays listed, but never answers.
GRACE_SECONDS = 15.0


class RollCall:
    """It never waits: each `call` takes in the answers that have come."""

    def __init__(self, grid: Grid, tries: int) -> None:
        self.claims: dict[Seat, str] = {}
        self._grid, self._tries = grid, tries
        self._present: list[Seat] = []
        self._first_called: dict[Seat, float] = {}
        self._asked: dict[str, Seat] = {}
        self._failures: Counter[Seat] = Counter()
        self._reasons: dict[Seat, str] = {}
        # Whose answer is awaited, until when, and for which name; None stands for every name.
        self._awaited: dict[Seat, tuple[float, str | None]] = {}

    def call(self, seats: list[Seat]) -> None:
        self._present, now = seats, time.monotonic()
        if not self._first_called:
            self._awaited = dict.fromkeys(seats, (now + GRACE_SECONDS, None))
        for seat in seats:
            self._first_called.setdefault(seat, now)
            if self._is_unknown(seat) and seat not in self._asked.values():
                self._asked |= dict.fromkeys(self._grid.push_messages([roll_call(seat.node)]), seat)
        for reply in self._grid.pull_messages(list(self._asked)) if self._asked else ():
            if (key := reply.metadata.reply_to_message_id) in self._asked:
                asked = self._asked.pop(key)
                if reply.has_error():
                    self._failures[asked] += 1
                    self._reasons[asked] = str(reply.error.reason)
                else:
                    self._take_claim(asked, str(answer_in(reply).get("name", "")))

    def is_open(self, name: str) -> bool:
        """Whether another node may still claim `name`."""
        return any(
            seat in self._present and self._is_unknown(seat) and time.monotonic() < deadline
            for seat, (deadline, awaited) in self._awaited.items()
            if awaited in (name, None)
        )

    def claimants(self, name: str) -> list[Seat]:
        seats = [seat for seat in self._present if self.claims.get(seat) == name]
        return [] if self.is_open(name) else seats

    def account_of(self, seat: Seat) -> str:
        if seat in self.claims:
            claim = self.claims[seat]
            return f"calls itself {claim!r}" if claim else "has no name in its --node-config"
        if seat in self._reasons:
            return f"failed with {self._reasons[seat]!r}"
        return "does not answer" if seat in self._first_called else "has a key that no member has"

    def _take_claim(self, seat: Seat, name: str) -> None:
        """A newcomer may be a restart, so whoever had its name must show that it still lives."""
        for other, claim in list(self.claims.items()):
            if claim == name and self._first_called[other] < self._first_called[seat]:
                del self.claims[other]
                self._awaited[other] = (time.monotonic() + GRACE_SECONDS, name)
        self.claims[seat] = name

    def _is_unknown(self, seat: Seat) -> bool:
        return seat not in self.claims and self._failures[seat] < self._tries
