import tomllib

import pytest

import fedunlearn
from fedunlearn.catalog import METHODS
from fedunlearn.errors import InputError
from fedunlearn.randomness import Dice
from fedunlearn.rebuild.options import RebuildOptions
from fedunlearn.regen.options import RegenDpOptions, RegenOptions
from fedunlearn.settings import ExperimentSettings, StoreSettings
from fedunlearn.tasks import CLIENT_APP, LIFE_CYCLE_KEYS, SERVER_APP, Task
from tests.real_data import ROOT

APP = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["flwr"]["app"]
RIVALS = ("pga", "sga-random", "ewc-sga", "noisy-gd", "ulkd", "federaser", "fedosd", "not")
parse = ExperimentSettings.parse


@pytest.mark.parametrize("protocol", ["clean", "paper"])
@pytest.mark.parametrize("asked", ["client", "nodes", "spread"])
def test_flwr_run_has_the_command_lines_settings(protocol, asked):
    settings = Task.read(APP["config"]).settings
    assert set(settings) == set(ExperimentSettings.names())
    assert set(APP["config"]) >= {*StoreSettings.names(), *LIFE_CYCLE_KEYS}
    given = {"protocol": protocol, "request": asked}
    assert parse(settings | given) == parse(given)
    assert APP["components"] == {"serverapp": SERVER_APP, "clientapp": CLIENT_APP}


def test_the_code_knows_its_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert fedunlearn.__version__ == project["version"]


@pytest.mark.parametrize("asked", ["client", "nodes"])
def test_the_default_methods_fit_the_backbone(asked):
    usual = parse({"request": asked, "backbone": "sgc"}).methods
    fitting = parse({"request": asked, "backbone": "sage", "methods": "auto"}).methods
    assert set(usual) ^ set(fitting) == {"rebuild"}
    assert parse({"backbone": "sage", "methods": "rebuild"}).methods == ("rebuild",)


def test_a_protocol_sets_defaults_that_the_user_can_override():
    settings = parse({"protocol": "paper", "rounds": "7"})
    assert (settings.rounds, settings.hidden, settings.partition) == (7, 32, "random")


def test_one_option_may_be_a_key_of_its_own():
    given = {"options": '{"Regen": {"tokens": 20}}', "options.regen.hops": "2"}
    options = StoreSettings().updated(given).options_of("regen", RegenOptions)
    assert (options.tokens, options.hops) == (20, 2)


def test_written_settings_can_be_read_back():
    settings = parse({"seeds": "3,4", "options": '{"regen": {"tokens": 20}}', "overlap": "0.3"})
    assert parse(settings.as_json()) == settings


def test_case_spaces_and_repeats_do_not_matter():
    typed = parse({"dataset": "CiteSeer", "methods": "Regen, none,regen,", "seeds": " 2, 1,2"})
    assert (typed.dataset, typed.methods, typed.seeds) == ("citeseer", ("regen", "none"), (2, 1))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"local_steps": 2}, "unknown setting 'local_steps'. Did you mean 'local-steps'"),
        ({"dataset": "corra"}, "Did you mean 'cora'"),
        ({"methods": "none,regn"}, "Did you mean 'regen'"),
        ({"options": '{"regn": {}}'}, "Did you mean 'regen'"),
        ({"options": "{tokens: 3}"}, "'options' is not JSON"),
        ({"leavers": 10}, "at most 9"),
        ({"overlap": "1.5"}, "'overlap' is '1.5', but it must be at most 1"),
        ({"overlap": "nan"}, "finite"),
        ({"rounds": "many"}, "valid integer"),
        ({"seeds": "-1"}, "at least 0"),
        ({"seeds": "0-4"}, "as in 0,1,2"),
        ({"options": '{"tokens": 2}'}, "method's name first"),
        ({"seeds": ""}, "'seeds'"),
        ({"device": "gpu"}, "Choose from: auto, cpu, cuda"),
    ],
)
def test_a_wrong_setting_is_refused_with_the_remedy(values, message):
    with pytest.raises(InputError, match=message):
        parse(values)


@pytest.mark.parametrize(
    ("group", "page"),
    [
        (ExperimentSettings, "experiments"),
        (StoreSettings, "life-cycle"),
        (RebuildOptions, "rebuild"),
        (RegenOptions, "regen"),
        (RegenDpOptions, "regen"),
        *((METHODS.load(name).options, "rivals") for name in RIVALS),
        *((METHODS.load(name).options, "sanity") for name in ("scrub", "megu")),
    ],
)
def test_every_key_is_documented(group, page):
    docs = (ROOT / f"docs/{page}.md").read_text()
    assert [name for name in group.names() if f"`{name}`" not in docs] == []


def test_random_numbers_follow_from_seed_client_round_and_purpose():
    keys = [
        (0, "a", 1, "x"),
        (1, "a", 1, "x"),
        (0, "b", 1, "x"),
        (0, "a", 2, "x"),
        (0, "a", 1, "y"),
    ]
    assert len({Dice(*key[:3])(key[3]).random() for key in keys + keys}) == len(keys)
