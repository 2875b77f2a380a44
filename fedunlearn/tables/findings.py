"""All that is wrong or worth knowing about some tables, collected so that one run shows it all."""

from dataclasses import dataclass, field

from fedunlearn.errors import InputError

MAX_SHOWN = 400


@dataclass
class Findings:
    """`problems` and `notes` may go to the server. `cells` quote the data, and stay here."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)

    def refuse(self, place: str, cause: str, cell: str | None = None) -> None:
        self.problems.append(f"{place}: {cause}")
        if cell is not None:
            self.cells.append(f"{place} holds {cell[:MAX_SHOWN]!r}")

    def note(self, place: str, text: str) -> None:
        self.notes.append(f"{place}: {text}")


def refusal(problems: list[str]) -> InputError:
    """What is wrong with one column in the same way at several clients is said once."""
    files: dict[tuple[str, str], list[str]] = {}
    for problem in problems:
        file, mark, rest = problem.partition(", column '")
        files.setdefault((mark + rest, "" if mark else file), []).append(file)
    lines = [f"{'; '.join(own)}{rest}" for (rest, _), own in files.items()]
    if len(lines) == 1:
        return InputError(lines[0])
    return InputError("\n- ".join([f"the tables have {len(lines)} problems:", *lines]))
