"""When two pieces of text are the same thing, and when they only may be."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u2060\ufeff"))
_WHOLE_NUMBER = re.compile(
    r"([+-]?[0-9]{1,30})(?:[.,](?:00?|0{4,})(?:e\+00)?)?"
)  # 1.000 may be 1000
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_])[ _.-]+(?=[^\W_])")
_THREE_ZEROS = re.compile(r"(?<=[0-9])[.,]000$")
_ACCENTS = re.compile("[\u0300-\u036f]")
_YES = {"true", "t", "yes", "y", "1", "wahr", "vrai", "verdadero", "ja", "oui", "si"}
_NO = {"false", "f", "no", "n", "0", "falsch", "faux", "falso", "nein", "non"}


def trim(cell: str | None) -> str:
    return unicodedata.normalize("NFC", (cell or "").translate(_INVISIBLE)).strip()


def fold(text: str) -> str:
    """The key of a label or category: case, width, spacing and `1.0` for `1` do not count."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("−", "-").split())
    whole = _WHOLE_NUMBER.fullmatch(key)
    return str(int(whole[1])) if whole else key


def commonest_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each key, in their order."""
    # Sorted so that the commonest comes last, and wins.
    spellings = {fold(name): name for name in sorted(counts, key=lambda n: (counts[n], n))}
    return dict(sorted(spellings.items()))


def column_key(name: str) -> str:
    """`Loan amount`, `loan_amount` and `LoanAmount` are one column."""
    return _BETWEEN_LETTERS.sub("", fold(trim(name)))


def doubtful_pair(keys: Iterable[str]) -> tuple[str, str] | None:
    """Find two keys that may be one thing: `café` and `cafe.`, or `yes` and `true`."""
    bare = {key: _bare(key) for key in sorted(keys)}
    forms = set(bare.values())
    others = forms - _YES - _NO
    truth_values = not others or (len(others) == 1 and forms & _YES and forms & _NO)
    seen: dict[object, str] = {}
    for key, form in bare.items():
        first = seen.setdefault(form in _YES if truth_values and form not in others else form, key)
        if first != key:
            return first, key
    return None


def _bare(key: str) -> str:
    plain = _ACCENTS.sub("", unicodedata.normalize("NFD", key)).rstrip(".,;").strip("'\"")
    return column_key(_THREE_ZEROS.sub("", plain))
