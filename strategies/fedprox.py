"""FedProx (Li et al., 2020)."""

from dataclasses import replace

from fedunlearn.settings import Settings
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights
from strategies.fedavg import FedAvg
from strategies.federation import Call


class FedProx(FedAvg):
    """Clients add (μ/2)‖w - sent‖² to their loss. With one local step, that changes nothing."""

    remembers, adds_up = (), FedAvg.adds_up
    _proximal: float

    def configure(self, settings: Settings) -> None:
        self._proximal = settings.proximal

    def plan(self, server_round: int, weights: Weights) -> Call:
        call = super().plan(server_round, weights)
        return replace(call, order=call.order | Parcel(values={"proximal": self._proximal}))
