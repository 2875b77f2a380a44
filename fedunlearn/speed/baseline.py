"""Federated averaging as a user would write it in torch-geometric. It shares no code with ours."""

import copy
import time
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, dropout
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv

from fedunlearn.graphs.graph import Graph, Part
from fedunlearn.weights import Weights


class Network(torch.nn.Module):
    def __init__(self, start: Weights) -> None:
        super().__init__()
        self.conv1, self.conv2 = (GCNConv(*start[f"conv{at}.weight"].shape) for at in (1, 2))
        self.load_state_dict(
            {name.replace("weight", "lin.weight"): own.t() for name, own in start.items()}
        )

    def forward(self, data: Data) -> Tensor:
        hidden = dropout(self.conv1(data.x, data.edge_index).relu(), 0.5, self.training)
        logits: Tensor = self.conv2(hidden, data.edge_index)
        return logits


def as_data(graph: Graph, device: torch.device) -> Data:
    return Data(
        x=torch.tensor(graph.features.toarray()),
        edge_index=torch.tensor(np.array(graph.adjacency.nonzero(), np.int64)),
        y=torch.tensor(graph.labels),
        train_mask=torch.tensor(graph.parts == Part.TRAIN),
        test_mask=torch.tensor(graph.parts == Part.TEST),
    ).to(device)


class Baseline:
    """`start` has the weights of our `gcn`. `threads` is what its rounds run on."""

    threads = 1

    def __init__(self, clients: Sequence[Data], start: Weights, steps: int, rate: float) -> None:
        self._clients, self._steps, self._rate = clients, steps, rate
        self._model = Network(start).to(clients[0].x.device)

    def round(self) -> float:
        """Return its seconds, on a CPU."""
        before, started = torch.get_num_threads(), time.perf_counter()
        torch.set_num_threads(self.threads)
        sent, sizes = copy.deepcopy(self._model.state_dict()), []
        total = {name: torch.zeros_like(value) for name, value in sent.items()}
        self._model.train()
        for data in self._clients:
            self._model.load_state_dict(sent)
            optimiser = torch.optim.Adam(self._model.parameters(), self._rate, weight_decay=5e-4)
            for _ in range(self._steps):
                optimiser.zero_grad()
                loss = cross_entropy(self._model(data)[data.train_mask], data.y[data.train_mask])
                torch.autograd.backward(loss)
                optimiser.step()
            sizes.append(int(data.train_mask.sum()))
            for name, value in self._model.state_dict().items():
                total[name] += sizes[-1] * value
        self._model.load_state_dict({name: value / sum(sizes) for name, value in total.items()})
        torch.set_num_threads(before)
        return time.perf_counter() - started

    def pick_threads(self, cores: int, rounds: int = 3) -> float:
        """Try powers of two on a copy of the model. Returns the seconds of the quickest round."""
        trained, seconds = copy.deepcopy(self._model), {}
        for self.threads in sorted({cores, *(2**power for power in range(cores.bit_length()))}):
            seconds[self.threads] = min(self.round() for _ in range(rounds))
        self._model, self.threads = trained, min(seconds, key=seconds.__getitem__)
        return seconds[self.threads]

    @torch.no_grad()
    def accuracy(self) -> float:
        self._model.eval()
        right = [(self._model(d).argmax(dim=1) == d.y)[d.test_mask] for d in self._clients]
        return float(torch.cat(right).float().mean())
