"""A grid's figures along its last axis: lines where that is a number, and otherwise bars."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import fmean, stdev
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fedunlearn.bench.tables import Cell
from fedunlearn.results.figures import LABELS, Row, pair_in
from fedunlearn.results.table import by_method

COLOURS = {"exact": "C2", "approximate": "C0", None: "0.6"}
MAX_BAR_PANELS = 6


def plots_of(title: str, cells: Sequence[Cell], notes: Sequence[str]) -> Iterator[Figure]:
    """One for each combination of the other axes. Error bars are a standard deviation long."""
    for others, group in groupby(cells, lambda cell: [*cell.labels.items()][:-1]):
        series = list(group)
        values = [value for cell in series for value in [*cell.point.varied.values()][-1:]]
        if len(values) > 1 and all(type(value) in (int, float) for value in values):
            figures = [_lines(series, values)]
        else:
            starts = range(0, len(series), MAX_BAR_PANELS)
            figures = [_bars(series[start : start + MAX_BAR_PANELS]) for start in starts]
        for figure in figures:
            figure.suptitle(", ".join([title, *map(" = ".join, others)]), parse_math=False)
            figure.supxlabel(fill(" ".join(notes), 190), fontsize=7.5, parse_math=False)
            yield figure


def _lines(cells: Sequence[Cell], values: Sequence[float]) -> Figure:
    figure = Figure(figsize=(12, 4.4), dpi=120, layout="constrained")
    along = [(x, by_method(cell.served)) for x, cell in zip(values, cells, strict=True)]
    along.sort(key=lambda pair: pair[0])
    for axes, key in zip(figure.subplots(1, 3), _shown(cells[0]), strict=True):
        for at, method in enumerate(by_method(cells[0].rows)):
            spreads = [_spread(methods.get(method, []), key) for _, methods in along]
            means, deviations = zip(*spreads, strict=True)
            shape = "osD^vPX<>"[at % 9] + ("-" if at < 10 else "--")  # there are ten colours
            style = {"fmt": shape, "markersize": 4, "capsize": 2, "elinewidth": 0.6}
            axes.errorbar([x for x, _ in along], means, deviations, label=method, **style)
        axes.set_xlabel([*cells[0].labels][-1], parse_math=False)
        axes.set_ylabel(LABELS.get(key, key))
        if min(values) > 0 and max(values) > 10 * min(values) and max(values) > 1:
            axes.set_xscale("log")
            axes.minorticks_off()
        axes.set_xticks(values, [f"{value:g}" for value in values], fontsize=8)
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def _bars(cells: Sequence[Cell]) -> Figure:
    height = 0.9 + len(cells) * (0.9 + 0.2 * len(by_method(cells[0].rows)))
    figure = Figure(figsize=(12, height), dpi=120, layout="constrained")
    panels = figure.subplots(len(cells), 3, squeeze=False, sharey="row")
    for cell, line in zip(cells, panels, strict=True):
        for axes, key in zip(line, _shown(cell), strict=True):
            _bar_panel(axes, cell, key)
        line[0].invert_yaxis()
    keys = [Patch(color=colour, label=kind or "no guarantee") for kind, colour in COLOURS.items()]
    figure.legend(handles=keys, loc="outside right center", frameon=False)
    return figure


def _bar_panel(axes: Axes, cell: Cell, key: str) -> None:
    methods, served = by_method(cell.rows), by_method(cell.served)
    means, deviations = zip(*(_spread(served.get(m, []), key) for m in methods), strict=True)
    colours = [COLOURS[own[0]["guarantee"]] for own in methods.values()]
    bars = axes.barh(range(len(methods)), means, xerr=deviations, color=colours, ecolor="0.3")
    axes.bar_label(bars, fmt="%.2f" if key in ("asr", "seconds") else "%.3f", padding=2, fontsize=7)
    axes.set_yticks(range(len(methods)), list(methods))
    axes.set_xlim(0, 1.45 if key != "seconds" else axes.get_xlim()[1] * 1.12)
    if key != "seconds":
        axes.set_xticks([0, 0.25, 0.5, 0.75, 1])
    where = [*cell.labels.values()][-1:]
    axes.set_title(": ".join([*where, LABELS.get(key, key)]), fontsize=10, parse_math=False)


def _shown(cell: Cell) -> list[str]:
    return [*pair_in(cell.rows), "seconds"]


def _spread(rows: Sequence[Row], key: str) -> tuple[float, float]:
    values = [row[key] for row in rows if row.get(key) is not None]
    return fmean(values) if values else float("nan"), stdev(values) if len(values) > 1 else 0.0
