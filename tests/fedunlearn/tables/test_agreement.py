import numpy as np
import pytest

from fedunlearn.graphs.graph import UNLABELLED, Part
from fedunlearn.tables.columns import Columns
from fedunlearn.tables.survey import survey_tables
from tests.banks import (
    bank,
    banks,
    graph_of,
    text,
    understand,
    with_cell,
    with_column,
    write_federation,
)


def agreed(folder, clients, **columns):
    agreement, tables = understand(write_federation(folder, clients), **columns)
    assert agreement.findings.problems == []
    return agreement, {name: graph_of(own, agreement.schema) for name, own in tables.items()}


def changed(name, cells, names="ab"):
    """`cells(client, row)` fills a column at every client."""
    clients = banks(names)
    for client, tables in clients.items():
        tables["nodes"] = with_column(tables["nodes"], name, [cells(client, n) for n in range(40)])
    return clients


def test_scaling_is_about_that_of_the_pooled_column(tmp_path):
    def cells(client, row):
        return 1.7e9 + row % 7 * 0.25 + 10 * (client == "b")

    agreement, _ = agreed(tmp_path, changed("amount", cells))
    pooled = np.array([cells(client, row) for client in "ab" for row in range(40)])
    amount = agreement.schema.numbers[0]
    assert amount.centre == pytest.approx(pooled.mean(), abs=pooled.std() / 4)
    assert amount.scale == pytest.approx(pooled.std(), rel=0.2)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(lambda c, n: n % 2, [0, 1, 0]), (lambda c, n: 50 * (n % 10 == 1), [0, 1, 0])],
)
def test_flags_and_columns_of_mostly_zeros_keep_their_zeros(cells, expected, tmp_path):
    _, graphs = agreed(tmp_path, changed("amount", cells))
    assert list(graphs["a"].features.toarray()[:3, 0]) == pytest.approx(expected, rel=0.3)


@pytest.mark.parametrize("mark", ["", "NaN", "NA", "n/a", "NULL", "-", "None"])
def test_a_missing_number_is_the_mean_and_is_marked(mark, tmp_path):
    _, graphs = agreed(tmp_path, changed("amount", lambda c, n: mark if n < 2 else 10 + n % 2 * 4))
    assert graphs["a"].features.toarray()[1:4, :2].tolist() == [[0, 1], [-1, 0], [1, 0]]


def test_a_mark_before_three_digits_is_read_as_the_other_columns_show(tmp_path):
    rows = [[cell.replace(".", ",") for cell in row] for row in bank("a")["nodes"]]
    rows = with_column(rows, "amount", lambda n: ["1.000", "3.000"][n % 2])
    agreement, _ = agreed(tmp_path, {"a": bank("a") | {"nodes": text(rows, delimiter=";")}})
    assert agreement.schema.numbers[0].centre == pytest.approx(2000, abs=250)


def test_ids_are_text(tmp_path):
    nodes = with_cell(with_cell(bank("a")["nodes"], 0, "id", "7"), 1, "id", "007")
    _, graphs = agreed(tmp_path, {"a": {"nodes": nodes, "edges": [["7", "007"]]}})
    assert (graphs["a"].size, graphs["a"].adjacency.nnz) == (40, 2)


def test_labels_and_categories_of_all_clients_are_joined_and_spellings_merged(tmp_path):
    spelt = {"a": ["1.0", "2", "NA", ""], "b": ["1", "3", "1", "1.0"]}
    agreement, graphs = agreed(tmp_path, changed("label", lambda c, n: spelt[c][n % 4]))
    assert agreement.schema.classes == ("1", "2", "3")
    assert list(graphs["a"].labels[:4]) == [0, 1, UNLABELLED, UNLABELLED]
    assert list(graphs["b"].labels[:4]) == [0, 2, 0, 0]
    assert list(graphs["a"].parts[2:4]) == [Part.UNUSED] * 2


