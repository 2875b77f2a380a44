"""What `forget` will do, before it does it."""

from datetime import date

from fedunlearn.records import Record
from fedunlearn.store.ledger import Erasure, Guarantee, subject_of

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
_AUDIT = "The audit trains two more models, and sends those concerned both and the new one."


class Plan(Record):
    """`problems` would leave the request pending."""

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

    def __str__(self) -> str:
        if not self.subject:
            return "\n".join(self.problems or ["No request is waiting to be served.", *self.notes])
        leavers = "The leavers must take part too." if self.asks_leavers else "No leaver is asked."
        lines = [
            f"Forget {self.subject} by '{self.method}'.",
            f"This is {self.guarantee}: {_MEANINGS[self.guarantee]}",
            f"Remaining: {', '.join(self.remaining)}." + f" {leavers}" * bool(self.leavers),
            *([OTHER_COPIES] if self.erasures else []),
            *([f"Left out this time: {', '.join(self.absent)}."] if self.absent else []),
            *([f"Received on {self.received:%d %B %Y}."] if self.received else []),
            *([_AUDIT] if self.audit else []),
            *self.notes,
        ]
        if self.problems:
            lines += ["It will stay pending until this is mended:", *self.problems]
        return "\n".join(lines)
