"""Columns whose type is not what it seems: dates and amounts as text, codes as numbers."""

import re
from collections import Counter
from collections.abc import Iterable

from fedunlearn.tables.identifiers import FEW_CELLS, share

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"\d{4}([-/.])\d\d?\1\d\d?([ t].*)?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?([ t].*)?"
    rf"|(\d\d?\.?[ -]?)?{_MONTH}[ -]?\d\d+.*|{_MONTH} \d\d?,? \d{{4}}.*"
    r"|(19|20)\d\d[-/](0[1-9]|1[0-2])|\d\d?:\d\d(:\d\d)?( ?[ap]m)?"
)
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")
_WITH_UNIT = re.compile(
    r"[-+(]?([^\w\s]|eur|usd|gbp|chf)? ?-?\d[\d.,' ]*( ?[^\w\s]| [a-z]{1,6}|k?g|[kcm]?m|mo|yrs?)?"
)
_NESTED = re.compile(r"\[.*,.*,.*\]|\{.*:.*\}")
_PADDED = re.compile(r"0\d{3,}")
_DATES = "it holds dates or times, which are not read (make them numbers, such as an age in days)"


def disguised_as_text(counts: Counter[str]) -> str | None:
    if share(_DATE, counts) >= 0.5:
        return _DATES
    if share(_NESTED, counts) >= 0.9:
        return "it holds lists or records, which are not read (give each part a column)"
    if len(counts) > 10 and share(_WITH_UNIT, counts) >= 0.9:
        return "it holds numbers with a unit or sign, which are not read (write plain numbers)"
    return None


def disguised_as_numbers(values: Iterable[str]) -> str | None:
    """`values` are the column's different numbers, as they are written."""
    listed = list(values)
    if any(map(_PADDED.fullmatch, listed)):
        return "its leading zeros show that it holds codes, and not amounts"
    if len(listed) >= FEW_CELLS and all(map(_COMPACT_DATE.fullmatch, listed)):
        return _DATES
    return None
