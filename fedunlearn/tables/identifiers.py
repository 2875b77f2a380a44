"""Columns that look like features, but would only let a model learn its nodes by heart."""

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

_ID_WORDS = {"id", "uuid", "guid", "key", "ref", "reference", "code", "no", "nr", "num", "number"}
_ID_WORDS |= {"row", "index", "idx", "level", "unnamed", "userid", "customerid", "accountid"}
_ID_WORDS |= {"account", "customer", "name", "address", "phone", "telephone", "mobile"}
_PERSONAL = re.compile(
    r"(first|last|sur|fore|full|given|family|user)?name|e?mail(address)?|iban|ssn"
)
_MAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"\d{{4}}([-/.])\d\d?\1\d\d?([ t].*)?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?([ t].*)?"
    rf"|\d\d?\.?[ -]{_MONTH}[ -]\d+.*|{_MONTH} \d\d?,? \d{{4}}.*"
)
_WITH_UNIT = re.compile(r"[-+(]?[$€£¥]? ?-?\d[\d.,' ]*( ?[%$€£¥)-]| [a-z]{1,6}|k?g|[kcm]?m)?")

# Fewer cells than this can all differ by chance.
FEW_CELLS = 8
AN_IDENTIFIER = "it looks like an identifier"


def suspect_numbers(name: str, numbers: NDArray[np.float64]) -> str | None:
    """Say what these numbers look like, if not like a feature."""
    distinct = np.unique(numbers)
    if len(distinct) < FEW_CELLS or (distinct % 1).any():
        return None
    low, high = distinct[0], distinct[-1]
    all_differ = len(distinct) == len(numbers)
    counts_rows = high - low < 1.25 * len(distinct)
    has_fixed_length = low >= 1e7 and len(f"{low:.0f}") == len(f"{high:.0f}")
    if all_differ and (counts_rows or has_fixed_length):
        return f"{AN_IDENTIFIER} or a row number"
    if _is_named_like_an_id(name) and len(distinct) >= len(numbers) / 2:
        return AN_IDENTIFIER
    return None


def suspect_text(key: str, name: str, counts: Counter[str]) -> str | None:
    """Say what these values look like, if not like categories."""
    cells, distinct = counts.total(), len(counts)

    def share(pattern: re.Pattern[str]) -> float:
        return sum(count for value, count in counts.items() if pattern.fullmatch(value)) / cells

    if share(_DATE) >= 0.5:
        return "it holds dates, which are not read (turn them into numbers, such as an age in days)"
    if distinct > 10 and share(_WITH_UNIT) >= 0.9:
        return "it holds numbers with a unit or sign, which are not read (write plain numbers)"
    if any(map(_MAIL.search, counts)):
        return f"{AN_IDENTIFIER} (e-mail addresses)"
    if _PERSONAL.fullmatch(key) or mostly_differ(counts, FEW_CELLS):
        return AN_IDENTIFIER
    if _is_named_like_an_id(name) and distinct >= max(FEW_CELLS, cells / 4):
        return AN_IDENTIFIER
    return None


def mostly_differ(counts: Counter[str], least: int) -> bool:
    cells, once = counts.total(), sum(count == 1 for count in counts.values())
    return (once >= least and once >= 0.8 * cells) or len(counts) > max(50, cells / 2)


def _is_named_like_an_id(name: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return name == "#" or (bool(words) and words[-1].lower() in _ID_WORDS)
