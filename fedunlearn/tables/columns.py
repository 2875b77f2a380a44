"""What a user says about the columns of the nodes' tables."""

from typing import Self

from fedunlearn.records import Record
from fedunlearn.tables.spelling import column_key

SPLIT = "split"


class Columns(Record):
    """Names match whatever their letter case, and the spaces or underscores between words.

    Attributes:
        ignore: left unread.
        keep: features, although they look like identifiers or dates.
        category: read as categories, although they hold numbers.
    """

    id: str = "id"
    label: str = "label"
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    category: tuple[str, ...] = ()

    def keyed(self) -> Self:
        return type(self).model_validate(
            {
                role: column_key(names) if isinstance(names, str) else list(map(column_key, names))
                for role, names in self
            }
        )

    def updated(self, given: "Columns") -> "Columns":
        """Add what `given` says. A column that it names has no other role any more."""
        named = set(map(column_key, given.ignore + given.keep + given.category))
        lists = {
            role: (
                *(name for name in getattr(self, role) if column_key(name) not in named),
                *getattr(given, role),
            )
            for role in ("ignore", "keep", "category")
        }
        return self.model_copy(update=given.model_dump(exclude_unset=True) | lists)
