"""The rounds after unlearning, in which the remaining clients repair the model (section 3.3)."""

from strategies.fedavg import FedAvg
from strategies.federation import Federation
from strategies.request import Request


class Recovery(FedAvg):
    """Federated averaging in which no leaver gets a message."""

    title = "recovery"
    remembers = ()

    def __init__(
        self, federation: Federation, request: Request, *, steps: int, rate: float
    ) -> None:
        super().__init__(federation, request.remaining, steps=steps, rate=rate)
