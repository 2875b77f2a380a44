"""Exports as a bank's systems write them."""

import pytest

from fedunlearn import api
from fedunlearn.errors import InputError
from fedunlearn.tables.findings import refusal
from fedunlearn.tables.reading import UnreadableError, read_cells
from tests.banks import bank, banks, text, trained, understand, with_column, write_federation
from tests.erasing import sha256


@pytest.mark.parametrize("ends", [["From", "To"], ["Payer", "Payee"]])
def test_an_edges_ends_may_have_their_usual_names(ends, tmp_path):
    def as_transfers(edges):
        rows = [["Date", *ends, "Amount"], *(["1.2.2026", *edge, "1,50"] for edge in edges)]
        return text(rows, delimiter=";")

    edges = bank("a")["edges"]
    exported = {"a": bank("a") | {"edges": as_transfers(edges[1:])}}
    stores = trained(tmp_path / "clean", banks()), trained(tmp_path / "real", banks() | exported)
    assert sha256(stores[0]) == sha256(stores[1])
    before = sha256(stores[0])
    for store, content in zip(stores, [text(edges[:3]), as_transfers(edges[1:3])], strict=True):
        (tmp_path / "request.csv").write_text(content)
        store.forget(at="a", edges=tmp_path / "request.csv", method="retrain")
    assert before != sha256(stores[0]) == sha256(stores[1])


@pytest.mark.parametrize(
    ("top", "more", "is_read"),
    [
        ([["From", "2026-01-01", "To", "2026-01-31"], ["Payer", "Payee", "Sum"]], ["a-001"], True),
        ([["From", "Jan 2026", "To", "Dec 2026"], ["Debtor", "Creditor"]], [], True),
        ([["From", "1.1.26", "To"], ["Debtor", "Creditor", "Sum"]], ["a-001"], False),
        ([["Payer", "Payee", "From", "To"]], ["a-001", "a-002"], False),
    ],
)
def test_other_columns_are_never_taken_for_the_ends(top, more, is_read, tmp_path):
    edges = text([*top, *([*edge, *more] for edge in bank("a")["edges"][1:])])
    clients = {"a": bank("a") | {"edges": edges}, "b": bank("a")}
    agreement, tables = understand(write_federation(tmp_path, clients))
    if is_read:
        assert (agreement.findings.problems, tables["a"].edges.tolist()) == (
            [],
            tables["b"].edges.tolist(),
        )
    else:
        assert "Name the two with the ids 'source' and 'target'" in agreement.findings.problems[0]


def test_a_column_that_all_export_is_refused_once_and_a_date_is_not_offered_as_a_feature(tmp_path):
    clients = banks()
    for tables in clients.values():
        tables["nodes"] = with_column(tables["nodes"], "Born on", lambda n: f"{n % 28 + 1}.6.1977")
    report = api.check(write_federation(tmp_path, clients))
    message = str(refusal(report.problems))
    assert message.startswith("a/nodes.csv; b/nodes.csv; c/nodes.csv, column 'Born on': it holds d")
    assert "--keep-column" not in message
    assert str(report).endswith("add: --ignore-column 'Born on'")


@pytest.mark.parametrize("role", ["id", "label"])
def test_a_column_that_is_missing_is_named_as_it_was_typed(role, tmp_path):
    columns = api.Columns(**{role: "Customer No"})
    report = api.check(write_federation(tmp_path, banks("a")), columns=columns)
    assert "no column 'Customer No'" in report.problems[0]


def test_a_table_of_one_column_may_have_empty_lines_and_any_mark_in_its_cells(tmp_path):
    (path := tmp_path / "nodes.csv").write_text("ID\na|1\n\nb;2\n\n")
    assert read_cells(path, ["id"]).column(0).values == ["ID", "a|1", "b;2"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("request.xlsx", "PK", "it is a workbook"),
        ("nodes.csv", f"id,note\n1,{'x' * 2_100_000}\n", "longer than the limit of 2 MB"),
    ],
    ids=["workbook", "long line"],
)
def test_a_file_that_cannot_be_read_gets_its_true_cause(name, content, cause, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(UnreadableError, match=cause):
        read_cells(tmp_path / name, ["id"])


def test_predict_on_a_federation_names_a_clients_folder(tmp_path):
    with pytest.raises(InputError, match=r"is a federation.*banks/a"):
        trained(tmp_path, banks()).predict(tmp_path / "banks")
