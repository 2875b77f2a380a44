"""FedEraser (Liu et al., 2021): training again, in new directions but at the old step lengths."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import torch

from fedunlearn.rivals.options import FedEraserOptions
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights, add, average
from strategies.fedavg import FedAvg, TrainingRound, shares_of
from strategies.federation import Call
from strategies.history import History, Records
from strategies.job import Job
from strategies.method import Method, Outcome, Past, require_averaging
from strategies.request import Request

LENGTHS = "(lengths)"


class UpdateLengths(History):
    """Each client's first update, and the length of each tensor's update in every round.

    Calibration reads no more of the later updates, so they need not be kept.
    """

    name = "update-lengths"
    needs_averaging = True
    remembers = ("_first", "_lengths")

    def __init__(self) -> None:
        self._first: Records = {}
        self._lengths: dict[str, list[list[float]]] = {}

    def watch(self, seen: TrainingRound) -> None:
        for client, returned in seen.returned.items():
            update = add(returned, seen.sent, -1)
            self._first.setdefault(client, update)
            lengths = [float(update[name].norm()) for name in sorted(update)]
            self._lengths.setdefault(client, []).append(lengths)

    def finish(self, job: Job, clients: Sequence[str], model: Weights) -> Records:
        return {
            c: own | {LENGTHS: torch.tensor(self._lengths[c])} for c, own in self._first.items()
        }


class Calibration(FedAvg):
    """w ← w + Σ p_i ‖U_i‖ V_i / ‖V_i‖ for each tensor, where U_i is old and V_i is new."""

    title = "calibration"
    remembers = ()

    def __init__(self, job: Job, records: Records, options: FedEraserOptions) -> None:
        steps = math.ceil(options.ratio * job.settings.local_steps)
        super().__init__(
            job.federation, list(records), steps=steps, rate=job.settings.learning_rate
        )
        self._lengths = {c: own[LENGTHS][:: options.interval] for c, own in records.items()}
        self.rounds = min(map(len, self._lengths.values())) - 1

    def combine(self, call: Call, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        updates = []
        for client, reply in replies.items():
            new = add(reply.arrays["model"], weights, -1)
            old = zip(sorted(new), self._lengths[client][call.round], strict=True)
            updates.append({k: new[k] * (length / (new[k].norm() or 1.0)) for k, length in old})
        return add(weights, average(updates, shares_of(replies).values()))


def federaser(job: Job, request: Request, past: Past) -> Outcome:
    options: FedEraserOptions = job.options
    records = {client: past.kept[UpdateLengths.name][client] for client in request.remaining}
    # The first updates were made before any leaver had touched the model.
    first = average(list(records.values()), [job.training_nodes[client] for client in records])
    calibration = Calibration(job, records, options)
    return Outcome(calibration.run(add(job.initial(), first), calibration.rounds))


FEDERASER = Method(
    run=federaser,
    guarantee="approximate",
    options=FedEraserOptions,
    self_contained=True,
    needs=(UpdateLengths,),
    prepare=partial(require_averaging, "federaser"),
)
