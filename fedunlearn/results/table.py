"""Rows of results as a table with one line a method."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

from tabulate import tabulate

from fedunlearn.results.figures import LABELS, Row, figures_in

_BASELINES = ("retrain", "retrain-early")


def by_method(rows: Iterable[Row]) -> dict[str, list[Row]]:
    grouped: dict[str, list[Row]] = {}
    for row in rows:
        grouped.setdefault(row["method"], []).append(row)
    return grouped


def format_table(rows: Sequence[Row]) -> str:
    """A Markdown table, with its legend."""
    if not rows:
        return "No method gave a result."
    table = tabulate(summary(rows), headers="keys", tablefmt="github", disable_numparse=True)
    return "\n".join([table, "", *legend(rows)])


def summary(rows: Sequence[Row]) -> list[dict[str, str]]:
    """Each method's means and standard deviations over the seeds."""
    methods = by_method(rows)
    lines = []
    for method, own in methods.items():
        line = {
            "method": method,
            "guarantee": own[0]["guarantee"] or "-",
            **{figure: spread(own, figure, 3) for figure in figures_in(own)},
            **(_audit(own) if "verdict" in own[0] else {}),
            "rounds": f"{fmean(row['rounds'] for row in own):.0f}",
            "seconds": spread(own, "seconds", 2),
            "prepare": f"{fmean(row['prepare_seconds'] for row in own):.1f}",
            "MB": f"{fmean(row['bytes'] for row in own) / 1e6:.0f}",
        }
        line |= {f"vs {b}": _speed_up(own, methods[b]) for b in _BASELINES if b in methods}
        lines.append(line)
    return lines


def verdict_counts(rows: Sequence[Row]) -> str:
    """Such as "1L 4N": leak found on one seed, and no leak found on four."""
    counts = Counter(row["verdict"] for row in rows)
    verdicts = ("leak found", "no leak found", "inconclusive")
    return " ".join(f"{counts[own]}{own[0].upper()}" for own in verdicts if counts[own])


def _audit(rows: Sequence[Row]) -> dict[str, str]:
    counts = Counter(row["verdict"] for row in rows).most_common()
    verdicts = ", ".join(f"{verdict} ({count})" for verdict, count in counts)
    return {"AUC": spread(rows, "membership_auc", 2), "audit": verdicts}


def spread(rows: Sequence[Row], key: str, digits: int) -> str:
    values = [row[key] for row in rows if row[key] is not None]
    if not values:
        return "-"
    mean = f"{fmean(values):.{digits}f}"
    return f"{mean} ± {stdev(values):.{digits}f}" if len(values) > 1 else mean


def _speed_up(rows: Sequence[Row], baseline: Sequence[Row]) -> str:
    if rows[0]["method"] == "none":
        return "-"
    ratio = fmean(row["seconds"] for row in baseline) / fmean(row["seconds"] for row in rows)
    return f"{ratio:.1f}x"


def legend(rows: Sequence[Row]) -> list[str]:
    methods, figures = by_method(rows), figures_in(rows)
    seeds = len({row["seed"] for row in rows})
    over = f"mean ± standard deviation of {seeds} seeds" if seeds > 1 else "one seed"
    lines = [
        f"{rows[0]['dataset']}, {over}."
        + " 'none' is the model before the request." * ("none" in methods),
        "".join(f"{key}: the {LABELS[key]}. " for key in figures if key != "accuracy")
        + "prepare: seconds spent before the request."
        + " vs: times faster, not counting those." * any(own in methods for own in _BASELINES),
    ]
    if "verdict" in rows[0]:
        lines.append(
            "AUC: how well the erased training nodes are told from held-out ones; 0.5 is "
            "chance. audit: the verdict, and on how many seeds."
        )
    lines += [
        f"{method} failed on {seeds - len(own)} of the seeds, which its line leaves out."
        for method, own in methods.items()
        if len(own) < seeds
    ]
    lines += [f"{method}: {own[0]['note']}." for method, own in methods.items() if "note" in own[0]]
    if (trace := figures[-1]) != "f1_forget" and "none" in methods:
        attack = LABELS[trace].split()[0]
        if fmean(row[trace] or 0 for row in methods["none"]) < 0.5:
            lines.append(
                f"The {attack} hardly worked before the request, so {trace} says little here."
            )
    return lines
