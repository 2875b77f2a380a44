"""An audit's plots. Marks differ in shape as well as colour, so they survive a grey print."""

import base64
import io
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from fedunlearn.audit.figures import BIN_EDGES, Measure

ROLES = {
    "new": "new model",
    "old": "old model",
    "recovery": "recovery alone",
    "retraining": "retrained",
}
_RED, _BLUE, _BAND = "#b3261e", "#1f4e79", "#d5d9de"


def intervals(panels: Mapping[str, Mapping[str, Measure]]) -> Figure:
    """A panel for each test, with a line for each model."""
    lines = len(next(iter(panels.values())))
    figure = Figure(figsize=(7.5, 1.3 + 0.3 * lines), layout="constrained")
    grid = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (title, models) in zip(grid, panels.items(), strict=True):
        for line, measure in enumerate(models.values()):
            low, high = measure.expected
            axes.barh(line, high - low, 0.8, low, color=_BAND, edgecolor=_BAND, linewidth=2)
            colour, marker = (_RED, "X") if measure.flagged else (_BLUE, "o")
            axes.plot(measure.interval, [line, line], color=colour)
            axes.plot(measure.auc, line, marker, color=colour, markersize=7)
        axes.axvline(0.5, color="0.4", linewidth=0.8, linestyle=":")
        axes.set_yticks(range(lines), list(models))
        axes.set_ylim(lines - 0.4, -0.6)
        axes.use_sticky_edges = False
        axes.set(title=title, xlabel="AUC (0.5 is chance)")
    return figure


def histograms(models: Mapping[str, Measure]) -> Figure:
    figure = Figure(figsize=(7.5, 2.3), layout="constrained")
    grid = figure.subplots(1, len(models), sharey=True, squeeze=False)[0]
    width = BIN_EDGES[1] - BIN_EDGES[0]
    edges = [BIN_EDGES[0] - width, *BIN_EDGES, BIN_EDGES[-1] + width]
    for axes, (title, measure) in zip(grid, models.items(), strict=True):
        erased, held_out = (100 * np.array(own) / sum(own) for own in measure.histograms)
        marks = [
            axes.stairs(held_out, edges, fill=True, color=_BAND),
            axes.stairs(erased, edges, color=_BLUE, linewidth=1.6),
        ]
        axes.set(title=title, xlabel="score")
    grid[0].set_ylabel("% of the group")
    figure.legend(
        marks, ["held out", "trained on"], loc="outside lower center", ncols=2, frameon=False
    )
    return figure


def as_image(figure: Figure) -> str:
    """The address of an image that is part of the page. A browser runs no script in one."""
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"
