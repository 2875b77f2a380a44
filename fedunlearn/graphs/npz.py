"""Graphs in the gnn-benchmark layout: CSR parts `adj_*` and `attr_*`, and `labels`."""

import math
import zipfile
from pathlib import Path

import numpy as np
from numpy.lib.npyio import NpzFile
from scipy import sparse

from fedunlearn.errors import InputError
from fedunlearn.graphs.graph import UNLABELLED, Graph, Indices

MAX_BYTES = 16 * 2**30
MAX_FEATURES = 1_000_000
MAX_CLASSES = 1000

_CSR_PARTS = ("data", "indices", "indptr", "shape")


def read_npz(path: Path) -> Graph:
    """Read a user's file. Arrays under other names are never opened, and no pickle is."""
    if not path.is_file():
        raise InputError(f"{path.absolute()}: no such file")
    try:
        with NpzFile(path.open("rb"), own_fid=True, allow_pickle=False) as file:
            return _read_graph(file)
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is not a whole .npz file ({error}). Save it again.") from None
    except Exception as error:  # numpy, scipy and zlib each have their own kinds
        raise InputError(f"{path}: {error}") from None


def _read_graph(file: NpzFile) -> Graph:
    if file.zip and sum(entry.file_size for entry in file.zip.infolist()) > MAX_BYTES:
        raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES // 2**30} GiB")
    adjacency, features = _read_matrix(file, "adj"), _read_matrix(file, "attr")
    labels = _number_classes(_read_array(file, "labels"))
    nodes, width = len(labels), features.shape[1]
    if adjacency.shape != (nodes, nodes) or features.shape[0] != nodes:
        raise ValueError(
            f"there are {nodes} labels, but 'adj' has the shape {adjacency.shape} and 'attr' "
            f"{features.shape}. Each needs one row a node, and 'adj' must be square."
        )
    if not 1 <= width <= MAX_FEATURES:
        raise ValueError(f"'attr' has {width:,} columns; it must have 1 to {MAX_FEATURES:,}")
    return Graph.from_edges(features, np.array(adjacency.nonzero(), np.int64), labels)


def _read_array(file: NpzFile, name: str) -> np.ndarray:
    if name not in file:
        raise ValueError(
            f"it has no array '{name}'. It needs 'labels', and the CSR parts "
            f"{', '.join(_CSR_PARTS)} of 'adj' and 'attr', named like 'adj_data'."
        )
    try:
        return np.asarray(file[name])
    except ValueError as error:
        raise ValueError(f"'{name}' must hold plain numbers or text ({error})") from None


def _read_matrix(file: NpzFile, name: str) -> sparse.csr_array:
    whole = f"{name}_matrix" in file and f"{name}_data" not in file
    arrays = [_read_array(file, f"{name}_{part}") for part in (["matrix"] if whole else _CSR_PARTS)]
    try:
        with np.errstate(over="ignore"):
            values = arrays[0].astype(np.float32, casting="same_kind")
        if whole:
            matrix = sparse.csr_array(values)
        else:
            positions = [array.astype(np.int64, casting="same_kind") for array in arrays[1:]]
            matrix = sparse.csr_array((values, *positions[:2]), shape=tuple(positions[2]))
        matrix.check_format(full_check=True)
        if matrix.ndim != 2:
            raise ValueError("it needs rows and columns")
    except (ValueError, TypeError) as error:
        raise ValueError(f"'{name}' is not a valid matrix of numbers ({error})") from None
    if len(bad := np.flatnonzero(~np.isfinite(matrix.data))):
        row = np.searchsorted(matrix.indptr, bad[0], side="right") - 1
        raise ValueError(f"'{name}' has a NaN or infinite value in row {row}. Replace it.")
    return matrix


def _number_classes(labels: np.ndarray) -> Indices:
    """Number the classes from 0 in sorted order. -1, NaN and empty text mean no label."""
    if labels.ndim == 0 or math.prod(labels.shape[1:]) != 1:
        raise ValueError(f"'labels' has the shape {labels.shape}; it needs one class a node")
    labels = labels.ravel()
    if labels.dtype.kind in "US":
        labels = np.char.strip(labels.astype(str))
        known = ~np.isin(labels, ["", str(UNLABELLED)])
    else:
        known = ~np.isnan(labels) & (labels != UNLABELLED)
        given = labels[known].astype(np.float64)
        if not (np.isfinite(given) & (given >= 0) & (given == given.round())).all():
            raise ValueError(
                "'labels' holds fractions, or negative or infinite numbers; it needs names, or "
                "whole numbers from 0 with -1 for no label"
            )
    classes, numbers = np.unique(labels[known], return_inverse=True)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise ValueError(
            f"'labels' has {len(classes):,} classes, not counting -1, which means no label; "
            f"it must have 2 to {MAX_CLASSES:,}"
        )
    numbered = np.full(len(labels), UNLABELLED)
    numbered[known] = numbers
    return numbered
