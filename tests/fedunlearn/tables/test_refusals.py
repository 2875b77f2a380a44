"""What cannot be read for sure is refused, with its place and its cause, but never its cell."""

import re

import pytest

from fedunlearn.tables import agreement as agreement_module
from fedunlearn.tables import reading, survey
from tests.banks import (
    bank,
    banks,
    column,
    text,
    understand,
    with_cell,
    with_column,
    write_federation,
)

NODES, EDGES = bank("b")["nodes"], bank("b")["edges"]
IDS = column(NODES, "id")


def nodes(rows):
    return {"nodes": rows}


REFUSED = {
    r"line 5, column 'x1': not a number": nodes(with_cell(NODES, 3, "x1", "12 secret")),
    r"line 8, column 'x1': not a": nodes(
        "Title\n\n\n" + text(with_cell(NODES, 3, "x1", "#DIV/0!"))
    ),
    r"line 6, column 'x1': not a": nodes(
        with_cell(with_cell(NODES, 3, "x1", "secret"), 0, "region", "north\n")
    ),
    r"line 5, column 'x1': infinite": nodes(with_cell(NODES, 3, "x1", "-inf")),
    r"line 5, column 'x0': infinite, or beyond": nodes(with_cell(NODES, 3, "x0", "1e200")),
    r"line 5, column 'x1': a decimal comma": nodes(with_cell(NODES, 3, "x1", "1,5")),
    r"line 2 \(and 39 others\), column 'amount': its mark could": nodes(
        text(
            [
                [c.replace(".", "") for c in row]
                for row in with_column(NODES, "amount", lambda n: f"1,{n:03}")
            ],
            delimiter="\t",
        )
    ),
    r"column 'x0': not a number": nodes(
        with_column(NODES, "x0", lambda n: f"({n}.5)" if n % 3 else f"{n}.5")
    ),
    r"'amount': it holds numbers with a unit": nodes(
        with_column(NODES, "amount", lambda n: f"€{n}")
    ),
    r"'x0': it holds numbers with a unit": nodes(
        with_column(NODES, "x0", lambda n: f"{n % 12}.5%")
    ),
    r"'x0': it holds dates": nodes(with_column(NODES, "x0", lambda n: f"2026-01-{n % 5 + 1:02}")),
    r"'x1': it holds dates": nodes(with_column(NODES, "x1", lambda n: f"{n % 5 + 1}/3/2026")),
    r"'x0': it holds text, but numbers in a/": nodes(
        with_column(NODES, "x0", lambda n: "ab"[n % 2])
    ),
    r"line 42, column 'id': line 5 has this id": nodes([*NODES, ["b-003", *NODES[1][1:]]]),
    r"line 5, column 'id': no id": nodes(with_cell(NODES, 3, "id", "")),
    r"line 42, column 'id': .* totals": nodes([*NODES, ["Total", "", "", "1", "2", "3"]]),
    r"line 42: fewer cells": nodes([*NODES, ["40 secret rows"]]),
    r"line 42: more cells": nodes([*NODES, ["b-040", "fraud", "west", "1", "5", "2", "3"]]),
    r"line 30042 has too many cells": nodes(
        NODES + NODES[1:2] * 30_000 + [[*NODES[1], "secret", "x", "y"]]
    ),
    r"line 5 has .* a quote that is not closed": nodes(text(NODES).replace("b-003,", '"secret,')),
    r"line 7 has .* a quote that is not closed": nodes(
        text(with_cell(with_cell(NODES, 5, "region", "@a"), 9, "region", "b@")).replace("@", '"')
    ),
    r"'amount': its mark could": nodes(
        text(
            with_column([row[:3] for row in NODES], "amount", lambda n: ["8.911", "308"][n % 2]),
            delimiter="\t",
        )
    ),
    r"every row has more cells": nodes([NODES[0], *(["1", *row] for row in NODES[1:])]),
    r"line 42, column 'id': .* a footer": nodes(
        [*NODES, ["Average", "", "", "1", "2", "3"], ["x", *NODES[1][1:]]]
    ),
    r"line 43, column 'id': .* a footer": nodes([*NODES, [], ["From: secret", *[""] * 5]]),
    r"line 2, column 'id': .* second header": nodes([NODES[0], ["ID", *"vwxyz"], *NODES[1:]]),
    r"'None' could be a class": nodes(with_cell(NODES, 3, "label", "None")),
    r"line 5, column 'label': a spreadsheet's error": nodes(with_cell(NODES, 3, "label", "#REF!")),
    r"'amount': it holds dates": nodes(with_column(NODES, "amount", lambda n: 19840301 + n % 9)),
    r"'region': it holds dates": nodes(with_column(NODES, "region", lambda n: f"0{n % 3}JAN2020")),
    r"'x1': it holds numbers with a unit": nodes(with_column(NODES, "x1", lambda n: f"EUR {n}")),
    r"'x1': its leading zeros.*--category-column": nodes(
        with_column(NODES, "x1", lambda n: ["01067", "80331"][n % 2])
    ),
    r"'x1': it holds lists": nodes(with_column(NODES, "x1", lambda n: [n % 2, 1.5, 2])),
    r"no edge has both its ids": {"edges": [EDGES[0], *([node, "secret"] for node in IDS)]},
    r"edges.csv, line 2, .* another spelling": {
        "nodes": with_column(NODES, "id", lambda n: 1000 + n),
        "edges": [EDGES[0], ["1001", "1,002"]],
    },
    r"line 2, column 'feature': an e-mail": {
        "features": [["id", "feature"], ["b-000", "secret@example.org"]]
    },
    r"several columns are named 'x0'": nodes([[*NODES[0][:-1], "X0"], *NODES[1:]]),
    r"no column 'id'.*--id-column": nodes([["account", *NODES[0][1:]], *NODES[1:]]),
    r"no column 'label'.*--label-column": nodes([[row[0], *row[2:]] for row in NODES]),
    r"it has no header.*6 columns": nodes(with_cell(NODES, 0, "region", "secret")[1:]),
    r"no column 'amount', which a/nodes.csv has": nodes([row[:-1] for row in NODES]),
    r"a header, but no rows": nodes(NODES[:1]),
    r"it is empty": nodes(""),
    r"line 5 is not UTF-8": nodes(text(with_cell(NODES, 3, "region", "Zürich")).encode("latin-1")),
    r"line 1 is not UTF-8": nodes(text(NODES).encode("utf-16")),
    r"line 5, column 'label': it may be another spelling": nodes(
        with_cell(NODES, 3, "label", "fraud.")
    ),
    r"column 'region': it may be another spelling": nodes(with_cell(NODES, 3, "region", "nörth")),
    r"'fraud' may be another spelling of 'fraud\.' in": nodes(
        text(NODES).replace("fraud", "fraud.")
    ),
    r"'NA' could be a class": nodes(with_column(NODES, "label", lambda n: ["EU", "NA"][n % 2])),
    r"40 different labels": nodes(with_column(NODES, "label", lambda n: f"secret {n}")),
    r"column 'split': it must be train": nodes(with_column(NODES, "split", lambda n: "secret")),
    r"nodes.parquet: it is not a whole Parquet": {"nodes": None, "nodes.parquet": "secret"},
    r"nodes.xlsx: save it as nodes.csv": {"nodes": None, "nodes.xlsx": b"PK"},
    r"nodes.csv and nodes.tsv. Keep one": {"nodes.tsv": NODES},
    r"no edges.csv.*it has edge.csv": {"edges": None, "edge": EDGES},
    r"edges.csv.*none of the ids": {"edges": [EDGES[0], ["secret-1", "secret-2"]]},
    r"edges.csv, line 1, .*none of the ids": {"edges": [["secret-1", "2"], ["3", "4"]]},
    r"edges.csv, line 42, .* another spelling": {"edges": [*EDGES, ["b-001", "B-002"]]},
    r"edges.csv, line 42, .* no id": {"edges": [*EDGES, ["b-001", ""]]},
    r"edges.csv: .* single column": {"edges": text(EDGES, delimiter=" ")},
    r"edges.csv: it has 3 columns": {"edges": [[*edge, "1"] for edge in EDGES[1:]]},
    r"features.csv: it needs a header": {"features": [["b-000", "secret"]]},
    r"features.csv: name its column 'count'": {"features": [["id", "feature", "count"]]},
    r"features.csv, line 3, .* twice": {
        "features": [["id", "feature", "value"], ["b-000", "secret", "1"], ["b-000", "secret", "2"]]
    },
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_fault_is_refused_with_its_place_and_cause(message, tmp_path):
    write_federation(tmp_path, banks("a") | {"b": bank("b") | REFUSED[message]})
    problems = understand(tmp_path)[0].findings.problems
    assert any(re.search(message, problem) for problem in problems), problems
    assert "secret" not in str(problems)


def test_every_problem_shows_at_once_and_the_cells_stay_at_the_client(tmp_path):
    faulty = with_cell(with_cell(NODES, 0, "x0", "12 kg"), 1, "x1", "inf")
    write_federation(tmp_path, {"a": bank("a") | {"edges": None}, "b": bank("b") | nodes(faulty)})
    agreement, tables = understand(tmp_path)
    assert len(agreement.findings.problems) == 3
    assert tables["b"].findings.cells[0] == "b/nodes.csv, line 2, column 'x0' holds '12 kg'"


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (reading, "MAX_COLUMNS", "more than"),
        (reading, "MAX_BYTES", "larger than the limit"),
        (survey, "MAX_CLASSES", "3 different labels"),
        (survey, "MAX_CATEGORIES", "3 categories; the limit"),
        (agreement_module, "MAX_CLASSES", "3 classes; the limit"),
        (agreement_module, "MAX_CATEGORIES", "3 categories; the limit"),
        (agreement_module, "MAX_SPARSE", "3 sparse features; the limit"),
    ],
)
def test_input_past_a_limit_is_refused(module, limit, message, tmp_path, monkeypatch):
    features = [["id", "feature"], *([node, "xyz"[at % 3]] for at, node in enumerate(IDS))]
    write_federation(tmp_path, {"b": bank("b") | {"features": features}})
    monkeypatch.setattr(module, limit, 2)
    assert message in str(understand(tmp_path)[0].findings.problems)
