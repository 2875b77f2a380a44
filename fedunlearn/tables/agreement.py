"""One schema from the clients' surveys. It is a function of these surveys and nothing else."""

import math
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from fedunlearn.tables.coarsening import COUNT_STEP, Summary, coarse_count, pooled
from fedunlearn.tables.columns import Columns
from fedunlearn.tables.findings import Findings
from fedunlearn.tables.schema import CategoryColumn, LogScale, NumberColumn, Schema, SparseBlock
from fedunlearn.tables.spelling import column_key, commonest_spellings, doubtful_pair, fold
from fedunlearn.tables.survey import (
    MAX_CATEGORIES,
    MAX_CLASSES,
    MAX_SPARSE,
    ColumnSurvey,
    Survey,
    too_many_categories,
)
from fedunlearn.tables.tails import tame

# A column with fewer non-zero cells keeps its zeros: centring it costs memory and accuracy.
DENSE_FROM = 0.25
# The sparse block is scaled so that a typical node's features have this length.
SPARSE_LENGTH = 4.0
# The scales leave extremes out, so one of those could otherwise swamp all training.
FEATURE_LIMIT = 30.0
# A class is weighted up until the commonest counts only this many times as much. Equal weights
# would have a model learn the few rare nodes by heart.
MAX_IMBALANCE = 8
# Of a column's cells, those at clients that see its heavy tail. A small one may happen not to.
TAIL_SEEN_IN = 1 / 3
NO_SUCH_COLUMN = "column '{}': no client has a feature column of this name."


@dataclass(frozen=True)
class Agreement:
    """The schema holds only if `findings` has no problems.

    Attributes:
        read: the keys of the columns that were read, whether or not they became features.
        read_as: what became of each column, by its name.
    """

    schema: Schema
    findings: Findings
    read: set[str]
    read_as: dict[str, str]
    parts: dict[str, dict[str, int]]

    @property
    def unread(self) -> list[str]:
        return [name for name in self.read_as if column_key(name) not in self.read]


def agree(surveys: Mapping[str, Survey]) -> Agreement:
    findings = Findings()
    for survey in surveys.values():
        findings.problems += survey.problems
        findings.notes += survey.notes
    read = {name: survey for name, survey in sorted(surveys.items()) if survey.file}
    columns, read_as = [], {}
    for key in sorted({key for survey in read.values() for key in survey.columns}):
        held = {s.file: s.columns[key] for s in read.values() if key in s.columns}
        name = next(iter(held.values())).name
        lacking = [survey.file for survey in read.values() if key not in survey.columns]
        column, read_as[name] = _agree_on_column(key, name, held, lacking, findings)
        columns.append(column)

    borrow = not any(survey.parts["val"] for survey in read.values())
    schema = Schema(
        numbers=tuple(column for column in columns if isinstance(column, NumberColumn)),
        categories=tuple(column for column in columns if isinstance(column, CategoryColumn)),
        sparse=_agree_on_sparse(read, findings),
        classes=_agree_on_classes(read, findings),
        class_weights=_agree_on_weights(read),
        borrow_validation=borrow,
        limit=FEATURE_LIMIT,
    )
    parts = {name: s.borrowed_parts if borrow else s.parts for name, s in read.items()}
    if not findings.problems and not all(
        any(own[part] for own in parts.values()) for part in ("train", "val")
    ):
        findings.refuse(
            ", ".join(surveys),
            "too few labelled nodes to both train and validate. Label more, and if there is a "
            "column 'split', mark some of them 'train'.",
        )
    if borrow and not findings.problems:
        findings.notes.append(
            "there are no validation nodes, so a fifth of the training nodes serve"
        )
    keys = {key for s in read.values() for key, own in s.columns.items() if own.kind != "ignored"}
    return Agreement(schema, findings, keys, read_as, parts)


def absent_columns(surveys: Mapping[str, Survey], names: Iterable[str]) -> list[str]:
    """The names that are no client's column, if all clients' tables could be read."""
    held = {key for survey in surveys.values() for key in survey.columns}
    readable = all(survey.file for survey in surveys.values())
    return [name for name in names if readable and column_key(name) not in held]


def check_first_model(
    surveys: Mapping[str, Survey], agreement: Agreement, columns: Columns
) -> None:
    agreement.findings.problems += map(
        NO_SUCH_COLUMN.format, absent_columns(surveys, columns.named)
    )
    check_learnable(agreement)


def check_learnable(agreement: Agreement) -> None:
    """Add what training refuses, but a request must not: a leaver may take these things with it."""
    findings, schema = agreement.findings, agreement.schema
    if findings.problems:
        return
    if len(schema.classes) < 2:
        findings.refuse("the labels", "all are the same, and a model needs two classes at least.")
    if not (schema.numbers or schema.categories or schema.sparse.names):
        findings.refuse("the nodes", "no column can serve as a feature. Add one, or features.csv.")


def _agree_on_column(
    key: str, name: str, held: Mapping[str, ColumnSurvey], lacking: list[str], findings: Findings
) -> tuple[NumberColumn | CategoryColumn | None, str]:
    """`held` has the column's survey by file."""
    by_kind = {column.kind: file for file, column in reversed(list(held.items()))}
    if "ignored" in by_kind:
        return None, "unused: ignored"
    if lacking:
        findings.refuse(
            ", ".join(lacking),
            f"no column '{name}', which {next(iter(held))} has. Add it, with empty cells if need "
            f"be, or give --ignore-column {shlex.quote(name)}.",
        )
    if mixed := by_kind.keys() >= {"number", "category"}:
        findings.refuse(
            f"{by_kind['category']}, column '{name}'",
            f"it holds text, but numbers in {by_kind['number']}. Write both alike; if they are "
            f"codes, give --category-column {shlex.quote(name)}.",
        )
    if lacking or mixed or "refused" in by_kind:
        return None, "refused"
    missing = any(column.has_gaps for column in held.values())
    if "category" in by_kind:
        return _agree_on_categories(key, name, held, missing, findings)
    if any(column.summary for column in held.values()):
        return _agree_on_scale(key, name, list(held.values()), missing)
    return None, "unused: empty" if by_kind.keys() == {"empty"} else "unused: too few values"


