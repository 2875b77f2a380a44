"""What `forget` or `update` will do, before it does it."""

from datetime import date

from fedunlearn.records import Record
from fedunlearn.vocabulary import Erasure, Guarantee, subject_of

_MEANINGS = {
    "exact": (
        "the new model will be a function of the remaining data alone. The old "
        "model, and all that was kept beside it, will be deleted."
    ),
    "approximate": (
        "the new model will start from the old one, and some of the data may be left in it. The "
        "old model and the history of those concerned will be deleted; the schema and the "
        "sampler stay."
    ),
}
OTHER_COPIES = (
    "An erasure holds only at the members that it names. Another member's copy of the same "
    "customer stays in the model."
)
_UPDATE = (
    "Train a new model on the members' current tables, without all that has been erased. The old "
    "model will be deleted."
)
_AUDIT = "The audit trains two more models, and sends those concerned both and the new one."


class Plan(Record):
    """`problems` would stop the work. Those who have `changed` have other tables by now."""

    is_update: bool
    joiners: list[str]
    changed: list[str] = []
    leavers: list[str]
    erasures: list[Erasure]
    remaining: list[str]
    absent: list[str]
    method: str
    guarantee: Guarantee
    asks_leavers: bool
    audit: bool
    received: date | None
    notes: list[str] = []
    problems: list[str] = []

    @property
    def subject(self) -> str:
        """Empty if nothing is to be served."""
        return subject_of(self.leavers, self.erasures)

    @property
    def has_work(self) -> bool:
        return self.is_update or bool(self.subject)

    def __str__(self) -> str:
        if not self.has_work:
            return "\n".join(self.problems or ["No request is waiting to be served.", *self.notes])
        lines = [_UPDATE] if self.is_update else []
        if self.joiners:
            lines.append(f"Joining: {', '.join(self.joiners)}.")
        if self.subject:
            lines.append(f"Forget {self.subject} by '{self.method}'.")
            lines.append(f"This is {self.guarantee}: {_MEANINGS[self.guarantee]}")
        lines.append(
            f"{'Members' if self.is_update else 'Remaining'}: {', '.join(self.remaining)}."
        )
        if self.leavers:
            lines[-1] += (
                " The leavers must take part too." if self.asks_leavers else " No leaver is asked."
            )
        if self.erasures:
            lines.append(OTHER_COPIES)
        if self.absent:
            lines.append(f"Left out this time: {', '.join(self.absent)}.")
        if self.received:
            lines.append(f"Received on {self.received:%d %B %Y}.")
        if self.audit:
            lines.append(_AUDIT)
        lines += [*changed_tables(self.changed), *self.notes]
        if self.problems:
            stuck = "It cannot be done" if self.is_update else "It will stay pending"
            lines += [f"{stuck} until this is mended:", *self.problems]
        return "\n".join(lines)


def changed_tables(clients: list[str]) -> list[str]:
    note = (
        f"The tables of {', '.join(clients)} have changed since the last model. The new one "
        "learns from them as they are now."
    )
    return [note] if clients else []
