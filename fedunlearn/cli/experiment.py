"""`fedunlearn experiment`."""

import argparse
from dataclasses import replace

from fedunlearn.catalog import METHODS
from fedunlearn.cli.arguments import Commands, add_command, add_set, given_settings
from fedunlearn.errors import InputError
from fedunlearn.settings import ExperimentSettings
from fedunlearn.tasks import Task


def register(commands: Commands) -> None:
    parser = add_command(commands, experiment)
    parser.add_argument(
        "--dataset", help="demo (default), cora, citeseer, pubmed, photo, computers, cs, or an .npz"
    )
    parser.add_argument("--methods", metavar="A,B", help=f"from {', '.join(METHODS.built_in)}")
    parser.add_argument("--seeds", metavar="0,1", help="one run for each")
    parser.add_argument("--out", metavar="DIR", help="the folder for results (default: results)")
    parser.add_argument("--engine", choices=["inline", "ray"], default="inline")
    parser.add_argument(
        "--supernodes", type=int, metavar="N", help="nodes on Ray (default: one a core)"
    )
    add_set(parser, ExperimentSettings)


def experiment(call: argparse.Namespace) -> None:
    """train simulated clients, let some leave, and compare the ways to forget them"""
    settings = ExperimentSettings.parse(given_settings(call, "dataset", "methods", "seeds", "out"))
    if call.supernodes is not None and not (
        call.engine == "ray" and 1 <= call.supernodes <= settings.clients
    ):
        raise InputError(f"--supernodes needs --engine ray, and must be 1 to {settings.clients}")

    # These take seconds to import, and a mistyped setting should not wait for that.
    import torch

    from fedunlearn.engines.inline import run_inline
    from fedunlearn.engines.ray import default_supernodes, run_on_ray

    task = Task(settings.as_json())
    if call.engine == "inline":
        run_inline(task)
        return
    run_inline(replace(task, task="rehearse-experiment"))
    gpus = 0 if settings.device == "cpu" else torch.cuda.device_count()
    run_on_ray(task, call.supernodes or default_supernodes(settings.clients), gpus)
