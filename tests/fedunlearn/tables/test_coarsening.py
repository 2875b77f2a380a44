"""A server that has a client's surveys from before and after an erasure tries to get the row."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedunlearn.tables import survey
from fedunlearn.tables.coarsening import Summary, coarse_count, summarise
from tests.banks import bank, column, graph_of, understand, with_cell, with_column, write_federation

SIZE = 200


def surveyed(folder, nodes, features=None):
    tables = {"nodes": nodes, "edges": [["source", "target"]], "features": features}
    return survey.survey_tables(understand(write_federation(folder, {"a": tables}))[1]["a"], 0)


def guess(before, after, name):
    """The counts of nodes are exact."""
    old, new = (own.columns[name].summary.mean for own in (before, after))
    return before.nodes * old - after.nodes * new


def errors_of_the_attack(folder):
    """Relative to guessing the mean, for each of 25 customers."""
    nodes = bank("a", SIZE)["nodes"]
    before, amounts = surveyed(folder, nodes), np.array(column(nodes, "amount"), float)
    guesses = [
        guess(before, surveyed(folder, nodes[:at] + nodes[at + 1 :]), "amount")
        for at in range(1, 26)
    ]
    return np.abs(guesses - amounts[:25]) / amounts.std()


def test_differences_of_exact_means_would_give_the_row_back(tmp_path, monkeypatch):
    def exact(numbers):
        return Summary(count=len(numbers), flag=False, filled=1, mean=numbers.mean(), deviation=1)

    monkeypatch.setattr(survey, "summarise", exact)
    assert errors_of_the_attack(tmp_path).max() < 1e-9


def test_differences_of_those_that_are_sent_do_not(tmp_path):
    # A guess of the mean alone comes this close to one in nine of these amounts.
    assert (errors_of_the_attack(tmp_path) < 0.2).mean() < 0.2


def test_most_erasures_change_nothing_that_is_said_of_columns_and_classes(tmp_path):
    nodes = with_column(bank("a", SIZE)["nodes"], "flag", lambda n: int(n % 5 == 0))
    words = [
        [node, f"w{n * k % 17}", k] for n, node in enumerate(column(nodes, "id")) for k in (1, 3)
    ]
    features = [["id", "feature", "value"], *{tuple(row[:2]): row for row in words}.values()]

    def said(rows):
        return surveyed(tmp_path, rows, features).model_dump(
            include={"columns", "classes", "sparse"}
        )

    before = said(nodes)
    assert sum(said(nodes[:at] + nodes[at + 1 :]) != before for at in range(1, 31)) <= 3


def test_an_outlier_does_not_show_and_cannot_swamp_the_others(tmp_path):
    nodes = bank("a", SIZE)["nodes"]
    rich, richer = (with_cell(nodes, 0, "amount", amount) for amount in ("7654321.5", "9.9e12"))
    assert surveyed(tmp_path, rich) == surveyed(tmp_path, richer)
    agreement, tables = understand(tmp_path)
    amounts = graph_of(tables["a"], agreement.schema).features.toarray()[:, 0]
    assert (amounts[0], amounts[1:].std()) == (30, pytest.approx(1, abs=0.25))


@given(st.integers(0, 2**32), st.floats(-1e9, 1e9), st.floats(1e-3, 1e6))
def test_a_summary_is_still_good_enough_to_scale_by(seed, mean, deviation):
    numbers = np.random.default_rng(seed).normal(mean, deviation, 300)
    found = summarise(numbers)
    assert found.mean == pytest.approx(numbers.mean(), abs=0.3 * numbers.std())
    assert found.deviation == pytest.approx(numbers.std(), rel=0.25)


def test_counts_are_rounded_up():
    assert list(map(coarse_count, [0, 1, 16, 17, 300, 1025])) == [0, 16, 16, 32, 320, 1280]
