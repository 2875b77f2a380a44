"""Columns that hold names: of categories, of classes, or of the parts of a split."""

import re
from collections import Counter

import numpy as np

from fedunlearn.graphs.graph import Part
from fedunlearn.tables.cells import Column
from fedunlearn.tables.columns import SPLIT
from fedunlearn.tables.numbers import DASHES, NOT_GIVEN
from fedunlearn.tables.spelling import doubtful_pair, fold
from fedunlearn.tables.table import Table

_SHEET_ERROR = re.compile(r"#(value!|ref!|div/0!|name\?|num!|null!)")
_PARTS = {
    **dict.fromkeys(["train", "training"], Part.TRAIN),
    **dict.fromkeys(["val", "valid", "validation", "dev"], Part.VAL),
    **dict.fromkeys(["test", "testing"], Part.TEST),
    **dict.fromkeys(NOT_GIVEN, Part.UNUSED),
}


def read_categories(column: Column) -> Column:
    """Return the column with keys for values, and "" for each way to say that one is missing."""
    missing = NOT_GIVEN - {"na"} if _na_is_a_code(column) else NOT_GIVEN
    return _keyed(column, missing)


def read_labels(table: Table, key: str) -> Column:
    if _na_is_a_code(table[key]):
        table.refuse(
            key,
            table[key].rows_with("NA"),
            "'NA' could be a class, or no label. Rename the class, or empty the cells.",
        )
    values = table[key].values
    if not any(value[:1].isupper() and value != "None" for value in values):  # so it is Python's
        table.refuse(
            key,
            table[key].rows_with("None"),
            "'None' could be a class, or no label. Write the class 'none', or empty the cells.",
        )
    return _keyed(table[key], NOT_GIVEN | {"unknown"} | (set() if "+" in values else DASHES))


def _na_is_a_code(column: Column) -> bool:
    """As it is for North America, or Namibia, among other codes of two capitals."""
    return any(value != "NA" and re.fullmatch("[A-Z]{2}", value) for value in column.values)


def _keyed(column: Column, missing: set[str]) -> Column:
    keys = Column.of(["" if key in missing else key for key in map(fold, column.values)])
    return Column(keys.values, keys.codes[column.codes])


def check_spellings(table: Table, key: str, keys: Column) -> None:
    """Say which spellings were taken for one, and refuse those that only may be one."""
    counts = count_names(keys)
    written = len(np.unique(table[key].codes[keys.look_up({"": 0}) < 0]))
    if written > len(counts):
        table.findings.note(
            table.place(key), "values that differ only in letter case or form are read as one"
        )
    for error in filter(_SHEET_ERROR.fullmatch, counts):
        table.refuse(key, keys.rows_with(error), "a spreadsheet's error. Correct it, or empty it.")
    if pair := doubtful_pair(counts):
        rare, usual = sorted(pair, key=counts.__getitem__)
        line = table.cells.lines[keys.rows_with(usual)].min()
        table.refuse(
            key,
            keys.rows_with(rare),
            f"it may be another spelling of the value in {table.cells.unit} {line}. "
            "Spell them alike or, if they differ, more differently.",
        )


def count_names(keys: Column) -> Counter[str]:
    return Counter({k: int(n) for k, n in zip(keys.values, keys.counts, strict=True) if k})


def read_split(table: Table) -> np.ndarray:
    parts = np.array([_PARTS.get(fold(value), -1) for value in table[SPLIT].values], np.int64)
    table.refuse_values(SPLIT, parts < 0, "it must be train, val, test or empty.")
    return np.maximum(parts, Part.UNUSED)[table[SPLIT].codes]
