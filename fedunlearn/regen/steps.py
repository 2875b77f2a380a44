"""The client steps of ReGEnUnlearn."""

from fedunlearn.regen.ascent import ascend
from fedunlearn.regen.options import RegenOptions
from fedunlearn.regen.policy import episode
from fedunlearn.regen.privacy import Privacy, release
from fedunlearn.regen.prompt import tune_prompts
from fedunlearn.regen.reinforce import Environment, improve_policy
from fedunlearn.replies import require_arrays, require_update, shapes_of
from fedunlearn.sampling import sample_by_rule
from fedunlearn.steps import Client, Parcel, Step
from fedunlearn.weights import add


def _check_policy(order: Parcel, reply: Parcel) -> None:
    require_arrays(reply, {"policy": shapes_of(order.arrays["policy"])})
    if not isinstance(reply.values["reward"], int | float):
        raise ValueError("'reward' is no number")


@Step.checked_by(_check_policy)
def train_sampler(client: Client, order: Parcel) -> Parcel:
    options = RegenOptions.parse(order.values["options"])
    environment = Environment(client.backbone, order.arrays["model"], client.inputs, options)
    policy, reward = improve_policy(order.arrays["policy"], environment, client.dice("episodes"))
    return Parcel({"policy": policy}, {"reward": reward})


@Step.checked_by(require_update)
def unlearn(client: Client, order: Parcel) -> Parcel:
    """Algorithm 1 at one leaver: sample, tune prompts, ascend. Only the update goes back."""
    options = RegenOptions.parse(order.values["options"])
    model, rng = order.arrays["model"], client.dice("sample")
    if rule := order.values["rule"]:
        sample = sample_by_rule(client.inputs, rule, options.sampling_rate, options.hops, rng)
    else:
        sample = [*episode(order.arrays["policy"], client.inputs, options, rng)][-1].inputs
    if options.prompt_epochs and sample.examples:
        sample = tune_prompts(client.backbone, model, sample, options, client.dice("prompts"))
    guide, steps = order.arrays["guide"], options.ascent_steps
    unlearned = ascend(client.backbone, model, sample, options, steps=steps, guide=guide)
    update = add(unlearned, model, -1)
    if order.values["privacy"]:
        privacy = Privacy(**order.values["privacy"])
        rng = client.dice(f"{client.holding.noise_key(update)} {privacy}")
        update = release(update, privacy, rng)
    return Parcel({"update": update})
