import io
import subprocess
import sys

import pytest

from client_app import host
from client_app.app import app
from fedunlearn import api, training_steps
from fedunlearn.console import Console
from fedunlearn.engines.inline import InlineGrid
from fedunlearn.errors import FedunlearnError
from fedunlearn.member import holding
from fedunlearn.settings import ExperimentSettings
from fedunlearn.steps import Parcel, Step
from strategies.federation import Call, Federation
from strategies.seating import FixedSeats
from tests.banks import banks, write_federation


@Step
def leak(client, order):
    raise ValueError("cannot parse 'Jane Doe'")


@Step
def identify(client, order):
    return Parcel(values={"inputs": id(client.inputs), "draw": client.dice("test").random()})


def not_a_step(client, order):
    return Parcel()


@pytest.fixture
def federation(small_npz):
    settings = {"dataset": str(small_npz), "clients": 3, "leavers": 1}
    grid = InlineGrid(app, settings)
    seats = dict.fromkeys(["client-0", "client-1", "client-2"], 100)
    briefing = ExperimentSettings.parse(settings).model_dump_json(by_alias=True)
    return Federation(
        grid, FixedSeats(seats), 5, Console(io.StringIO(), io.StringIO()), briefing=briefing
    )


def test_an_unforeseen_errors_text_stays_at_a_member(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(holding, "survey_tables", leak.run)
    with pytest.raises(FedunlearnError, match=r"a failed .* ValueError") as caught:
        api.check(write_federation(tmp_path, banks("a")))
    assert "Jane" not in str(caught.value)
    assert "Jane" in capsys.readouterr().err


def test_a_simulated_client_sends_its_traceback(federation):
    with pytest.raises(FedunlearnError, match=r"(?s)client-1 failed .* in leak.*Jane"):
        federation.ask(Call(leak, ["client-1"]))


def test_only_a_declared_step_is_run(federation):
    with pytest.raises(FedunlearnError, match="is not a step"):
        federation.ask(Call(Step(not_a_step), ["client-1"]))


def test_a_graph_is_kept_between_rounds_and_random_numbers_are_not(federation):
    first, second = (
        federation.ask(Call(identify, ["client-0"], round=number))["client-0"].values
        for number in (1, 2)
    )
    assert first["inputs"] == second["inputs"]
    assert first["draw"] != second["draw"]


def test_a_fresh_process_answers_as_a_warm_one(federation):
    call = Call(
        training_steps.describe, list(federation.seating.nodes), Parcel(values={"steps": []})
    )
    federation.ask(call)
    federation.seed = 1
    warm = federation.ask(call)
    host._host.cache_clear()
    assert federation.ask(call) == warm


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("client_app.app", {"torch", "scipy", "duckdb"}),
        ("client_app.serving, fedunlearn.rebuild.steps", {"torch_geometric", "opacus", "networkx"}),
    ],
)
def test_a_messages_process_imports_only_what_it_needs(modules, unwanted):
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "flwr" in loaded
    assert loaded & unwanted == set()
