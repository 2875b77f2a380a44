"""Columns whose type is not what it seems: dates and amounts as text, codes as numbers."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from fedunlearn.tables.identifiers import FEW_CELLS, share

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"\d{4}([-/.])\d\d?\1\d\d?([ t].*)?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?([ t].*)?"
    rf"|(\d\d?\.?[ -]?)?{_MONTH}[ -]?\d\d+.*|{_MONTH} \d\d?,? \d{{4}}.*"
    r"|(19|20)\d\d[-/](0[1-9]|1[0-2])|\d\d?:\d\d(:\d\d)?( ?[ap]m)?"
    r"|(19|20)\d\d[-/ ]?[qw]\d\d?|q\d[-/ ]?(19|20)\d\d|\d\d?[-/](19|20)\d\d"
)
_WITH_UNIT = re.compile(
    r"[-+(]?([^\w\s]|eur|usd|gbp|chf)? ?-?\d[\d.,' ]*( ?[^\w\s]| [a-z]{1,6}|k?g|[kcm]?m|mo|yrs?)?"
)
_NESTED = re.compile(r"\[.*,.*,.*\]|\{.*:.*\}")
_PADDED = re.compile(r"0\d{3,}")
_DATES = "it holds dates or times, which are not read (make them numbers, such as an age in days)"


def disguised_as_text(counts: Counter[str]) -> str | None:
    different = Counter(counts.keys() if len(counts) >= FEW_CELLS else ())  # among many "open"
    if max(share(_DATE, counts), share(_DATE, different)) >= 0.5:
        return _DATES
    if share(_NESTED, counts) >= 0.9:
        return "it holds lists or records, which are not read (give each part a column)"
    if len(counts) > 10 and share(_WITH_UNIT, counts) >= 0.9:
        return "it holds numbers with a unit or sign, which are not read (write plain numbers)"
    return None


def disguised_as_numbers(values: Iterable[str]) -> str | None:
    """`values` are the column's different numbers, as they are written."""
    if any(map(_PADDED.fullmatch, values)):
        return "its leading zeros show that it holds codes, and not amounts"
    return None


def dates_as_numbers(numbers: NDArray[np.float64]) -> str | None:
    """YYYYMMDD, YYYYMM or MM.YYYY, with a few such as 0 or 99991231 for none."""
    values = np.unique(numbers)
    if len(values) < FEW_CELLS:
        return None
    values = values[:: 1 + len(values) // 200]
    whole, year, month = values % 1 == 0, (values % 1 * 10_000).round(6), values // 1
    # Rates such as 1.1987 have few months, and 1.2, 2.2 and so on only round years.
    is_dotted = len(np.unique(month)) >= 6 and (year % 10).any()
    forms = (
        whole & _is_month(values // 10_000, values // 100 % 100) & (values % 100 <= 31),
        whole & _is_month(values // 100, values % 100),
        is_dotted & (year % 1 == 0) & _is_month(year, month),
    )
    return _DATES if max(form.mean() for form in forms) >= 0.8 else None


def _is_month(year: NDArray[np.float64], month: NDArray[np.float64]) -> NDArray[np.bool_]:
    return (year >= 1900) & (year < 2100) & (month >= 1) & (month <= 12)
