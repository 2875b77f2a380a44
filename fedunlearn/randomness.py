"""Random numbers that depend on what they are for, never on what ran before or where."""

import hashlib
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Dice:
    """The source of every random number of one client in one round."""

    seed: int
    client: str = ""
    round: int = 0

    def __call__(self, purpose: str) -> np.random.Generator:
        """Start the stream for `purpose`. Asking twice gives the same numbers twice."""
        key = repr((self.seed, self.client, self.round, purpose)).encode()
        return np.random.default_rng(int.from_bytes(hashlib.sha256(key).digest()[:16], "big"))
