"""What a model's inputs and outputs mean. All clients encode their tables by it."""

from typing import Any

from fedunlearn.records import Record
from fedunlearn.tables.spelling import fold


class NumberColumn(Record):
    """One feature, (x - centre) / scale, or 0 where missing; then a second that marks those."""

    key: str
    centre: float
    scale: float
    marks_missing: bool


class CategoryColumn(Record):
    """One feature for each category. A missing or unknown value has none of them."""

    key: str
    categories: tuple[str, ...]


class SparseBlock(Record):
    """One feature for each name, divided by `scale`. If `required`, every client has the table."""

    names: tuple[str, ...] = ()
    scale: float = 1.0
    required: bool = False


class Schema(Record):
    """The features stand in this order: numbers, categories, sparse ones.

    Attributes:
        classes: as most clients spell them, in the order of their keys.
        borrow_validation: no client has validation nodes, so some training nodes serve.
    """

    numbers: tuple[NumberColumn, ...]
    categories: tuple[CategoryColumn, ...]
    sparse: SparseBlock
    classes: tuple[str, ...]
    borrow_validation: bool

    @property
    def features(self) -> int:
        """At least one, if only of zeros: a request must be served even when none is left."""
        numbers = sum(1 + column.marks_missing for column in self.numbers)
        categories = sum(len(column.categories) for column in self.categories)
        return max(1, numbers + categories + len(self.sparse.names))

    def identity(self) -> dict[str, Any]:
        """What a model's hash covers: all but the letter case of the classes."""
        return self.model_dump(mode="json") | {"classes": list(map(fold, self.classes))}
