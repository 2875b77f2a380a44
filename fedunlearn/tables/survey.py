"""What a client tells the server about its tables: names and coarse figures, but no cell."""

import shlex
from collections import Counter
from itertools import compress
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fedunlearn.graphs.graph import MIN_BEHIND_A_SUM, Indices, Part, undirected
from fedunlearn.records import Record
from fedunlearn.tables.coarsening import (
    Summary,
    coarse_count,
    coarse_size,
    summarise,
    without_extremes,
)
from fedunlearn.tables.disguises import dates_as_numbers, disguised_as_numbers, disguised_as_text
from fedunlearn.tables.folder import Tables
from fedunlearn.tables.identifiers import mostly_differ, suspect_name, suspect_numbers, suspect_text
from fedunlearn.tables.links import SparseFeatures
from fedunlearn.tables.names import check_spellings, count_names, read_categories, read_labels
from fedunlearn.tables.nodes import NO_LABEL_COLUMN, Nodes
from fedunlearn.tables.numbers import Readings, plain_numbers, read_numbers
from fedunlearn.tables.parts import assign_parts
from fedunlearn.tables.spelling import commonest_spellings
from fedunlearn.tables.tails import Tail, heavy_tail
from fedunlearn.vocabulary import counted

MAX_CLASSES, MAX_CATEGORIES, MAX_SPARSE = 1000, 10_000, 500_000
# A category or sparse feature that one node alone has could name that node.
MIN_BEHIND_A_NAME = 2


class ColumnSurvey(Record):
    name: str
    kind: Literal["number", "category", "empty", "ignored", "refused"]
    has_gaps: bool = False
    summary: Summary | None = None
    tail: Tail | None = None
    categories: list[str] = []


class SparseSurvey(Record):
    """`length` is the root mean square of the lengths of the nodes' features."""

    names: list[str]
    length: float


class Survey(Record):
    """`file` is "" where the nodes could not be read. `classes` has their coarse sizes."""

    problems: list[str]
    notes: list[str]
    file: str = ""
    nodes: int = 0
    edges: int = 0
    labelled: int = 0
    classes: dict[str, int] = {}
    parts: dict[str, int] = {}
    borrowed_parts: dict[str, int] = {}
    columns: dict[str, ColumnSurvey] = {}
    sparse: SparseSurvey | None = None


def survey_tables(tables: Tables, seed: int) -> Survey:
    nodes, findings = tables.nodes, tables.findings
    if nodes is None:
        return Survey(problems=findings.problems, notes=findings.notes)
    table = nodes.table
    labelled, classes = _survey_labels(nodes)
    parts, borrowed = assign_parts(nodes, seed)
    if idle := int((parts[labelled] == Part.UNUSED).sum()):
        findings.note(table.file, f"{counted(idle, 'label')} unused, since 'split' is empty there")
    columns = {key: _survey_column(nodes, key) for key in nodes.feature_columns}
    for key in sorted(nodes.unread_columns):
        columns[key] = ColumnSurvey(name=table.names[key], kind="ignored")
    return Survey(
        file=table.file,
        nodes=len(table),
        edges=undirected(tables.edges, len(table)).nnz // 2,
        labelled=int(labelled.sum()),
        classes=classes,
        parts=_count_parts(parts[labelled]),
        borrowed_parts=_count_parts(borrowed[labelled]),
        columns=columns,
        sparse=_survey_sparse(tables.sparse) if tables.sparse else None,
        problems=findings.problems,
        notes=findings.notes,
    )


def _count_parts(parts: Indices) -> dict[str, int]:
    return {p.name.lower(): int((parts == p).sum()) for p in (Part.TRAIN, Part.VAL, Part.TEST)}


def _survey_labels(nodes: Nodes) -> tuple[NDArray[np.bool_], dict[str, int]]:
    table, key = nodes.table, nodes.columns.label
    if key not in table.names:
        table.findings.refuse(table.file, NO_LABEL_COLUMN.format(nodes.typed.label))
        return np.zeros(len(table), bool), {}
    keys = read_labels(table, key)
    labelled, counts = keys.look_up({"": 0}) < 0, count_names(keys)
    if len(counts) > MAX_CLASSES or (
        mostly_differ(counts, 20) and len(counts) > counts.total() / 2
    ):
        table.findings.refuse(
            table.place(key),
            f"{len(counts):,} different labels on {counts.total():,} nodes. Labels are classes "
            f"that nodes share, {MAX_CLASSES:,} at most. Name their column with --label-column.",
        )
        return labelled, {}
    check_spellings(table, key, keys)
    if marked := int((~labelled).sum()) - len(table[key].rows_with("")):
        table.findings.note(
            table.place(key), f"{counted(marked, 'cell')} such as 'NA' read as no label"
        )
    written = Counter(table[key].values[code] for code in table[key].codes[labelled])
    return labelled, {
        name: coarse_count(counts[own]) for own, name in commonest_spellings(written).items()
    }


