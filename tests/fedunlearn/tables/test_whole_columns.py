"""Reading a column at once gives what reading it cell by cell does."""

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedunlearn.tables import numbers, reading, survey
from tests.banks import bank, graph_of, understand, with_column, write_client

CELLS = [
    *("", "NA", "-", "0", "7", "-3", "+4", "12", "0.5", ".5", "5.", "1e3", "2.5E-2", "0.125"),
    *(
        "1.234",
        "12.500",
        "1,5",
        "1,234",
        "0012",
        "007",
        "1e40",
        "inf",
        "1-2",
        "e",
        " 8",
        "1_0",
        "٣",
    ),
]


def read(folder):
    agreement, tables = understand(folder)
    if agreement.findings.problems:
        return agreement.findings.problems
    return agreement.schema, graph_of(tables["a"], agreement.schema).features.toarray().tolist()


@given(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4))
@settings(max_examples=100)
def test_with_any_cells(tmp_path_factory, cells):
    folder, tables = tmp_path_factory.mktemp("columns"), bank("a", 12)
    nodes = with_column(tables["nodes"], "x0", lambda at: cells[at % len(cells)])
    write_client(folder / "a", tables | {"nodes": nodes})
    at_once = read(folder)
    with pytest.MonkeyPatch.context() as patch:
        for module in (numbers, survey):
            patch.setattr(module, "plain_numbers", lambda *_: None)
        assert read(folder) == at_once


@pytest.mark.parametrize("kind", ["double", "float", "decimal(9, 2)", "varchar"])
@pytest.mark.parametrize("ids", ["bigint", "varchar"])
@pytest.mark.parametrize("first_id", [0, 2**60])
def test_parquet_of_any_types_reads_as_its_text_does(kind, ids, first_id, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_CELLS_AT_ONCE", 100)
    nodes = bank("a")["nodes"]
    nodes = with_column(nodes, "id", lambda at: first_id + 3 * at)
    nodes = with_column(nodes, "x1", lambda at: at % 5 or "")
    edges = [
        ["from", "to"],
        *([row[0], other[0]] for row, other in zip(nodes[1:], nodes[:0:-1], strict=True)),
    ]
    text = write_client(tmp_path / "text/a", {"nodes": nodes, "edges": edges})
    (typed := tmp_path / "typed/a").mkdir(parents=True)
    casts = {
        "nodes": f"* replace (id::{ids} as id, x0::{kind} as x0, x1::tinyint as x1)",
        "edges": f"columns(*)::{ids}",
    }
    for name, cast in casts.items():
        table = duckdb.read_csv(str(text / f"{name}.csv"), all_varchar=True, header=True)
        table.project(cast).write_parquet(str(typed / f"{name}.parquet"))

    assert read(typed.parent) == read(text.parent)
    found, expected = (understand(own.parent)[1]["a"] for own in (typed, text))
    assert (found.nodes.ids, found.edges.shape) == (expected.nodes.ids, (2, 40))
    np.testing.assert_array_equal(found.edges, expected.edges)
