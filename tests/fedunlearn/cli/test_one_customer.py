"""An operator erases one customer, and hands in the evidence."""

import json
import os
import pty
import select

import pytest

from fedunlearn.cli.main import main
from fedunlearn.store.ledger import Replayed
from fedunlearn.store.writer import writing
from tests.banks import bank, banks, files_in, trained, with_cell
from tests.erasing import request_file, sha256


@pytest.fixture
def store(tmp_path):
    shared = bank("b") | {"nodes": with_cell(bank("b")["nodes"], 0, "id", "a-007")}
    return trained(tmp_path, banks("ac") | {"b": shared})


def forget(store, *words):
    return main(["forget", str(store.path), "--at", "a", *words])


def test_ids_on_the_command_line_are_as_those_in_a_file(store, tmp_path):
    assert forget(store, "--id", "a-003", "--id", "a-004", "--yes", "--method=retrain") == 0
    first = sha256(store)
    store.forget(at="a", method="retrain", **request_file(tmp_path, "nodes", ["a-003", "a-004"]))
    one, two = store.status().requests
    assert (one.erasures[0].count, one.erasures, sha256(store)) == (2, two.erasures, first)


@pytest.mark.parametrize("wrong", ["A-004", "a-004,a-005", "a-004;x"])
def test_a_mistyped_id_is_named_by_its_place(wrong, store, capsys):
    assert forget(store, "--id", "a-003", "--id", wrong, "--yes") == 2
    assert capsys.readouterr().err.startswith("error: --id number 2: a has never held this id")
    assert store.status().requests == []


def test_the_same_erasure_again_changes_nothing(store, capsys):
    assert forget(store, "--id", "a-003", "--yes", "--reference=DSR-1") == 0
    assert "Forgotten: 1 node at a. That was exact." in capsys.readouterr().err
    files = files_in(store.path)
    assert forget(store, "--id", "a-003", "--yes", "--reference=DSR-1") == 0
    assert "erased already" in capsys.readouterr().err
    assert files_in(store.path) == files


def test_the_plan_names_only_a_member_that_has_the_same_id(store, tmp_path):
    def notes(node):
        return store.plan(at="a", **request_file(tmp_path, "nodes", [node])).notes

    assert notes("a-003") == []
    (note,) = notes("a-007")
    assert note.startswith("b has also held 1 of these ids")
    store.forget(at="b", **request_file(tmp_path, "nodes", ["a-007"]))
    assert notes("a-007") == []


def test_the_question_reaches_the_terminal_when_the_output_goes_to_a_log(store, monkeypatch):
    screen, terminal = pty.openpty()
    os.write(screen, b"n\n")
    with os.fdopen(terminal) as keyboard:
        monkeypatch.setattr("sys.stdin", keyboard)
        assert forget(store, "--id", "a-003") == 1
        shown = b""
        while select.select([screen], [], [], 0.2)[0]:
            shown += os.read(screen, 10_000)
    os.close(screen)
    assert b"Forget 1 node at a" in shown
    assert shown.endswith(b"Go on? [y/N] ")


def test_one_requests_report_shows_no_other_and_counts_a_later_replay(store, tmp_path, capsys):
    for node, case in (("a-003", "DSR-1"), ("a-004", "DSR-2")):
        forget(store, "--id", node, "--yes", "--reference", case)
    command = ["report", str(store.path), "--out", str(tmp_path), "--request"]
    assert main([*command, "3"]) == 2
    assert main([*command, "1"]) == 0
    assert "run `verify` first" in capsys.readouterr().err

    assert store.verify().passed
    assert main([*command, "1"]) == 0
    assert "verify" not in capsys.readouterr().err
    page, report = (tmp_path / "report.html").read_text(), (tmp_path / "report.json").read_text()
    assert "DSR-1" in page
    assert "DSR-2" not in page + report
    assert "A later model was." in page
    (request,) = json.loads(report)["requests"]
    assert (request["replayed"], bool(request["later_replayed"])) == (None, True)

    with writing(store.path) as writer:
        writer.commit(writer.manifest.adding(Replayed(requests=[2], same=False)))
    assert main([*command, "1"]) == 0
    assert "do not rely on this page" in (tmp_path / "report.html").read_text()


def test_another_members_damaged_book_does_not_keep_a_request_from_being_recorded(store):
    (store.path / "clients/c/erasures/held.npy").write_text("damaged")
    assert forget(store, "--id", "a-003", "--queue", "--yes") == 0
    assert store.status().requests[0].state == "pending"
