"""Which nodes train, validate and test."""

import hashlib

import numpy as np

from fedunlearn.graphs.graph import Indices, Part
from fedunlearn.tables.columns import SPLIT
from fedunlearn.tables.names import read_split
from fedunlearn.tables.nodes import Nodes

TRAIN_SHARE, VAL_SHARE = 0.6, 0.2


def assign_parts(nodes: Nodes, seed: int) -> tuple[Indices, Indices]:
    """Return each node's part; and the same with some training nodes set aside to validate.

    Without a `split` column a hash of the id decides, so all clients agree on a shared node.
    """
    digests = b"".join(hashlib.sha256(f"{seed}:{node}".encode()).digest()[:4] for node in nodes.ids)
    draws = np.frombuffer(digests, ">u4") / 2**32
    if SPLIT in nodes.table.names and SPLIT not in nodes.columns.ignore:
        parts = read_split(nodes.table)
    else:
        parts = Part.TRAIN + np.digitize(draws, [TRAIN_SHARE, TRAIN_SHARE + VAL_SHARE])
    return parts, np.where((parts == Part.TRAIN) & (draws < VAL_SHARE), Part.VAL, parts)
