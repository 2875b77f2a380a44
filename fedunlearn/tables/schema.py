"""What a model's inputs and outputs mean. All clients encode their tables by it."""

from typing import Any

from fedunlearn.records import Record
from fedunlearn.tables.spelling import fold


class LogScale(Record):
    """(asinh(x / knee) - centre) / scale."""

    knee: float
    centre: float
    scale: float


class NumberColumn(Record):
    """One feature, (x - centre) / scale, or 0 where missing.

    Then one on the `log` scale, if there is any, and one that marks what is missing.
    """

    key: str
    name: str
    centre: float
    scale: float
    log: LogScale | None = None
    marks_missing: bool


class CategoryColumn(Record):
    """One feature for each category. A missing or unknown value has none of them."""

    key: str
    name: str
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
        class_weights: if any class is rare, what a node of each counts for.
        borrow_validation: no client has validation nodes, so some training nodes serve.
        limit: no feature lies further from 0. Models from stores of format 1 or 2 have none.
    """

    numbers: tuple[NumberColumn, ...]
    categories: tuple[CategoryColumn, ...]
    sparse: SparseBlock
    classes: tuple[str, ...]
    class_weights: tuple[float, ...] | None = None
    borrow_validation: bool
    limit: float | None = None

    @property
    def columns(self) -> list[NumberColumn | CategoryColumn]:
        return [*self.numbers, *self.categories]

    @property
    def features(self) -> int:
        """At least one, if only of zeros: a request must be served even when none is left."""
        numbers = sum(1 + bool(column.log) + column.marks_missing for column in self.numbers)
        categories = sum(len(column.categories) for column in self.categories)
        return max(1, numbers + categories + len(self.sparse.names))

    def identity(self) -> dict[str, Any]:
        """What a model's hash covers: all but how classes and columns are spelt."""
        names = {"__all__": {"name"}}
        spelt = {"numbers": names, "categories": names}
        content = self.model_dump(mode="json", exclude=spelt, exclude_none=True)
        return content | {"classes": list(map(fold, self.classes))}

    def changes_since(self, old: "Schema") -> list[str]:
        """The classes and columns that this schema has lost or gained, in words."""
        changes = []
        for kind, before, now in zip(
            ("classes", "columns"), old._names(), self._names(), strict=True
        ):
            for verb, have, lack in (("loses", before, now), ("gains", now, before)):
                if names := [name for key, name in have.items() if key not in lack]:
                    changes.append(f"The model {verb} the {kind}: {', '.join(names)}.")
        return changes

    def _names(self) -> tuple[dict[str, str], dict[str, str]]:
        classes = {fold(name): name for name in self.classes}
        return classes, {column.key: column.name for column in self.columns}
