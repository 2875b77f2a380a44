"""Numbers as people write them: with a decimal point or comma, and with grouped thousands."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fedunlearn.tables.cells import Column, Typed
from fedunlearn.tables.table import Table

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


def plain_numbers(table: Table, key: str) -> NDArray[np.float64] | None:
    """A column at once, with NaN where it is missing. None if any cell needs a closer look."""
    column = table.cells.columns[table.positions[key]]
    if isinstance(column, Typed):
        numbers: NDArray[np.float64] | None = column.numbers[table.cells.places]
    else:
        numbers = _plain_text(column[table.cells.places])
    if numbers is None or len(given := numbers[~np.isnan(numbers)]) == 0:
        return None
    return None if np.abs(given).max() > MAX_SIZE else numbers


def _plain_text(text: np.ndarray) -> NDArray[np.float64] | None:
    plain = (text != "") & (np.strings.lstrip(text, "0123456789+-.eE") == "")
    if not all(cell.lower() in _NO_NUMBER for cell in set(text[~plain].tolist())):
        return None
    given, numbers = text[plain], np.full(len(text), math.nan)
    from_zero = given[np.strings.startswith(given, "0")]
    if (np.strings.isdigit(from_zero) & (np.strings.str_len(from_zero) > 1)).any():
        return None
    with_point = given[np.flatnonzero(np.strings.find(given, ".") >= 0)[:16]].tolist()
    if with_point and Readings.of(Column.of(with_point)).marks != {"."}:
        return None
    try:
        numbers[plain] = given.astype(np.float64)
    except ValueError:
        return None
    return numbers


def read_numbers(
    table: Table, key: str, peers: tuple[str, ...] = (), remedy: str = ""
) -> NDArray[np.float64]:
    """Return each row's number, or NaN where it is missing or has been refused.

    `peers` are the columns that may show which decimal mark the table has.
    """
    if (plain := plain_numbers(table, key)) is not None:
        return plain
    readings = Readings.of(table[key])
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
