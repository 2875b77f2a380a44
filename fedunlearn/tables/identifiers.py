"""Columns that look like features, but would only let a model learn its nodes by heart."""

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

MAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_ID_WORDS = {"id", "uuid", "guid", "key", "ref", "reference", "code", "no", "nr", "num", "number"}
_ID_WORDS |= {"row", "index", "idx", "name", "address"}
_SOMEONE = "cust|customer|client|patient|user|member|person|employee|holder|owner|account|acct"
# Matched against a column's key, which has no spaces or capitals.
_PERSONAL_NAME = re.compile(r"(first|last|sur|fore|full|given|family|user)?name|e?mail(address)?")
_PERSONAL_ID = re.compile(
    rf".*({_SOMEONE}|passport|card|tax)(id|no|nr|num|number|key|ref|name)"
    r"|.*(iban|phone|holder)(no|nr|number)?|(ssn|mrn|nino|tel|mobile|fax)(no|nr|number)?"
    r"|unnamed.*|(__index)?level\d_*|#"
)
_LONG_CODE = re.compile(r"(\D*\d){6}.*")
_FULL_NAME = re.compile(r"[^\W\d_]+([ ,.'-]+[^\W\d_]+){1,3}\.?")

# Fewer cells than this can all differ by chance.
FEW_CELLS = 8
# A customer may have several rows, but a category has more.
ROWS_OF_ONE_PERSON = 20
AN_IDENTIFIER = "it looks like an identifier"


def suspect_numbers(key: str, name: str, numbers: NDArray[np.float64]) -> str | None:
    """Say what these numbers look like, if not like a feature."""
    distinct = np.unique(numbers)
    if len(distinct) < FEW_CELLS or (distinct % 1).any():
        return None
    low, high = distinct[0], distinct[-1]
    counts_rows = len(distinct) == len(numbers) and high - low < 1.25 * len(distinct)
    has_fixed_length = low >= 1e7 and len(f"{low:.0f}") == len(f"{high:.0f}")
    if counts_rows or (has_fixed_length and len(distinct) >= 0.8 * len(numbers)):
        return f"{AN_IDENTIFIER} or a row number"
    if _PERSONAL_ID.fullmatch(key) or (
        _is_named_like_an_id(name) and len(distinct) >= len(numbers) / 2
    ):
        return AN_IDENTIFIER
    return None


def suspect_text(key: str, counts: Counter[str]) -> str | None:
    """Say what these values look like, if they may point to people."""
    if any(map(MAIL.search, counts)):
        return f"{AN_IDENTIFIER} (e-mail addresses)"
    if _PERSONAL_NAME.fullmatch(key) or mostly_differ(counts, FEW_CELLS):
        return AN_IDENTIFIER
    if len(counts) >= FEW_CELLS and (
        _PERSONAL_ID.fullmatch(key) or share(_LONG_CODE, counts) >= 0.9
    ):
        return AN_IDENTIFIER
    if _are_many_and_rare(counts, 50) and share(_FULL_NAME, counts) >= 0.9:
        return f"{AN_IDENTIFIER} (people's names)"
    return None


def suspect_name(name: str, counts: Counter[str]) -> str | None:
    """The weakest sign: `branch_code` may be a category, and `order_code` not."""
    return AN_IDENTIFIER if _is_named_like_an_id(name) and _are_many_and_rare(counts, 20) else None


def share(pattern: re.Pattern[str], counts: Counter[str]) -> float:
    return sum(n for value, n in counts.items() if pattern.fullmatch(value)) / (counts.total() or 1)


def mostly_differ(counts: Counter[str], least: int) -> bool:
    cells, once = counts.total(), sum(count == 1 for count in counts.values())
    return (once >= least and once >= 0.8 * cells) or len(counts) > max(50, cells / 2)


def _are_many_and_rare(counts: Counter[str], least: int) -> bool:
    return len(counts) >= max(least, counts.total() / ROWS_OF_ONE_PERSON)


def _is_named_like_an_id(name: str) -> bool:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    return bool(words) and (words[-1] in _ID_WORDS or bool(re.fullmatch(_SOMEONE, " ".join(words))))
