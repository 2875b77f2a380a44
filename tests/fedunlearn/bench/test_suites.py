import re

import pytest

from fedunlearn.bench.suite import BUILT_IN, read_suite
from fedunlearn.errors import InputError
from fedunlearn.settings import ExperimentSettings
from server_app.contest import load_methods

SUITE = """
[settings]
seeds = [3, 4]
methods = "regen"
overlap = [0, 0.5]
options.regen.hops = 2

[grids.tokens]
options.regen.tokens = [10, 20]

[grids.fixed]
overlap = 0.1
"""


def read(folder, text, encoding="utf-8", only=(), **given):
    (path := folder / "mine.toml").write_bytes(text.encode(encoding))
    return read_suite(str(path), given, only)


def varied(suite):
    return {name: [[*p.varied.values()] for p in grid.points] for name, grid in suite.grids.items()}


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_point_of_a_built_in_suite_can_run_and_has_the_controls(name):
    for grid in read_suite(name, {}).grids.values():
        for point in grid.points:
            load_methods(settings := ExperimentSettings.parse(point.settings))
            assert set(point.published) <= set(settings.methods)
            if name == "tuning":
                assert (settings.score_on, min(settings.seeds) >= 100) == ("val", True)
            elif settings.request != "client":
                assert {"none", "retrain"} <= set(settings.methods)
            else:
                assert {"recovery", "retrain-early", "rebuild"} <= set(settings.methods)
                assert (settings.seeds, settings.audit) == ((0, 1, 2, 3, 4), True)


def test_the_papers_figures_stand_only_beside_its_own_protocol():
    for protocol, expected in (("paper", (0.7243, 0.1703)), ("clean", None)):
        suite = read_suite("main", {"dataset": "Photo", "protocol": protocol})
        assert [p.published.get("regen") for p in suite.grids["results"].points] == [expected]


def test_lists_are_axes_and_a_grid_overrides_the_shared_settings(tmp_path):
    suite = read(tmp_path, SUITE)
    assert varied(suite) == {"tokens": [[0, 10], [0, 20], [0.5, 10], [0.5, 20]], "fixed": [[]]}
    last = ExperimentSettings.parse(suite.grids["tokens"].points[-1].settings)
    assert (last.seeds, last.overlap, last.options) == (
        (3, 4),
        0.5,
        {"regen": {"hops": 2, "tokens": 20}},
    )
    assert suite.out == "results/mine"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"overlap": "0.3"}, [[0.3, 10], [0.3, 20]]),
        ({"options.regen.tokens": "7"}, [[0, 7], [0.5, 7]]),
        ({"options": '{"Regen": {"tokens": 7}}'}, [[0, 7], [0.5, 7]]),
        (
            {"overlap": "0.1,0.3", "options.regen.tokens": "[4]", "methods": "[none,regen]"},
            [[0.1, 4], [0.3, 4]],
        ),
        ({"overlap": "[0.3]", "options.regen.tokens": "[1, 1, 2]"}, [[0.3, 1], [0.3, 2]]),
    ],
)
def test_the_command_line_pins_or_replaces_an_axis(given, expected, tmp_path):
    assert varied(read(tmp_path, SUITE, only=["tokens"], **given)) == {"tokens": expected}


def test_a_file_as_windows_saves_it_is_the_same_suite(tmp_path):
    assert read(tmp_path, SUITE.replace("\n", "\r\n"), "utf-8-sig") == read(tmp_path, SUITE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a table [settings]"),
        ("[settings]\nrounds = ", "line 2|end of document"),
        ("[setings]\nrounds = 1\n[grids.a]", "Did you mean 'settings'"),
        ("[settings]\nround = [1, 2]", "Did you mean 'rounds'"),
        ("[settings]\nleavers = [1, 10]", "at most 9"),
        ("[settings]\nleavers = []", "'leavers' is an empty list"),
        ("[settings]\noptions.tokens = [1, 2]", "method's name first"),
        ("[settings]\ndataset = ['a/g.npz', 'b/g.npz']", "two data sets are called 'g'"),
        ("[grids.'../up']\nrounds = 1", "names a plot"),
        ("[grids.a]\nout = 'here'", "no 'out'"),
        ("[settings]\nhidden = true", "'hidden' cannot be true"),
        ("[grids.a]\n[[published]]\nat.datset = 'x'\nfigures = {}", "Did you mean 'dataset'"),
        ("[grids.a]\n[[published]]\nat = {}\nfigures.regn = [1, 0]", "Did you mean 'regen'"),
        ("[grids.a]\n[[published]]\ngrid = 'b'\nat = {}\nfigures = {}", "unknown grid 'b'"),
        (f"[settings]\nrounds = {[*range(999)]}\nhidden = {[*range(1, 999)]}", "rows at most"),
    ],
)
def test_a_wrong_suite_is_refused_with_its_name_and_the_cause(text, message, tmp_path):
    pattern = re.escape(message).replace(r"\|", "|")
    with pytest.raises(InputError, match=f"mine.toml: .*({pattern})"):
        read(tmp_path, text)


@pytest.mark.parametrize(("name", "message"), [("mian", "mean 'main'"), ("x.toml", "no file")])
def test_an_unknown_suite_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        read_suite(name, {})