def _survey_column(nodes: Nodes, key: str) -> ColumnSurvey:
    table, name = nodes.table, nodes.table.names[key]
    if key not in nodes.columns.category and (plain := plain_numbers(table, key)) is not None:
        return _survey_numbers(nodes, key, plain)
    column = table[key]
    readings = Readings.of(column)
    if readings.missing.all():
        return ColumnSurvey(name=name, kind="empty", has_gaps=True)
    number_cells, word_cells = (
        column.counts[m].sum() for m in (readings.is_number, readings.is_word)
    )
    holds_numbers = number_cells >= word_cells or readings.is_number.sum() > 10
    if key in nodes.columns.category or not holds_numbers:
        return _survey_categories(nodes, key)

    numbers = read_numbers(table, key, nodes.number_columns, _if_codes(name))
    if word_cells:
        return ColumnSurvey(name=name, kind="refused")
    disguise = disguised_as_numbers(compress(column.values, readings.is_number))
    return _survey_numbers(nodes, key, numbers, disguise)


def _if_codes(name: str) -> str:
    return f"; if the column holds codes, give --category-column {shlex.quote(name)}"


def _survey_numbers(
    nodes: Nodes, key: str, numbers: NDArray[np.float64], disguise: str | None = None
) -> ColumnSurvey:
    table, name, numbers = nodes.table, nodes.table.names[key], numbers[~np.isnan(numbers)]
    suspicion = dates_as_numbers(numbers) or suspect_numbers(key, name, numbers) or disguise
    if _is_refused(nodes, key, suspicion, _if_codes(name)):
        return ColumnSurvey(name=name, kind="refused")
    summary = summarise(numbers) if len(numbers) >= MIN_BEHIND_A_SUM else None
    has_gaps, tail = len(numbers) < len(table), heavy_tail(numbers)
    return ColumnSurvey(name=name, kind="number", has_gaps=has_gaps, summary=summary, tail=tail)


def _survey_categories(nodes: Nodes, key: str) -> ColumnSurvey:
    table, name = nodes.table, nodes.table.names[key]
    keys = read_categories(table[key])
    counts = count_names(keys)
    shared = {value: count for value, count in sorted(counts.items()) if count >= MIN_BEHIND_A_NAME}
    suspicion, disguise = suspect_text(key, counts), None
    if key not in nodes.columns.category:
        disguise, suspicion = disguised_as_text(counts), suspicion or suspect_name(name, counts)
    # Kept, each date or amount would be a category, and so stand in the model's file.
    if _is_refused(nodes, key, disguise or suspicion, offers_keep=not disguise):
        return ColumnSurvey(name=name, kind="refused")
    if len(shared) > MAX_CATEGORIES:
        table.findings.refuse(table.place(key), too_many_categories(name, len(shared)))
        return ColumnSurvey(name=name, kind="refused")
    check_spellings(table, key, keys)
    if rare := len(counts) - len(shared):
        text = f"{counted(rare, 'value')} that only one node has will not be sent to the server"
        table.findings.note(table.place(key), text)
    has_gaps = sum(shared.values()) < len(table)
    return ColumnSurvey(name=name, kind="category", has_gaps=has_gaps, categories=list(shared))


def too_many_categories(name: str, count: int) -> str:
    return (
        f"{count:,} categories; the limit is {MAX_CATEGORIES:,}. Group them, or give "
        f"--ignore-column {shlex.quote(name)}."
    )


def _is_refused(
    nodes: Nodes, key: str, suspicion: str | None, remedy: str = "", *, offers_keep: bool = True
) -> bool:
    if suspicion is None or key in nodes.columns.keep:
        return False
    name = shlex.quote(nodes.table.names[key])
    keep = f", or use it with --keep-column {name}" if offers_keep else ""
    cause = f"{suspicion}. Leave it out with --ignore-column {name}{keep}{remedy}."
    nodes.table.findings.refuse(nodes.table.place(key), cause)
    return True


def _survey_sparse(features: SparseFeatures) -> SparseSurvey:
    holders = np.bincount(features.matrix.indices, minlength=len(features.names))
    shared = np.flatnonzero(holders >= MIN_BEHIND_A_NAME)
    squares = features.matrix[:, shared].power(2).sum(axis=1)
    length = coarse_size(np.sqrt(without_extremes(squares).mean()))
    return SparseSurvey(names=[features.names[at] for at in shared], length=length)
