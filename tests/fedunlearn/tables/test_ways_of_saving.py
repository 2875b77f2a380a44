"""However a table is saved or typed, it gives the very graph of the clean one."""

import csv
import unicodedata

import duckdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.banks import (
    bank,
    column,
    graph_of,
    text,
    understand,
    with_cell,
    with_column,
    write_client,
    write_federation,
)
from tests.graphs import assert_same_graph

CLEAN = bank("b")
NODES, EDGES = CLEAN["nodes"], CLEAN["edges"]
NODES = with_column(
    NODES, "region", [r.replace("west", "west café") for r in column(NODES, "region")]
)
FEATURES = [["id", "feature", "value"]]
FEATURES += [[node, f"word{at % 4}", f"{at % 3}.5"] for at, node in enumerate(column(NODES, "id"))]
CLEAN = {"nodes": NODES, "edges": EDGES, "features": FEATURES}
SWAP_MARKS = str.maketrans(",.", ".,")


def respelt(name, change, rows=NODES):
    return with_column(rows, name, [change(cell) for cell in column(rows, name)])


def european(rows):
    return text([[cell.translate(SWAP_MARKS) for cell in row] for row in rows], delimiter=";")


GROUPED = respelt("amount", lambda cell: f"{float(cell):,.1f}")
ANY_TABLE = {
    "semicolons": lambda rows: text(rows, delimiter=";"),
    "decimal commas": european,
    "tabs": lambda rows: text(rows, delimiter="\t"),
    "all quoted": lambda rows: text(rows, quoting=csv.QUOTE_ALL),
    "windows": lambda rows: "\ufeff" + text(rows, lineterminator="\r\n"),
    "old mac": lambda rows: text(rows, lineterminator="\r"),
    "mixed line ends": lambda rows: text(rows[:5], lineterminator="\r\n") + text(rows[5:]),
    "no last line end": lambda rows: text(rows).rstrip(),
    "title": lambda rows: "Accounts, March\n\n" + text(rows),
    "title and semicolons": lambda rows: "Accounts, March, final\n\n" + european(rows),
    "padded title": lambda rows: [["Report"] + [""] * (len(rows[0]) - 1), *rows],
    "export notes": lambda rows: "# Exported: 2026-01-31\n# Source: core\n" + text(rows),
    "excel's hint": lambda rows: "sep=;\n" + text(rows, delimiter=";"),
    "a rule under the header": lambda rows: [rows[0], ["--"] * len(rows[0]), *rows[1:]],
    "capitals": lambda rows: [[name.upper() for name in rows[0]], *rows[1:]],
    "spaces": lambda rows: [[f" {cell}\u00a0" for cell in row] for row in rows],
    "empty rows": lambda rows: text(
        [[], *rows[:3], [], [""] * len(rows[0]), ["  "], *rows[3:], []]
    ),
    "empty columns": lambda rows: [["", *row, ""] for row in rows],
    "trailing separator below the header": lambda rows: [rows[0], *([*r, ""] for r in rows[1:])],
    "other order": lambda rows: [row[::-1] for row in [rows[0], *rows[:0:-1]]],
    "two exports joined": lambda rows: rows + rows,
}
OTHERS = {
    "thousands": {"nodes": GROUPED},
    "thousands points": {"nodes": european(GROUPED)},
    "thousands spaces": {"nodes": respelt("amount", lambda c: c.replace(",", "\u202f"), GROUPED)},
    "exponents": {"nodes": respelt("x0", lambda cell: f"{float(cell):.3E}")},
    "minus signs": {"nodes": respelt("x0", lambda cell: cell.replace("-", "−"))},
    "labels in capitals": {"nodes": respelt("label", str.upper)},
    "one label in capitals": {"nodes": with_cell(NODES, 0, "label", "Business")},
    "accents apart": {"nodes": respelt("region", lambda c: unicodedata.normalize("NFD", c))},
    "columns as words": {"nodes": [["ID", "Label", "Region", "X 0", "x_1", "Amount"], *NODES[1:]]},
    "a constant column": {"nodes": with_column(NODES, "remarks", lambda row: "checked")},
    "a line break in a cell": {"nodes": respelt("region", lambda c: c.replace(" ", "\n"))},
    "edges without a header": {"edges": EDGES[1:]},
    "edges with another header": {"edges": [["from", "to"], *EDGES[1:]]},
    "edges with a title and no header": {"edges": [["Links", "March"], [], *EDGES[1:]]},
    "edges with weights": {"edges": with_column(EDGES, "weight", lambda row: row)},
    "untidy edges": {"edges": [*EDGES, *(row[::-1] for row in EDGES[1:]), ["b-001", "b-001"]]},
    "edges to other banks": {"edges": [*EDGES, ["b-001", "z-1"], ["z-2", "z-3"]]},
    "features in capitals": {"features": respelt("feature", str.upper, FEATURES)},
    "features that are zero": {"features": [*FEATURES, ["b-000", "word3", "0"]]},
    "other endings": {"nodes": None, "Nodes.TSV": text(NODES, delimiter="\t")},
    "the workbook beside it": {"nodes.xlsx": b"PK", ".DS_Store": b""},
}


