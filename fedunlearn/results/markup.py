"""A table in Markdown and in LaTeX. Whatever is in a cell stays text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from string import Template

from tabulate import LATEX_ESCAPE_RULES, tabulate

_GREEK = {
    "α": "alpha",
    "δ": "delta",
    "ε": "varepsilon",
    "η": "eta",
    "λ": "lambda",
    "μ": "mu",
    "σ": "sigma",
    "τ": "tau",
}
_TO_LATEX = str.maketrans(
    LATEX_ESCAPE_RULES
    | {"[": "{[}", "|": r"\textbar{}", "±": r"$\pm$"}
    | {letter: f"$\\{name}$" for letter, name in _GREEK.items()}
)
LATEX_LINES = 36
# With more, a table takes both columns of a page.
NARROW = 4
# In a column's key, between its group and its own name.
UNDER = "\n"
LATEX = Template(r"""\begin{$kind}
\caption{$caption}$label
\centering
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
\begin{tabular}{$columns}
\toprule
$head
\midrule
$lines
\bottomrule
\end{tabular}}
\end{$kind}
""")


@dataclass(frozen=True)
class Table:
    title: str
    lines: list[dict[str, str]]
    notes: list[str]

    def markdown(self) -> str:
        header, body = self._cells()
        cells = [[markdown_text(cell) for cell in line] for line in [header, *body]]
        table = tabulate(cells, "firstrow", "github", disable_numparse=True)
        notes = " ".join(map(markdown_text, self.notes))
        return f"## {markdown_text(self.title)}\n\n{table}\n\n{notes}\n"

    def latex(self, label: str) -> str:
        """A long table comes in parts, and a wide one is shrunk to the page."""
        header, body = self._cells()
        lines = [_latex_line(map(_latex_text, line)) for line in body]
        caption = _latex_text(" ".join([f"{self.title}.", *self.notes]))
        return "".join(
            LATEX.substitute(
                kind="table*" if len(header) > NARROW else "table",
                caption=re.sub(r"(?<!\w)'(?=\w)", "`", caption),
                label="" if at else rf"\label{{tab:{label}}}",
                columns="l" * len(header),
                head=_latex_head(header),
                lines="\n".join(lines[at : at + LATEX_LINES]),
            )
            for at in range(0, len(lines), LATEX_LINES)
        )

    def _cells(self) -> tuple[list[str], list[list[str]]]:
        keys = dict.fromkeys(key for line in self.lines for key in line)
        groups = [key.partition(UNDER)[0] for key in keys]
        header = sorted(keys, key=lambda key: groups.index(key.partition(UNDER)[0]))
        return header, [[line.get(key, "") for key in header] for line in self.lines]


def markdown_text(text: str) -> str:
    """Square brackets stay readable: without a parenthesis after them, they make no link."""
    return re.sub(r"([\\`*_|<>&~]|(?<=\])\()", r"\\\1", " ".join(text.split()))


def _latex_text(text: str) -> str:
    return " ".join(text.split()).translate(_TO_LATEX)


def _latex_line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _latex_head(header: list[str]) -> str:
    groups, _, names = zip(*(key.rpartition(UNDER) for key in header), strict=True)
    spans = (
        rf"\multicolumn{{{len(list(columns))}}}{{c}}{{{_latex_text(group)}}}"
        for group, columns in groupby(groups)
    )
    above = [_latex_line(spans)] if any(groups) else []
    return "\n".join([*above, _latex_line(map(_latex_text, names))])
