"""A grid's rows as two tables, in Markdown and in LaTeX."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from fedunlearn.bench.points import Point
from fedunlearn.results.figures import LABELS, Row, pair_in
from fedunlearn.results.markup import UNDER, Table
from fedunlearn.results.table import by_method, spread, summary, verdict_counts
from fedunlearn.settings import OPTION

Pair = tuple[float, float]

OVERVIEW = "Each cell has the mean {} / {}, the {}."
VERDICTS = "on how many seeds the audit says L, leak found; N, no leak found; I, inconclusive."
SPREADS = "The mean ± the standard deviation over the seeds."
PUBLISHED = " In square brackets are the paper's figures."
DETAILS = (
    "The mean and standard deviation over the seeds. 'none' is the model before the request. "
    "prepare: seconds spent before it. vs: times faster, not counting those."
)
_SET_UP = ("protocol", "request", "clients", "trainer", "backbone", "rounds")
INFLATED = (
    "Under protocol=paper one client's test nodes are another's training nodes, which inflates "
    "accuracy. Use it only to compare with the paper."
)
SKEWED = (
    "Under protocol=paper the small classes have no test nodes, and deleted nodes still inform "
    "their neighbours when those are scored. Use it only to compare with the paper."
)


@dataclass(frozen=True)
class Cell:
    """A point of a grid, with a row for each seed and method."""

    point: Point
    rows: Sequence[Row]

    @property
    def served(self) -> list[Row]:
        return [row for row in self.rows if "error" not in row]

    @property
    def labels(self) -> dict[str, str]:
        varied = self.point.varied.items()
        return {axis_field(key).removeprefix(OPTION): str(value) for key, value in varied}


def axis_field(key: str) -> str:
    """It must differ from the name of any figure."""
    return f"setting-{key}" if key in ("rounds", "audit") else key


def overview(title: str, cells: Sequence[Cell], notes: Sequence[str]) -> Table:
    """A line for each method, and a column for each value of the last axis."""
    lines = _by_axis(cells, lambda column, rows, paper: {column: _in_short(rows, paper)})
    audited = any("verdict" in row for cell in cells for row in cell.rows)
    pairs = dict.fromkeys(pair_in(cell.rows) for cell in cells)
    legend = " Or: ".join(OVERVIEW.format(*pair, LABELS[pair[1]]) for pair in pairs)
    legend += f" Then {VERDICTS}" * audited + PUBLISHED * any(c.point.published for c in cells)
    return Table(title, lines, [legend, *notes])


def for_a_paper(title: str, cells: Sequence[Cell], notes: Sequence[str]) -> Table:
    """The overview with spreads, and with a column for each figure."""

    def spread_out(column: str, rows: Sequence[Row], paper: Pair | None) -> dict[str, str]:
        served = [row for row in rows if "error" not in row]
        figures = {key: spread(served, key, 3) for key in pair_in(served)} if served else {}
        figures |= {"audit": verdict_counts(served)} if served and "verdict" in served[0] else {}
        figures |= {"failed": str(len(rows) - len(served))} if len(served) < len(rows) else {}
        figures |= {"paper": f"{paper[0]:.3f} / {paper[1]:.3f}"} if paper else {}
        return {f"{column}{UNDER}{name}": text for name, text in figures.items()}

    lines = _by_axis(cells, spread_out)
    left = dict.fromkeys(pair_in(cell.rows)[1] for cell in cells)
    legend = [SPREADS, *(f"{key}: the {LABELS[key]}." for key in left)]
    if any("verdict" in row for cell in cells for row in cell.rows):
        legend.append(f"audit: {VERDICTS}")
    return Table(title, lines, [*legend, *notes])


def _by_axis(
    cells: Sequence[Cell], fill: Callable[[str, Sequence[Row], Pair | None], dict[str, str]]
) -> list[dict[str, str]]:
    lines: dict[tuple[str, ...], dict[str, str]] = {}
    for cell in cells:
        *others, last = [*cell.labels.items()] or [("", " / ".join(pair_in(cell.rows)))]
        column = last[1] if last[0] in ("", "dataset") else " = ".join(last)
        for method, rows in by_method(cell.rows).items():
            start = {**dict(others), "method": method}
            line = lines.setdefault(tuple(start.values()), start)
            line |= fill(column, rows, cell.point.published.get(method))
    return list(lines.values())


def details(title: str, cells: Sequence[Cell], notes: Sequence[str]) -> Table:
    lines = []
    for cell in cells:
        figures = {line["method"]: line for line in summary(cell.served)}
        for method, rows in by_method(cell.rows).items():
            line = cell.labels | figures.get(method, {"method": method})
            if failed := [row for row in rows if "error" in row]:
                causes = (f"seed {row['seed']}: {row['error']}".splitlines()[0] for row in failed)
                line["failed"] = "; ".join(causes)
            lines.append(line)
    return Table(f"{title}, in detail", lines, [DETAILS, *notes])


def _in_short(rows: Sequence[Row], published: Pair | None) -> str:
    served = [row for row in rows if "error" not in row]
    good, left = pair_in(served)
    digits = 2 if left == "asr" else 3
    parts = [f"{_mean(served, good, 3)} / {_mean(served, left, digits)}"] if served else []
    parts += [verdict_counts(served)] if served and "verdict" in served[0] else []
    parts += [f"({len(rows) - len(served)} failed)"] if len(served) < len(rows) else []
    parts += [f"[{published[0]:.3f} / {published[1]:.{digits}f}]"] if published else []
    return " ".join(parts)


def _mean(rows: Sequence[Row], key: str, digits: int) -> str:
    values = [row[key] for row in rows if row[key] is not None]
    return f"{fmean(values):.{digits}f}" if values else "-"


def notes_on(cells: Sequence[Cell], changed: Sequence[str]) -> list[str]:
    """What a reader must know of a grid, whose title may no longer fit it."""
    rows = [row for cell in cells for row in cell.rows]
    graphs, seeds = (", ".join({str(row[k]): None for row in rows}) for k in ("dataset", "seed"))
    notes = [f"On {graphs}, with the seeds {seeds}."]
    shared = {key: {str(cell.point.settings[key]) for cell in cells} for key in _SET_UP}
    if set_up := [f"{key} {min(values)}" for key, values in shared.items() if len(values) == 1]:
        notes.append(f"Settings: {', '.join(set_up)}.")
    notes += [f"Changed from the suite: {'; '.join(changed)}."] * bool(changed)
    as_paper = [own for cell in cells if (own := cell.point.settings)["protocol"] == "paper"]
    notes += {INFLATED if own["request"] == "client" else SKEWED: None for own in as_paper}
    if any(cell.point.settings["score-on"] == "val" for cell in cells):
        notes.append("With score-on=val the figures are those of validation nodes.")
    if exact := {row["method"]: None for row in rows if row["guarantee"] == "exact"}:
        notes.append(f"Exact: {', '.join(exact)}. The others are approximate, or controls.")
    else:
        notes.append("All methods are approximate, or controls.")
    return notes + list({f"{r['method']}: {r['note']}.": None for r in rows if "note" in r})
