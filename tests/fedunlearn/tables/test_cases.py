"""Federations made elsewhere, each with the result that its table of cases states."""

import re

import pytest

from fedunlearn import api
from fedunlearn.cli.main import main
from tests.real_data import SHARED

CASES = SHARED / "cases"
ROWS = r"\| `(.*?)` \|.*\| (.*) \|"
STATED = re.findall(ROWS, (CASES / "README.md").read_text()) if CASES.exists() else []


def train(case, store):
    return main(["train", str(CASES / case), "--store", str(store), "--set", "rounds=3"])


@pytest.mark.skipif(not CASES.exists(), reason="the cases are not here")
def test_every_case_has_a_stated_result():
    assert {case for case, _ in STATED} == {path.name for path in CASES.iterdir() if path.is_dir()}


@pytest.mark.parametrize(("case", "result"), STATED)
def test_a_case_gives_its_stated_result(case, result, tmp_path, capsys):
    status, named = train(case, tmp_path / "store"), re.findall("`(.*)`", result)
    if "refusal" in result:
        assert (status, list(tmp_path.iterdir())) == (2, [])
        assert named[0] in capsys.readouterr().err
    elif named:
        train(named[0], tmp_path / "reference")
        assert len({api.Store(path).status().model.sha256 for path in tmp_path.iterdir()}) == 1
    else:
        assert status == 0
        assert sum(client.nodes for client in api.check(CASES / case).clients.values()) == 120
