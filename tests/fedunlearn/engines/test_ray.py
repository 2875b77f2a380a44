"""Real runs on Ray. Each takes about half a minute."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import tomli_w

from fedunlearn import offline
from fedunlearn.engines.processes import flower_environment
from fedunlearn.engines.ray import own_superlink, resources
from tests import experiments
from tests.experiments import experiment, hashes, results_in, set_options
from tests.test_docs import blocks

SHORT = experiments.SHORT | {"audit": True}
ROOT = Path(__file__).parents[3]
COMMAND = [Path(sysconfig.get_path("scripts"), "fedunlearn"), "experiment", "--engine", "ray"]


def watch(command, folder, stop_when=lambda processes: False):
    """Run the command. Check that it stays on loopback, and that all it started has ended."""
    with (folder / "out").open("w") as out, (folder / "err").open("w") as err:
        run = psutil.Popen(command, cwd=folder, stdout=out, stderr=err)
    seen, addresses = set(), set()
    while run.poll() is None:
        with suppress(psutil.Error):
            seen.update(children := run.children(recursive=True))
            for own in children:
                ends = [end for c in own.net_connections() for end in (c.laddr, c.raddr) if end]
                addresses.update(end.ip.removeprefix("::ffff:") for end in ends)
            if stop_when(children):
                run.send_signal(signal.SIGTERM)
                run.wait(60)
        with suppress(psutil.TimeoutExpired):
            run.wait(0.2)
    assert len(seen) > 5
    assert [p for p in seen if p.is_running() and p.status() != psutil.STATUS_ZOMBIE] == []
    assert "127.0.0.1" in addresses <= {"127.0.0.1", "::1"}
    return run.wait(), (folder / "out").read_text(), (folder / "err").read_text()


@pytest.fixture(scope="module")
def inline(tmp_path_factory):
    return experiment(tmp_path_factory.mktemp("inline"), SHORT)


def test_the_ray_engine_gives_the_inline_engines_results(inline, tmp_path):
    status, out, err = watch([*COMMAND, "--supernodes", "5", *set_options(SHORT)], tmp_path)
    assert status == 0, err
    assert "| regen-dp " in out
    assert "seed 0, regen: done" in err
    assert "\r" not in err
    on_ray = results_in(tmp_path / "results")
    assert hashes(on_ray) == hashes(inline)
    for figure in ("accuracy", "asr", "rounds", "bytes", "audit"):
        assert [row[figure] for row in on_ray["rows"]] == [row[figure] for row in inline["rows"]]


def test_flwr_run_in_the_checkout_gives_them_too(inline, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text(tomli_w.dumps(SHORT | {"out": str(tmp_path)}))
    with own_superlink() as connection:
        (flower := tmp_path / "flower").mkdir()
        links = {"own": {"address": connection.address, "insecure": True}}
        (flower / "config.toml").write_text(tomli_w.dumps({"superlink": links}))
        command = ["flwr", "run", ".", "own", "--stream", "--run-config", config]
        command += ["--federation-config", "client-resources-num-cpus=1"]
        run = subprocess.run(
            command, cwd=ROOT, env=flower_environment(flower), capture_output=True, text=True
        )
    assert "| regen-dp " in run.stdout, run.stdout + run.stderr
    assert hashes(results_in(tmp_path)) == hashes(inline)


@pytest.mark.long
def test_the_docs_cluster_of_two_nodes_gives_them_too(inline, tmp_path):
    page = (ROOT / "docs/speed.md").read_text()
    (script,) = blocks(page[page.index("## Ray") : page.index("## GPU")], "sh")
    settings = tomli_w.dumps({"settings": SHORT | {"out": "results"}})
    (tmp_path / "short.toml").write_text(settings)
    script = script.replace("experiment --", "bench short.toml --").replace("--seeds 0", "")
    nodes_with_actors = set()

    def note_actors(processes):
        actors = [own for own in processes if "ClientAppActor" in " ".join(own.cmdline())]
        nodes_with_actors.update(actor.ppid() for actor in actors)

    command = ["env", f"PATH={flower_environment(tmp_path)['PATH']}", "bash", "-ec", script]
    status, _, err = watch(command, tmp_path, note_actors)
    assert (status, len(nodes_with_actors)) == (0, 2), err
    assert hashes(results_in(tmp_path / "results")) == hashes(inline)


def test_a_failed_run_exits_non_zero_with_one_message(tmp_path):
    status, out, err = watch([*COMMAND, *set_options(SHORT | {"learning-rate": 1e30})], tmp_path)
    assert (status, out) == (1, "")
    assert "error: training, seed 0: client-" in err
    assert "Traceback" not in err


def test_a_terminated_run_takes_ray_with_it(tmp_path):
    def actors_run(processes):
        return any("ClientAppActor" in " ".join(process.cmdline()) for process in processes)

    status, _, err = watch([*COMMAND, "--set", "rounds=10000"], tmp_path, actors_run)
    assert (status, err.splitlines()[-1]) == (1, "interrupted")


@pytest.mark.parametrize(
    ("nodes", "gpus", "share"), [(4, 0, 0), (4, 1, 0.25), (5, 2, 0.333), (2, 8, 1)]
)
def test_every_node_gets_a_share_of_a_gpu(nodes, gpus, share):
    assert resources(nodes, gpus).client_resources_num_gpus == pytest.approx(share)


def test_a_bare_flwr_run_gives_ray_a_home_that_keeps_it_offline(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["/bin/flwr-simulation"])
    monkeypatch.setattr(offline, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(offline.os, "environ", environment := {})
    offline.guard_simulation()
    assert Path(environment["HOME"], "ray_bootstrap_config.yaml").read_text() == "{}\n"
    assert (environment["RAY_USAGE_STATS_ENABLED"], environment["RAY_ADDRESS"]) == ("0", "local")
    assert environment["FEDUNLEARN_DATA"] == str(tmp_path)


@pytest.mark.parametrize(
    ("folder", "words", "is_guarded"),
    [
        (ROOT, ["run", "."], True),
        ("/", ["run", "--stream", "-c", "x" * 300, ROOT], True),
        ("/", ["run", "."], False),
    ],
)
def test_flowers_command_stays_offline_for_a_checkout(folder, words, is_guarded, tmp_path):
    (tmp_path / "flwr").write_text("import json, os; print(json.dumps(dict(os.environ)))")
    own = {"PATH": os.defpath, "FLWR_DISABLE_UPDATE_CHECK": "the user's"}
    command = [sys.executable, tmp_path / "flwr", *words]
    seen = json.loads(subprocess.check_output(command, cwd=folder, env=own))
    expected = (offline.OFFLINE if is_guarded else {"FLWR_TELEMETRY_ENABLED": "0"}) | own
    assert {key: seen[key] for key in {*offline.OFFLINE, *own} if key in seen} == expected