def _agree_on_scale(
    key: str, name: str, held: Sequence[ColumnSurvey], missing: bool
) -> tuple[NumberColumn | None, str]:
    whole = pooled([own.summary for own in held if own.summary])
    centre, scale = _centre_and_scale(whole)
    if scale <= 1e-12 * abs(centre):
        if not missing:
            return None, "unused: always the same, or all but"
        scale = abs(centre) or 1.0
    log, seen_in = None, sum(own.summary.count for own in held if own.summary and own.tail)
    if seen_in >= TAIL_SEEN_IN * whole.count:
        knee, tamed = tame(whole, [own.tail for own in held if own.tail])
        log_centre, log_scale = _centre_and_scale(tamed)
        log = LogScale(knee=knee, centre=log_centre, scale=log_scale)
    column = NumberColumn(
        key=key, name=name, centre=centre, scale=scale, log=log, marks_missing=missing
    )
    return column, "number" + " and its logarithm" * bool(log) + ", with missing values" * missing


def _centre_and_scale(whole: Summary) -> tuple[float, float]:
    if whole.flag:  # a rare one looks like a column of zeros
        return 0.0, 1.0
    if whole.deviation and whole.filled < DENSE_FROM:
        return 0.0, math.sqrt((whole.deviation**2 + whole.mean**2) / whole.filled)
    return whole.mean, whole.deviation


def _agree_on_categories(
    key: str, name: str, held: Mapping[str, ColumnSurvey], missing: bool, findings: Findings
) -> tuple[CategoryColumn | None, str]:
    files = {value: file for file, column in held.items() for value in column.categories}
    if len(files) > MAX_CATEGORIES:
        findings.refuse(f"column '{name}'", too_many_categories(name, len(files)))
        return None, "refused"
    _check_spellings(files, f"column '{name}'", findings)
    if not files:
        return None, "unused: no value occurs twice at a client"
    if len(files) == 1 and not missing:
        return None, "unused: always the same"
    values = tuple(sorted(files))
    more = f" and {len(values) - 6:,} more" if len(values) > 6 else ""
    return CategoryColumn(
        key=key, name=name, categories=values
    ), f"category: {', '.join(values[:6])}{more}"


def _agree_on_sparse(surveys: Mapping[str, Survey], findings: Findings) -> SparseBlock:
    given = [
        (coarse_count(survey.nodes), survey.sparse) for survey in surveys.values() if survey.sparse
    ]
    names = sorted({name for _, own in given for name in own.names})
    if not names:
        return SparseBlock()
    if len(names) > MAX_SPARSE:
        cause = f"{len(names):,} sparse features; the limit is {MAX_SPARSE:,}. Drop the rarest."
        findings.refuse("the tables of features", cause)
    for client, survey in surveys.items():
        if not survey.sparse and any(c.kind != "ignored" for c in survey.columns.values()):
            findings.note(client, "it has no table of sparse features, unlike other clients")
        elif not survey.sparse:
            findings.refuse(client, "it has no features.csv, and so no features at all. Add it.")
    length = math.sqrt(fmean([own.length**2 for _, own in given], [n for n, _ in given]))
    scale = length / SPARSE_LENGTH or 1.0
    return SparseBlock(names=tuple(names), scale=scale, required=len(given) == len(surveys))


def _agree_on_classes(surveys: Mapping[str, Survey], findings: Findings) -> tuple[str, ...]:
    spellings: Counter[str] = Counter()
    for survey in surveys.values():
        spellings.update(survey.classes)
    classes = commonest_spellings(spellings)
    if len(classes) > MAX_CLASSES:
        cause = f"{len(classes):,} classes; the limit is {MAX_CLASSES:,}. Group them."
        findings.refuse("the labels", cause)
    elif len(spellings) > len(classes):
        findings.note("the labels", "those that differ only in letter case or form are one class")
    files = {fold(name): survey.file for survey in surveys.values() for name in survey.classes}
    _check_spellings(files, "labels", findings)
    return tuple(classes.values())


def _agree_on_weights(surveys: Mapping[str, Survey]) -> tuple[float, ...] | None:
    sizes: Counter[str] = Counter()
    for survey in surveys.values():
        sizes.update({fold(name): n - COUNT_STEP // 2 for name, n in survey.classes.items()})
    least = max(sizes.values(), default=0) / MAX_IMBALANCE
    if all(size >= least for size in sizes.values()):
        return None
    mean = sum(max(size, least) for size in sizes.values()) / sizes.total()
    return tuple(max(1, least / size) / mean for _, size in sorted(sizes.items()))


def _check_spellings(files: Mapping[str, str], what: str, findings: Findings) -> None:
    """`files` has, for each key, a file that holds it. A clash within one file is refused there."""
    if (pair := doubtful_pair(files)) and files[pair[0]] != files[pair[1]]:
        findings.refuse(
            f"{files[pair[0]]}, {what}",
            f"'{pair[0]}' may be another spelling of '{pair[1]}' in {files[pair[1]]}. "
            "Spell them alike or, if they differ, more differently.",
        )
