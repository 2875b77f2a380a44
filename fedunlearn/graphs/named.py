"""The public benchmark graphs, downloaded and read by torch-geometric."""

import io
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from scipy import sparse

from fedunlearn.errors import InputError
from fedunlearn.graphs.graph import Graph
from fedunlearn.offline import DATA_VARIABLE, data_folder

# Our name: torch-geometric's class, its name there, and its raw file where it has just one.
NAMED = {
    "cora": ("Planetoid", "Cora", ""),
    "citeseer": ("Planetoid", "CiteSeer", ""),
    "pubmed": ("Planetoid", "PubMed", ""),
    "photo": ("Amazon", "Photo", "amazon_electronics_photo.npz"),
    "computers": ("Amazon", "Computers", "amazon_electronics_computers.npz"),
    "cs": ("Coauthor", "CS", "ms_academic_cs.npz"),
}


def load_named(name: str) -> Graph:
    """Read the raw files, so that the folder may be read-only, or shared by many processes."""
    from torch_geometric.io import read_npz, read_planetoid_data

    family, title, file = NAMED[name]
    raw = data_folder() / title / "raw"
    with _unpickling_arrays_only():
        if not any(raw.glob("*")):
            _download(family, title, raw)
        try:
            data = read_npz(str(raw / file)) if file else read_planetoid_data(str(raw), title)
        except Exception as error:
            raise InputError(
                f"cannot read {title} from {raw}: {error}. Delete that folder to download it again."
            ) from None
    features = sparse.csr_array(data.x.numpy())
    return Graph.from_edges(features, data.edge_index.numpy(), data.y.numpy())


def _download(family: str, title: str, raw: Path) -> None:
    from torch_geometric import datasets

    try:
        raw.parent.mkdir(parents=True, exist_ok=True)
        # The files move into place together, so a broken-off download leaves nothing behind.
        with tempfile.TemporaryDirectory(dir=raw.parent) as scratch, redirect_stderr(io.StringIO()):
            Path(getattr(datasets, family)(scratch, title).raw_dir).rename(raw)
    except Exception as error:
        if not any(raw.glob("*")):  # else another process was quicker
            raise InputError(
                f"cannot download {title} ({type(error).__name__}: {error}). Check the network, "
                f"or put its raw files in {raw}; {DATA_VARIABLE} chooses another folder."
            ) from None


_ARRAY_PARTS = {"_reconstruct", "ndarray", "dtype", "csr_matrix", "defaultdict", "list", "object"}
_ARRAY_PARTS |= {"_reconstructor", "encode", "scalar", "_frombuffer", "bytearray"}
_ARRAY_PACKAGES = {"numpy", "scipy", "collections", "builtins", "__builtin__", "_codecs"}
_ARRAY_PACKAGES |= {"copyreg", "copy_reg"}
_guarded = ContextVar("guarded", default=False)


@contextmanager
def _unpickling_arrays_only() -> Iterator[None]:
    """Planetoid's files are pickles. Let them name arrays and lists, and so run no code."""
    _watch_unpickling()
    token = _guarded.set(True)
    try:
        yield
    finally:
        _guarded.reset(token)


@cache
def _watch_unpickling() -> None:
    def refuse_code(event: str, arguments: tuple[str, ...]) -> None:
        if event == "pickle.find_class" and _guarded.get():
            module, name = arguments
            if module.partition(".")[0] not in _ARRAY_PACKAGES or name not in _ARRAY_PARTS:
                raise ValueError(f"it holds {module}.{name}, which is not data")

    sys.addaudithook(refuse_code)
