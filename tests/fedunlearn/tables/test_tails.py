import numpy as np
import pytest

from tests.banks import bank, graph_of, trained, understand, with_column, write_client
from tests.graphs import rng

SIZE = 600
Z, DICE = rng(0).normal(size=SIZE), rng(1).random(SIZE)
HEAVY = {
    "amounts": np.exp(6 + 2.5 * Z),
    "tiny amounts": np.exp(-12 + 1.5 * Z),
    "counts": np.floor(np.exp(1 + 1.3 * Z)),
    "debts": -np.exp(3 + 2 * Z),
    "balances": np.sinh(3 * Z),
    "mostly nothing": np.where(Z > 1, np.exp(8 * Z), 0),
}
LIGHT = {"normal": 50 + 9 * Z, "uniform": DICE, "flag": 1.0 * (Z > 2), "steps": 1.0 + (Z > 1.5)}


def encoded(tmp_path, numbers):
    for at, name in enumerate("ab"):
        tables = bank(name, SIZE // 2)
        cells = [f"{x:.5e}" for x in numbers[at * SIZE // 2 :]][: SIZE // 2]
        write_client(
            tmp_path / name, tables | {"nodes": with_column(tables["nodes"], "amount", cells)}
        )
    agreement, tables = understand(tmp_path)
    features = [graph_of(tables[name], agreement.schema).features[:, [0, 1]] for name in "ab"]
    return agreement.read_as["amount"], np.vstack([own.toarray() for own in features]).T


@pytest.mark.parametrize("name", HEAVY)
def test_a_heavy_tail_is_tamed(name, tmp_path):
    read_as, (straight, feature) = encoded(tmp_path, HEAVY[name])
    filled = HEAVY[name] != 0
    assert read_as == "number and its logarithm"
    assert np.corrcoef(straight[abs(straight) < 30], HEAVY[name][abs(straight) < 30])[0, 1] > 0.999
    assert abs(np.corrcoef(feature[filled], Z[filled])[0, 1]) > 0.97
    assert 0.5 < np.sqrt(np.mean(feature[filled] ** 2)) < 1.6


@pytest.mark.parametrize("name", LIGHT)
def test_other_columns_stay_straight(name, tmp_path):
    read_as, (feature, _) = encoded(tmp_path, LIGHT[name])
    assert read_as == "number"
    assert np.corrcoef(feature, LIGHT[name])[0, 1] > 0.999


@pytest.mark.parametrize(
    "spelling",
    [
        *("2021-03-{:02}", "{:02}/03/2021", "{} March 2021", "2021-03-{:02}T09:30:00Z"),
        *("202103{:02}", "20{:02}03", "{0:02}.20{0:02}", "20{:02}-Q1"),
    ],
)
@pytest.mark.parametrize("undated", [0, 120])
def test_a_column_of_dates_is_refused_by_name(spelling, undated, tmp_path):
    tables, dates = bank("a", 200), [spelling.format(1 + at % 12) for at in range(200)]
    dates[:undated] = ["0" if dates[0].replace(".", "").isdigit() else "open"] * undated
    nodes = with_column(tables["nodes"], "Opened", dates)
    write_client(tmp_path / "a", tables | {"nodes": nodes})
    (problem,) = understand(tmp_path)[0].findings.problems
    assert "column 'Opened': it holds dates" in problem


@pytest.mark.parametrize("cell", ["1.{:04}".format, lambda year: f"{1 + year % 10}.2"])
def test_decimals_that_look_like_years_are_numbers(cell, tmp_path):
    tables = bank("a", 200)
    nodes = with_column(tables["nodes"], "rate", lambda at: cell(1910 + at % 150))
    write_client(tmp_path / "a", tables | {"nodes": nodes})
    assert understand(tmp_path)[0].read_as["rate"] == "number"


def test_predict_counts_the_categories_that_it_has_not_seen(tmp_path):
    store, tables = trained(tmp_path, {"a": bank("a")}), bank("b")
    found = []
    for cell in ("atlantis", ""):
        nodes = with_column(tables["nodes"], "region", [cell] * 3 + ["north"] * 37)
        found.append(store.predict(write_client(tmp_path / "new", tables | {"nodes": nodes})))
    assert ["3 cells with a category" in note for note in found[0].notes] == [True]
    np.testing.assert_array_equal(*(own.probabilities for own in found))
