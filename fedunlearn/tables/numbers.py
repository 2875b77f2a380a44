"""Numbers as people write them: with a decimal point or comma, and with grouped thousands."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fedunlearn.tables.table import Column, Table

MAX_SIZE = 1e30
NOT_GIVEN = {"", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n", "?"}
NOT_GIVEN |= {"n.a.", "(null)", "(blank)", "."}
DASHES = {"-", "–", "—"}

_NO_NUMBER = NOT_GIVEN | DASHES | {"none"}
_PLAIN = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([, '’][0-9]{3})+(\.[0-9]+)?")
_SWAP_MARKS = str.maketrans(",.", ".,")


@dataclass(frozen=True, eq=False)
class Readings:
    """A column's different cells, read with a decimal point and with a comma; NaN if not so."""

    point: NDArray[np.float64]
    comma: NDArray[np.float64]
    missing: NDArray[np.bool_]

    @classmethod
    def of(cls, column: Column) -> "Readings":
        texts = [unicodedata.normalize("NFKC", v).lower().replace("−", "-") for v in column.values]
        return cls(
            np.array([_number(text) for text in texts]),
            np.array([_number(text.translate(_SWAP_MARKS)) for text in texts]),
            np.array([text in _NO_NUMBER for text in texts], bool),
        )

    @property
    def is_number(self) -> NDArray[np.bool_]:
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    @property
    def is_word(self) -> NDArray[np.bool_]:
        return ~(self.is_number | self.missing)

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some cell can only be read with."""
        others = {".": self.comma, ",": self.point}
        return {mark for mark, other in others.items() if (self.is_number & np.isnan(other)).any()}


def _number(text: str) -> float:
    if _PLAIN.fullmatch(text):
        return float(text)
    return float(re.sub("[, '’]", "", text)) if _GROUPED.fullmatch(text) else math.nan


def read_numbers(
    table: Table, key: str, readings: Readings, peers: tuple[str, ...] = (), remedy: str = ""
) -> NDArray[np.float64]:
    """Return each row's number, or NaN where it is missing or has been refused.

    `peers` are the columns that may show which decimal mark the table has.
    """
    table.refuse_values(
        key, readings.is_word, f"not a number. Write just the number, or leave it empty{remedy}."
    )
    marks = readings.marks
    if len(marks) == 2:
        with_comma = readings.is_number & np.isnan(readings.point)
        table.refuse_values(key, with_comma, "a decimal comma, among decimal points. Use one kind.")
    doubtful = readings.is_number & (readings.point != readings.comma)
    if not marks and doubtful.any():
        marks = _infer_marks(table, key, readings, _marks_in(table, peers))
        if len(marks) != 1:
            table.refuse_values(
                key,
                doubtful,
                "its mark could stand before decimals or between thousands. Save numbers without "
                "a mark between thousands, and with other than three decimals.",
            )
    numbers = readings.comma if marks == {","} else readings.point
    huge = np.abs(numbers) > MAX_SIZE
    table.refuse_values(
        key, huge, f"infinite, or beyond {MAX_SIZE:g}. Correct it, or leave it empty."
    )
    return np.where(huge, math.nan, numbers)[table[key].codes]


def _infer_marks(table: Table, key: str, readings: Readings, shown: set[str]) -> set[str]:
    """For a column such as `1,234` or `1.234`, whose mark could be either."""
    separator = table.cells.separator
    if any("," in value for value in table[key].values):
        return shown
    if separator is None:  # Parquet's numbers are typed
        return {"."}
    if shown:
        return set() if separator == "," and "," in shown else shown
    # Decimals that are always three would be so in `308.000` too.
    some_have_none = ((readings.point == readings.comma) & (readings.point != 0)).any()
    return set() if separator == ";" or some_have_none else {"."}


@lru_cache(maxsize=1)
def _marks_in(table: Table, keys: tuple[str, ...]) -> set[str]:
    every = (Readings.of(table[key]) for key in keys)
    return {mark for own in every if not own.is_word.any() for mark in own.marks}
