"""The rounds after unlearning, in which the remaining clients repair the model (section 3.3)."""

from fedunlearn.options import Options
from fedunlearn.regen.options import RegenOptions
from fedunlearn.weights import Weights
from strategies.fedavg import FedAvg
from strategies.job import Job, trainer_of
from strategies.request import Request


def recover(job: Job, request: Request, model: Weights, own: Options | None = None) -> Weights:
    """Train on `regen`'s schedule, but for any `recovery_*` that a method has of its `own`.

    No leaver gets a message.
    """
    changes = {name: value for name, value in own or () if name.startswith("recovery_")}
    options = job.settings.options_of("regen", RegenOptions).model_copy(update=changes)
    trainer = trainer_of(job.settings)
    # A server's optimiser that starts afresh would not settle in so few rounds.
    recovery = (trainer if trainer.averages else FedAvg)(
        job.federation,
        request.remaining,
        steps=options.recovery_steps,
        rate=options.recovery_rate,
    )
    recovery.configure(job.settings)
    recovery.title = "recovery"
    return recovery.run(model, options.recovery_rounds)
