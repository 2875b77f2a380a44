"""What a month does to a member's export, and to the erasures that must outlast it."""

import shutil

import pytest

from fedunlearn import api
from fedunlearn.errors import InputError
from tests.banks import QUICK, bank, banks, trained, write_client
from tests.erasing import request_file, sha256


def with_ids(tables, spell):
    def respelt(cell):
        return spell(int(cell[2:])) if cell.startswith("a-") else cell

    return {name: [list(map(respelt, row)) for row in rows] for name, rows in tables.items()}


def erased(folder, spell, kind):
    tables = with_ids(bank("a"), spell)
    store = trained(folder, banks("bc") | {"a": tables})
    item = {"nodes": spell(7), "edges": tables["edges"][8], "features": (spell(7), "amount")}[kind]
    store.forget(at="a", **request_file(folder, kind, [item]))
    return store


@pytest.mark.parametrize("kind", ["nodes", "edges", "features"])
@pytest.mark.parametrize(
    ("before", "after"),
    [("{:08}", "{}"), ("{}", "{:05}"), ("{}", "{}.0"), ("AB{}", "ab{}")],
)
def test_respelt_ids_bring_nothing_back(before, after, kind, tmp_path):
    store = erased(tmp_path, before.format, kind)
    model = sha256(store)
    write_client(tmp_path / "banks/a", with_ids(bank("a"), after.format))
    line = "line 9, " if kind == "nodes" else "line "
    with pytest.raises(InputError, match=f"a/nodes.csv, {line}.*could come back"):
        store.update()
    assert sha256(store) == model


def test_filing_a_request_does_not_make_a_respelt_id_known(tmp_path):
    store = erased(tmp_path, "{:08}".format, "nodes")
    write_client(tmp_path / "banks/a", with_ids(bank("a"), str))
    store.forget(at="a", queue=True, **request_file(tmp_path, "nodes", ["3"]))
    with pytest.raises(InputError, match="could come back"):
        store.resume()


def test_respelt_ids_pass_without_the_erased_row_and_until_it_is_back(tmp_path):
    store, tables = erased(tmp_path, "{:08}".format, "nodes"), with_ids(bank("a"), str)
    kept = {name: [row for row in rows if "7" not in row[:2]] for name, rows in tables.items()}
    write_client(tmp_path / "banks/a", kept)
    store.update()
    assert sha256(store) == sha256(trained(tmp_path / "fresh", banks("bc") | {"a": kept}))
    write_client(tmp_path / "banks/a", tables)
    with pytest.raises(InputError, match="could come back"):
        store.update()


@pytest.mark.parametrize("updated", [False, True])
def test_an_id_that_was_respelt_before_its_request_is_erased_for_good(updated, tmp_path):
    padded = with_ids(bank("a"), "{:04}".format)
    store = trained(tmp_path, banks("bc") | {"a": padded})
    write_client(tmp_path / "banks/a", with_ids(bank("a"), str))
    if updated:
        store.update()
    with pytest.raises(InputError, match="write it as its tables do"):
        store.forget(at="a", **request_file(tmp_path, "nodes", ["0007"]))
    store.forget(at="a", **request_file(tmp_path, "nodes", ["7"]))
    write_client(tmp_path / "banks/a", padded)
    with pytest.raises(InputError, match=r"line 9, .*could come back"):
        store.update()


def test_two_ids_that_were_both_held_stay_two(tmp_path):
    store = erased(tmp_path, lambda number: {7: "007", 39: "7"}.get(number, str(number)), "nodes")
    assert store.update().requests[0].state == "done"


def test_another_members_export_is_refused_where_something_is_erased(tmp_path):
    store = erased(tmp_path, str, "nodes")
    write_client(tmp_path / "banks/a", bank("z"))
    with pytest.raises(InputError, match="never held any of these ids"):
        store.update()


def test_the_plan_tells_of_an_export_that_is_the_same_or_cut_short(tmp_path):
    store = trained(tmp_path, banks("ab", 200))
    assert "No member's tables have changed" in str(store.plan_update())
    write_client(tmp_path / "banks/a", bank("a", 40))
    write_client(tmp_path / "banks/b", bank("b", 190))
    (note,) = store.plan_update().notes
    assert note.startswith("a is down from")


def test_a_second_train_tells_of_the_requests_that_it_does_not_know(tmp_path, capsys):
    store = trained(tmp_path, banks())
    with pytest.raises(InputError, match="For new exports use `update`"):
        api.train(tmp_path / "banks", store.path)
    api.train(tmp_path / "banks", tmp_path / "second", settings=QUICK)
    assert "has forgotten" not in capsys.readouterr().err
    store.forget("c")
    shutil.rmtree(tmp_path / "second")
    api.train(tmp_path / "banks", tmp_path / "second", settings=QUICK)
    assert f"{store.path} has forgotten data of these tables" in capsys.readouterr().err
