"""A federation with its settings and its model's shape: all that is needed to train."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from fedunlearn.catalog import BACKBONES, TRAINERS
from fedunlearn.errors import InputError
from fedunlearn.models.backbone import Backbone
from fedunlearn.randomness import Dice
from fedunlearn.settings import Settings
from fedunlearn.weights import Weights
from strategies.fedavg import FedAvg, TrainingRound
from strategies.federation import Federation
from strategies.stopping import Patience

# Where `rounds` is 0 and validation never stops improving.
MAX_ROUNDS = 1000
# So that four models with two such layers fit into a message.
MAX_FIRST_LAYER = 60_000_000


@dataclass(frozen=True)
class Job:
    """`options` are those of the method that is given this job."""

    federation: Federation
    settings: Settings
    features: int
    classes: int
    training_nodes: Mapping[str, int]
    has_categories: bool = False
    class_weights: tuple[float, ...] = ()
    keeps_lowest_loss: bool = False
    options: Any = None

    def __post_init__(self) -> None:
        hidden = self.settings.hidden
        if self.features * hidden > MAX_FIRST_LAYER:
            raise InputError(
                f"{self.features:,} features times {hidden:,} hidden units is too large a model to "
                f"send; the limit is {MAX_FIRST_LAYER:,}. Lower the setting 'hidden'."
            )

    @property
    def dice(self) -> Dice:
        """The server's own random numbers."""
        return Dice(self.federation.seed)

    def initial(self, draw: str = "") -> Weights:
        """The weights that training starts from or, with a `draw`, others like them."""
        backbone: Backbone = BACKBONES.load(self.settings.backbone)
        weights = backbone.initial(
            self.features, self.settings.hidden, self.classes, self.dice(f"initial model{draw}")
        )
        biases = [own for name, own in weights.items() if name.endswith("bias")]
        if self.class_weights and biases and biases[-1].shape == (self.classes,):
            biases[-1] -= torch.tensor(self.class_weights).log()  # see `Inputs.weighted`
        return weights

    def patience(self, rounds: int, *, hasty: bool = False) -> Patience:
        return Patience(rounds, hasty=hasty, by_loss=self.keeps_lowest_loss)

    def train(
        self,
        clients: Sequence[str],
        *,
        stop_early: bool = False,
        draw: str = "",
        watchers: Sequence[Callable[[TrainingRound], None]] = (),
    ) -> Weights:
        """Train a new model on the settings' schedule, or only until validation stops gaining.

        A `draw` names the run, and gives it other first weights and dropout on the same data.
        """
        settings = self.settings
        validate = stop_early or settings.rounds == 0
        trainer = trainer_of(settings)(
            self.federation,
            clients,
            steps=settings.local_steps,
            rate=settings.learning_rate,
            validate=validate,
            watchers=watchers,
        )
        trainer.configure(settings)
        trainer.title = draw or trainer.title
        patience = self.patience(settings.patience, hasty=stop_early) if validate else None
        return trainer.run(self.initial(draw), settings.rounds or MAX_ROUNDS, patience)


def trainer_of(settings: Settings) -> type[FedAvg]:
    trainer = TRAINERS.load(settings.trainer)
    if not (isinstance(trainer, type) and issubclass(trainer, FedAvg)):
        raise InputError(f"'{settings.trainer}' is not a subclass of strategies.fedavg.FedAvg")
    return trainer


def check_extensions(settings: Settings) -> None:
    """Refuse a user's own backbone or trainer that is not one."""
    backbone = BACKBONES.load(settings.backbone)
    if isinstance(backbone, type) or not isinstance(backbone, Backbone):
        raise InputError(
            f"'{settings.backbone}' is not an instance of fedunlearn.models.backbone.Backbone"
        )
    trainer_of(settings)
