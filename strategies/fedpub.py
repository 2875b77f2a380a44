"""FED-PUB (Baek et al., 2023): each client gets its own mean of the models, and keeps a mask."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fedunlearn import fedpub
from fedunlearn.personal import own_part, personalised, shared_part
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights, add, average
from strategies.fedavg import FedAvg, TrainingRound, shares_of
from strategies.federation import Call

# τ, as its authors set it for clients that overlap.
SHARPNESS = 5.0


def affinities(embeddings: Tensor) -> Tensor:
    """α_ij = softmax_j(τ cos(h_i, h_j)), [clients, clients]."""
    unit = normalize(embeddings, dim=1)
    return (SHARPNESS * unit @ unit.T).softmax(dim=1)


class FedPub(FedAvg):
    """The weights of its rounds are each client's masked model, and the mean of those.

    Simulated clients keep nothing, so the server holds each mask for its client, and mixes none.
    """

    personalises = True
    remembers = ("_models", "_masks")
    _models: dict[str, Weights]
    _masks: dict[str, Weights]

    def plan(self, server_round: int, weights: Weights) -> Call:
        if server_round == 1:
            self._models = {client: own_part(weights, client) for client in self.clients}
            self._masks = {client: fedpub.new_mask(own) for client, own in self._models.items()}
        personal = {
            client: Parcel({"model": self._models[client], "mask": self._masks[client]})
            for client in self.clients
        }
        call = super().plan(server_round, {})
        return replace(call, step=fedpub.train_masked, personal=personal)

    def combine(self, call: Call, weights: Weights, replies: Mapping[str, Parcel]) -> Weights:
        returned = {name: reply.arrays["model"] for name, reply in replies.items()}
        if self.watchers:
            # Histories know of one model, so each client's update is shown as made to the mean.
            mean = shared_part(weights)
            moved = {c: add(mean, add(own, self._models[c], -1)) for c, own in returned.items()}
            for watch in self.watchers:
                watch(TrainingRound(mean, moved, shares_of(replies)))
        embeddings = torch.stack([reply.arrays["embedding"]["mean"] for reply in replies.values()])
        for client, shares in zip(replies, affinities(embeddings).tolist(), strict=True):
            self._models[client] = average(list(returned.values()), shares)
            self._masks[client] = replies[client].arrays["mask"]
        return personalised(
            {c: fedpub.masked(self._models[c], fedpub.pruned(self._masks[c])) for c in replies}
        )
