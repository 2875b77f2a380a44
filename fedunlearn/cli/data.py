"""`fedunlearn example`, `split` and `check`."""

import argparse
import sys
from pathlib import Path

from fedunlearn import api
from fedunlearn.cli.arguments import (
    Commands,
    add_columns,
    add_command,
    add_federation,
    add_set,
    given_columns,
    given_federation,
    given_settings,
    user_path,
)
from fedunlearn.files import new_folder
from fedunlearn.tables.findings import refusal


def register(commands: Commands) -> None:
    parser = add_command(commands, example)
    parser.add_argument("--out", metavar="FED", required=True, type=user_path, help="a new folder")

    parser = add_command(commands, split)
    parser.add_argument("dataset", metavar="DATASET", help="a name such as cora, or an .npz")
    parser.add_argument("--out", metavar="FED", required=True, type=user_path, help="a new folder")
    add_set(parser, "SplitSettings")

    parser = add_command(commands, check)
    add_federation(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_columns(parser)
    add_set(parser, "StoreSettings")


def example(call: argparse.Namespace) -> None:
    """write the tables of four invented banks"""
    from fedunlearn.tables.example import write_banks

    with new_folder(call.out) as folder:
        write_banks(folder)
    _announce(call.out)


def split(call: argparse.Namespace) -> None:
    """deal a data set out to clients, and write their tables"""
    from fedunlearn.graphs.datasets import load_dataset
    from fedunlearn.settings import ExperimentSettings, SplitSettings
    from fedunlearn.simulation.scenario import deal
    from fedunlearn.tables.writing import write_graph

    given = given_settings(call, "dataset")
    for key in given.keys() & set(ExperimentSettings.names()) - {"seeds", *SplitSettings.names()}:
        print(f"note: the setting '{key}' has no effect on `split`", file=sys.stderr)
        del given[key]
    settings = SplitSettings.parse(given)
    with new_folder(call.out) as folder:
        shares = deal(load_dataset(settings.dataset), settings, settings.seed)
        for name, share in shares.items():
            write_graph(folder / name, share.graph, share.nodes)
    _announce(call.out)


def check(call: argparse.Namespace) -> None:
    """show what is understood of each client's tables, and every problem"""
    report = api.check(
        given_federation(call), columns=given_columns(call), settings=given_settings(call)
    )
    print(report.model_dump_json(indent=2) if call.json else report, flush=True)
    if report.problems:
        raise refusal(report.problems)


def _announce(federation: Path) -> None:
    print(f"{federation}: {', '.join(sorted(path.name for path in federation.iterdir()))}")
