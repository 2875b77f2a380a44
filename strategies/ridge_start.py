"""A linear model in two rounds: ridge regression from sums, tuned on validation nodes."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median_low
from typing import NamedTuple

import torch

from fedunlearn import wire
from fedunlearn.models.linear import Mix
from fedunlearn.rebuild import steps
from fedunlearn.rebuild.ridge import Ridge, Totals
from fedunlearn.rebuild.sums import NODES_PER_SKETCH_COLUMN, sketching_matrix
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights, average
from strategies.base import RoundStrategy
from strategies.federation import Call
from strategies.job import Job

PENALTIES = (0.3, 1.0, 3.0, 10.0, 30.0)  # in the moments' unit
TEMPERATURES = tuple(2 ** (half / 2) for half in range(2, 14))


class Start(NamedTuple):
    """The penalty and temperature that validate best with one mix."""

    loss: float
    ridge: Ridge
    linear: torch.Tensor


class RidgeStart(RoundStrategy):
    """Round 1 gives a model for each mix and penalty; round 2 picks one for each mix.

    Attributes:
        starts: the choices, once both rounds have run.
        negative_share: how much of the features' squares comes from values below zero.
    """

    title = "ridge"
    ROUNDS = 2
    starts: dict[Mix, Start]
    negative_share: float

    def __init__(self, job: Job, clients: Sequence[str], mixes: Sequence[Mix], sketch: int) -> None:
        super().__init__(job.federation)
        self.clients, self._classes = clients, job.classes
        self._class_weights = torch.tensor(job.class_weights or (1.0,))
        self._mixes = {f"mix {index}": mix for index, mix in enumerate(mixes)}
        # Narrow enough for the typical client to send, with room for its small classes to drop out.
        typical = median_low(filter(None, (job.training_nodes[name] for name in clients)))
        width = min(sketch, job.features, typical // (NODES_PER_SKETCH_COLUMN + 1))
        self._omega = sketching_matrix(job.features, width, job.federation.seed)
        self._totals = {name: Totals(self._omega, job.classes) for name in self._mixes}
        self._ridges: dict[str, list[Ridge]] = {}

    @staticmethod
    def fits_a_message(job: Job, mixes: Sequence[Mix]) -> bool:
        """The candidates of round 2 grow with features times classes."""
        return 4 * len(mixes) * len(PENALTIES) * (job.features + 1) * job.classes <= wire.MAX_BYTES

    @property
    def best_mix(self) -> Mix:
        return min(self.starts, key=lambda mix: self.starts[mix].loss)

    def plan(self, server_round: int, weights: Weights) -> Call:
        if server_round == 1:
            features, width = self._omega.shape
            sizes = {"features": features, "classes": self._classes, "width": width}
            order = Parcel(values={"mixes": self._mixes, **sizes})
            size = 4 * len(self._mixes) * features * (width + self._classes + 1)
            return Call(steps.send_sums, self.clients, order, server_round, reply_bytes=size)
        order = Parcel(
            {"candidates": weights}, {"mixes": self._mixes, "temperatures": TEMPERATURES}
        )
        return Call(steps.try_candidates, self.clients, order, server_round)

    def collect(self, call: Call, replies: Iterable[tuple[str, Parcel]]) -> Mapping[str, Parcel]:
        if call.round > 1:
            return dict(replies)
        kept = {}
        for client, reply in replies:
            for name, sums in reply.arrays.items():
                self._totals[name].add(sums)
            kept[client] = Parcel(values=reply.values)
        return kept

    def combine(self, call: Call, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        parcels = list(replies.values())
        return self._fit(parcels) if call.round == 1 else self._choose(weights, parcels)

    def _fit(self, replies: Sequence[Parcel]) -> Weights:
        squares = sum(reply.values["squares"] for reply in replies) or 1
        self.negative_share = sum(reply.values["negative squares"] for reply in replies) / squares
        for name in self._mixes:
            moments = self._totals.pop(name).moments()
            unit = moments.unit * float(self._class_weights.max())  # few nodes carry much weight
            self._ridges[name] = [Ridge(moments, penalty * unit) for penalty in PENALTIES]
        return {
            name: torch.stack([ridge.fit() for ridge in ridges], dim=1)
            for name, ridges in self._ridges.items()
        }

    def _choose(self, candidates: Weights, replies: Sequence[Parcel]) -> Weights:
        losses = average([reply.arrays["losses"] for reply in replies])
        self.starts = {}
        for name, mix in self._mixes.items():
            penalty, temperature = divmod(int(losses[name].argmin()), len(TEMPERATURES))
            linear = TEMPERATURES[temperature] * candidates[name][:, penalty]
            linear[-1] -= self._class_weights.log()  # see `Inputs.weighted`
            self.starts[mix] = Start(float(losses[name].min()), self._ridges[name][penalty], linear)
        return {"linear": self.starts[self.best_mix].linear}
