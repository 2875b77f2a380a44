"""The rounds after unlearning, in which the remaining clients repair the model (section 3.3)."""

from fedunlearn.settings import Settings
from strategies.fedavg import FedAvg
from strategies.federation import Federation
from strategies.request import Request


class Recovery(FedAvg):
    """Federated averaging in which no leaver gets a message."""

    title = "recovery"

    def __init__(self, federation: Federation, request: Request, settings: Settings) -> None:
        super().__init__(federation, request.remaining, settings)
