"""Accuracy against what is left of the erased data."""

from collections.abc import Sequence
from itertools import cycle
from statistics import fmean

from matplotlib.figure import Figure

from fedunlearn.results.figures import LABELS, Row, pair_in
from fedunlearn.results.table import by_method


def plot_tradeoff(rows: Sequence[Row]) -> Figure:
    """Draw a small mark for each seed, and a large one for each method's mean."""
    figure = Figure(figsize=(7, 4), dpi=150, layout="constrained")
    axes = figure.subplots()
    good, left = pair_in(rows)
    methods = by_method(row for row in rows if row[left] is not None)
    for index, ((method, own), marker) in enumerate(zip(methods.items(), cycle("Xs^PovD<>"))):
        trace, accuracy = [row[left] for row in own], [row[good] for row in own]
        axes.scatter(trace, accuracy, s=16, alpha=0.45, marker=marker, color=f"C{index}")
        axes.scatter(
            fmean(trace),
            fmean(accuracy),
            s=130,
            marker=marker,
            color=f"C{index}",
            edgecolors="white",
            label=method,
            zorder=3,
        )
    if left != "f1_forget":  # an attack's success, where the good methods crowd near 0
        axes.set_xscale("symlog", linthresh=0.03, linscale=0.6)
        axes.set_xlim(-0.002, 1.15)
        ticks = (0, 0.01, 0.03, 0.1, 0.3, 1)
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_xlabel(f"{LABELS[left]} (as low as retraining's is best)")
    axes.set_ylabel(f"{LABELS[good]} at the remaining clients")
    axes.grid(alpha=0.3)
    if methods:
        title = f"{rows[0]['dataset']}: large marks are means, small ones seeds"
        axes.set_title(title, parse_math=False)
        figure.legend(loc="outside right upper", frameon=False)
    return figure