def read(folder):
    agreement, tables = understand(folder)
    assert agreement.findings.problems == []
    (own,) = tables.values()
    return agreement.schema.identity(), graph_of(own, agreement.schema)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return read(write_federation(tmp_path_factory.mktemp("clean"), {"b": CLEAN}))


def assert_reads_as(clean, folder):
    schema, graph = read(folder)
    assert schema == clean[0]
    assert_same_graph(graph, clean[1])
    np.testing.assert_array_equal(graph.parts, clean[1].parts)


def test_the_clean_tables_give_the_right_values(clean):
    schema, graph = clean
    amount = schema["numbers"][0]
    amounts = np.array(column(NODES, "amount"), float)
    features = graph.features.toarray()
    np.testing.assert_allclose(
        features[:, 0] * amount["scale"] + amount["centre"], amounts, rtol=1e-6
    )
    assert list(features[:, 5]) == [region == "west café" for region in column(NODES, "region")]
    words = np.eye(4)[np.arange(40) % 4] * (np.arange(40) % 3 + 0.5)[:, None]
    np.testing.assert_allclose(features[:, 6:] * schema["sparse"]["scale"], words, 1e-6)
    assert np.sqrt(np.square(features[:, 6:]).sum() / 40) == pytest.approx(4, rel=0.2)
    assert list(graph.labels) == list(np.arange(40) % 3)
    pairs = {tuple(sorted(int(node[2:]) for node in edge)) for edge in EDGES[1:]}
    assert {
        pair for pair in zip(*graph.adjacency.nonzero(), strict=True) if pair[0] < pair[1]
    } == pairs


@pytest.mark.parametrize("table", CLEAN)
@pytest.mark.parametrize("way", ANY_TABLE)
def test_any_table_saved_another_way(way, table, clean, tmp_path):
    write_client(tmp_path / "b", CLEAN | {table: ANY_TABLE[way](CLEAN[table])})
    assert_reads_as(clean, tmp_path)


@pytest.mark.parametrize("way", OTHERS)
def test_cells_typed_another_way(way, clean, tmp_path):
    write_client(tmp_path / "b", CLEAN | OTHERS[way])
    assert_reads_as(clean, tmp_path)


@pytest.mark.parametrize("name", ["b", "year=2026", "b [old] *", "bänk 'b'"])
def test_parquet_with_typed_columns(name, clean, tmp_path):
    plain, folder = write_client(tmp_path / "plain", CLEAN), tmp_path / "parquet" / name
    folder.mkdir(parents=True)
    for table in CLEAN:
        duckdb.read_csv(plain / f"{table}.csv").write_parquet(str(folder / f"{table}.parquet"))
    assert_reads_as(clean, folder.parent)


@given(st.permutations(range(1, 41)), st.permutations(range(6)), st.sampled_from(",;\t|"))
def test_no_order_of_rows_and_columns_matters(clean, tmp_path_factory, rows, columns, separator):
    nodes = [[NODES[row][at] for at in columns] for row in [0, *rows]]
    folder = tmp_path_factory.mktemp("shuffled")
    write_client(folder / "b", CLEAN | {"nodes": text(nodes, delimiter=separator)})
    assert_reads_as(clean, folder)


@pytest.mark.parametrize("separator", [";", "\t"])
def test_many_commas_in_a_cell_are_not_taken_for_separators(separator, clean, tmp_path):
    nodes = with_column(NODES, "tags", lambda row: "a,b,c,d,e,f,g,h,i,j,k")
    write_client(tmp_path / "b", CLEAN | {"nodes": text(nodes, delimiter=separator)})
    assert_reads_as(clean, tmp_path)
