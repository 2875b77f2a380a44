"""A table in Markdown and in LaTeX. Whatever is in a cell stays text."""

import re
from dataclasses import dataclass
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
LATEX = Template(r"""\begin{table*}
\caption{$caption}
\centering
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
\begin{tabular}{$columns}
\toprule
$head
\midrule
$lines
\bottomrule
\end{tabular}}
\end{table*}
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

    def latex(self) -> str:
        """A long table comes in parts, and a wide one is shrunk to the page."""
        header, body = self._cells()
        head, *lines = (" & ".join(map(_latex_text, line)) + r" \\" for line in [header, *body])
        caption = _latex_text(" ".join([f"{self.title}.", *self.notes]))
        parts = (lines[at : at + LATEX_LINES] for at in range(0, len(lines), LATEX_LINES))
        return "".join(
            LATEX.substitute(
                caption=caption, columns="l" * len(header), head=head, lines="\n".join(part)
            )
            for part in parts
        )

    def _cells(self) -> tuple[list[str], list[list[str]]]:
        header = list(dict.fromkeys(key for line in self.lines for key in line))
        return header, [[line.get(key, "") for key in header] for line in self.lines]


def markdown_text(text: str) -> str:
    """Square brackets stay readable: without a parenthesis after them, they make no link."""
    return re.sub(r"([\\`*_|<>&~]|(?<=\])\()", r"\\\1", " ".join(text.split()))


def _latex_text(text: str) -> str:
    return " ".join(text.split()).translate(_TO_LATEX)