def test_yes_at_one_client_and_true_at_another_is_refused(tmp_path):
    spelt = {"a": ["yes", "no"], "b": ["TRUE", "FALSE"]}
    write_federation(tmp_path, changed("label", lambda c, n: spelt[c][n % 2]))
    assert "another spelling" in understand(tmp_path)[0].findings.problems[0]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(["True", "False"], ["t", "f"]), (["1", "0", "maybe"], ["WAHR"]), (["1", "2"], ["1.000"])],
)
def test_labels_that_two_tools_write_differently_never_become_two(ours, theirs, tmp_path):
    clients = {
        name: bank(name) | {"nodes": with_column(bank(name)["nodes"], "label", (own * 40)[:40])}
        for name, own in (("a", ours), ("b", theirs))
    }
    (problem,) = understand(write_federation(tmp_path, clients))[0].findings.problems
    assert "another spelling" in problem


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["1", "1.000000000000000000e+00", "2", "-", "(null)"], 2),
        (["+", "-", "N.A.", "+", "."], 2),
        (["None", "Mild", "f", "m", "n"], 5),
    ],
)
def test_what_is_a_class_and_what_is_no_label(labels, classes, tmp_path):
    agreement, _ = agreed(tmp_path, changed("label", lambda c, n: labels[n % 5]))
    assert len(agreement.schema.classes) == classes


def test_an_ignored_column_does_not_decide_the_decimal_mark(tmp_path):
    nodes = with_column([row[:3] for row in bank("a")["nodes"]], "rate", lambda n: f"4.50{n % 2}")
    nodes = with_column(nodes, "products", lambda n: ["1,2", "3"][n % 2])
    write_federation(tmp_path, {"a": bank("a") | {"nodes": nodes}})
    (rate,) = understand(tmp_path, ignore="products")[0].schema.numbers
    assert rate.centre == pytest.approx(4.5005, abs=1e-4)
    assert "its mark could" in understand(tmp_path)[0].findings.problems[0]


def test_sparse_features_that_may_be_one_are_pointed_out(tmp_path):
    features = [["id", "feature"], ["a-000", "cafe"], ["a-001", "cafe"], ["a-002", "café."]]
    agreement, _ = agreed(tmp_path, {"a": bank("a") | {"features": features}})
    assert any("lines 2 and 4 are different" in note for note in agreement.findings.notes)


def test_codes_become_categories_when_the_user_says_so(tmp_path):
    clients = changed("amount", lambda c, n: ["1", "2", "3+"][n % 3])
    agreement, _ = agreed(tmp_path, clients, category=["Amount"])
    assert agreement.schema.categories[0].categories == ("1", "2", "3+")


def test_what_too_few_nodes_stand_behind_is_not_sent(tmp_path):
    nodes = with_cell(bank("a")["nodes"], 0, "region", "Rare Island")
    nodes = with_column(nodes, "amount", lambda n: 98765 if n < 2 else "")
    features = [["id", "feature"], ["a-000", "rare word"], ["a-000", "usual"], ["a-001", "usual"]]
    write_federation(tmp_path, {"a": bank("a") | {"nodes": nodes, "features": features}})
    sent = survey_tables(understand(tmp_path)[1]["a"], 0).model_dump_json().lower()
    assert "usual" in sent
    assert not [secret for secret in ("rare", "98765", "a-0") if secret in sent]


def test_a_shared_node_has_one_part_at_all_clients(tmp_path):
    whole = bank("a", 400)
    half = {"nodes": whole["nodes"][::2], "edges": whole["edges"]}
    _, graphs = agreed(tmp_path, {"a": whole, "b": half})
    assert list(graphs["b"].parts) == list(graphs["a"].parts[1::2])
    assert np.bincount(graphs["a"].parts)[1:] / 400 == pytest.approx([0.6, 0.2, 0.2], abs=0.06)


def test_a_split_column_is_followed(tmp_path):
    _, graphs = agreed(
        tmp_path, changed("split", lambda c, n: ["Train", "valid", "test", ""][n % 4])
    )
    assert list(graphs["a"].parts) == [Part.TRAIN, Part.VAL, Part.TEST, Part.UNUSED] * 10


def test_without_validation_nodes_some_training_nodes_serve(tmp_path):
    clients = changed("split", lambda c, n: "test" if n < 10 else "train")
    agreement, graphs = agreed(tmp_path, clients)
    assert list(graphs["a"].nodes(Part.TEST)) == list(range(10))
    assert 0 < len(graphs["a"].nodes(Part.VAL)) == agreement.parts["a"]["val"] < 15


def test_later_options_replace_a_columns_earlier_role():
    stored = Columns(id="account", ignore=("Zip code", "notes"))
    expected = Columns(id="account", ignore=("notes",), category=("zip_code",))
    assert stored.updated(Columns(category=("zip_code",))).model_dump() == expected.model_dump()
