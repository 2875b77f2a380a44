"""When two pieces of text are the same thing, and when they only may be."""

import re
import unicodedata
from collections.abc import Iterable

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u2060\ufeff"))
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,30})(?:[.,]00?)?")
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_])[ _.-]+(?=[^\W_])")
_ACCENTS = re.compile("[\u0300-\u036f]")
_YES, _NO = {"true", "yes", "y", "1"}, {"false", "no", "n", "0"}


def trim(cell: str | None) -> str:
    return unicodedata.normalize("NFC", (cell or "").translate(_INVISIBLE)).strip()


def fold(text: str) -> str:
    """The key of a label or category: case, width, spacing and `1.0` for `1` do not count."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("−", "-").split())
    whole = _WHOLE_NUMBER.fullmatch(key)
    return str(int(whole[1])) if whole else key


def column_key(name: str) -> str:
    """`Loan amount`, `loan_amount` and `LoanAmount` are one column."""
    return _BETWEEN_LETTERS.sub("", fold(trim(name)))


def doubtful_pair(keys: Iterable[str]) -> tuple[str, str] | None:
    """Find two keys that may be one thing: `café` and `cafe.`, or `yes` and `true`."""
    listed = sorted(keys)
    truth_values = set(listed) <= _YES | _NO
    seen: dict[object, str] = {}
    for key in listed:
        bare = _ACCENTS.sub("", unicodedata.normalize("NFD", key)).rstrip(".,;").strip("'\"")
        first = seen.setdefault(key in _YES if truth_values else column_key(bare), key)
        if first != key:
            return first, key
    return None
