"""`fedunlearn experiment` and `fedunlearn bench`."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from fedunlearn.bench import BUILT_IN, MEASUREMENTS
from fedunlearn.catalog import METHODS
from fedunlearn.cli.arguments import Commands, Parser, add_command, add_set, given_settings
from fedunlearn.errors import InputError
from fedunlearn.tasks import Task

if TYPE_CHECKING:
    from fedunlearn.settings import ExperimentSettings


def register(commands: Commands) -> None:
    parser = add_command(commands, experiment)
    parser.add_argument(
        "--dataset", help="demo (default), cora, citeseer, pubmed, photo, computers, cs, or an .npz"
    )
    parser.add_argument(
        "--methods", metavar="A,B", help=f"from {', '.join(METHODS.built_in)}; or module:attribute"
    )
    parser.add_argument("--seeds", metavar="0,1", help="one run for each")
    _add_shared(parser, "results")

    parser = add_command(commands, bench)
    parser.add_argument(
        "suite", metavar="SUITE", help=f"{', '.join([*BUILT_IN, *MEASUREMENTS])}, or a TOML file"
    )
    parser.add_argument(
        "--grid", action="append", default=[], metavar="NAME", help="only this grid; may repeat"
    )
    _add_shared(parser, "results/SUITE")


def _add_shared(parser: Parser, out: str) -> None:
    parser.add_argument("--out", metavar="DIR", help=f"the folder for results (default: {out})")
    parser.add_argument("--engine", choices=["inline", "ray"], default="inline")
    parser.add_argument(
        "--supernodes", type=int, metavar="N", help="nodes on Ray (default: one a core)"
    )
    add_set(parser, "ExperimentSettings")


def experiment(call: argparse.Namespace) -> None:
    """train simulated clients, make a request, and compare the ways to serve it"""
    from fedunlearn.settings import ExperimentSettings

    settings = ExperimentSettings.parse(given_settings(call, "dataset", "methods", "seeds", "out"))
    task = Task(settings.as_json())
    _run(call, task, [settings], rehearsal=replace(task, task="rehearse-experiment"))


def bench(call: argparse.Namespace) -> None:
    """run a suite of experiments, or go on with one, and write its tables and plots"""
    from fedunlearn.bench.suite import read_suite
    from fedunlearn.settings import ExperimentSettings

    if call.suite.lower() in MEASUREMENTS:
        _measure(call)
        return
    suite = read_suite(call.suite, given_settings(call, "out"), call.grid)
    points = [point.settings for grid in suite.grids.values() for point in grid.points]
    engine = call.engine + f", {call.supernodes} nodes" * bool(call.supernodes)
    task = Task(
        {}, "bench", arguments=suite.model_copy(update={"engine": engine}).model_dump_json()
    )
    _run(call, task, list(map(ExperimentSettings.parse, points)))


def _measure(call: argparse.Namespace) -> None:
    from fedunlearn.engines.inline import run_inline
    from fedunlearn.speed.scale import run_scale

    if call.engine != "inline" or call.supernodes:
        raise InputError(f"the suite '{call.suite}' chooses its own engines")
    if call.suite.lower() == "scale":
        run_scale(given_settings(call, "out"), call.grid)
    elif call.grid:
        raise InputError("the suite 'speed' has no grids. Choose graphs with --set dataset=A,B.")
    else:
        run_inline(Task(given_settings(call, "out"), "speed"))


def _run(
    call: argparse.Namespace,
    task: Task,
    settings: Sequence["ExperimentSettings"],
    rehearsal: Task | None = None,
) -> None:
    clients = min(own.clients for own in settings)
    if call.supernodes is not None and not (
        call.engine == "ray" and 1 <= call.supernodes <= clients
    ):
        raise InputError(f"--supernodes needs --engine ray, and must be 1 to {clients}")

    # These take seconds to import, and a mistyped setting should not wait for that.
    import torch

    from fedunlearn.engines.inline import run_inline
    from fedunlearn.engines.ray import default_supernodes, run_on_ray

    if call.engine == "inline":
        run_inline(task)
        return
    if rehearsal:
        run_inline(rehearsal)
    gpus = 0 if all(own.device == "cpu" for own in settings) else torch.cuda.device_count()
    run_on_ray(task, call.supernodes or default_supernodes(clients), gpus)
