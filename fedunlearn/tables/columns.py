"""What a user says about the columns of the nodes' tables."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import BeforeValidator

from fedunlearn.records import Record
from fedunlearn.tables.spelling import column_key

SPLIT = "split"
_ROLES = ("ignore", "keep", "category")

Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: (v,) if isinstance(v, str) else v)]


class Columns(Record):
    """Names match whatever their letter case, and the spaces or underscores between words.

    Attributes:
        ignore: left unread.
        keep: features, although they look like identifiers or dates.
        category: read as categories, although they hold numbers.
        only: if given, no column is a feature but these, and those in `keep` and `category`.
    """

    id: str = "id"
    label: str = "label"
    ignore: Names = ()
    keep: Names = ()
    category: Names = ()
    only: Names | None = None

    @property
    def named(self) -> tuple[str, ...]:
        return self.ignore + self.keep + self.category

    def keyed(self) -> Self:
        return type(self).model_validate(
            {
                role: column_key(names) if isinstance(names, str) else list(map(column_key, names))
                for role, names in self
                if names is not None
            }
        )

    def updated(self, given: "Columns") -> "Columns":
        """Add what `given` says. A column that it names has no other role any more."""
        named = set(map(column_key, given.named))
        lists = {
            role: (
                *(name for name in getattr(self, role) if column_key(name) not in named),
                *getattr(given, role),
            )
            for role in _ROLES
        }
        return self.model_copy(update=given.model_dump(exclude_unset=True) | lists)

    def fixed_to(self, keys: Iterable[str]) -> Self:
        """For a store: a column that later exports add must not slip into the model."""
        ignore = tuple(name for name in self.ignore if column_key(name) == SPLIT)
        return self.model_copy(update={"only": tuple(sorted(keys)), "ignore": ignore})
