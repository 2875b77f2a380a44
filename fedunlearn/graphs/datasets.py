"""The `dataset` setting: a name or a path, and the graph behind it."""

from pathlib import Path

from fedunlearn.errors import InputError
from fedunlearn.graphs.demo import demo_graph
from fedunlearn.graphs.graph import Graph
from fedunlearn.graphs.named import NAMED, load_named
from fedunlearn.graphs.npz import read_npz
from fedunlearn.options import choose


def check_dataset(dataset: str) -> str:
    """Return a name in its own spelling, or the path of an `.npz` as it is."""
    if _is_file(dataset):
        return dataset
    try:
        return choose("data set", dataset.lower(), ["demo", *NAMED])
    except InputError as error:
        raise InputError(f"{error} Or give the path of an .npz file.") from None


def load_dataset(dataset: str) -> Graph:
    if _is_file(dataset):
        return read_npz(Path(dataset).expanduser())
    return demo_graph() if dataset == "demo" else load_named(dataset)


def dataset_label(dataset: str) -> str:
    """What tables call it: a file's name without its folder and ending."""
    return Path(dataset).stem


def _is_file(dataset: str) -> bool:
    return dataset.lower().endswith(".npz")
