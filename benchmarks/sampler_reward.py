"""Does the sampler learn? Its reward on fresh episodes, beside that of a random sampler.

This is a method outside the package: it changes nothing, and adds both rewards to its row.
`docs/results.md` has the command.
"""

from statistics import fmean

from fedunlearn.regen.options import RegenOptions
from fedunlearn.regen.reinforce import Environment
from fedunlearn.steps import Client, Parcel, Step
from strategies.federation import Call
from strategies.history import SHARED, Sampler
from strategies.job import Job
from strategies.method import Method, Outcome, Past
from strategies.request import Request

EPISODES = 20


@Step
def play(client: Client, order: Parcel) -> Parcel:
    options = RegenOptions.parse(order.values)
    environment = Environment(client.backbone, order.arrays["model"], client.inputs, options)
    rewards, _ = environment.play(order.arrays["policy"], client.dice("fresh episodes"))
    return Parcel(values={"reward": float(rewards.mean())})


def compare(job: Job, request: Request, past: Past) -> Outcome:
    options = job.settings.options_of("regen", RegenOptions).as_json() | {"episodes": EPISODES}
    arrays = {"model": past.model, "policy": past.kept[Sampler.name][SHARED]}
    rewards = {}
    for sampler, values in (("learnt", options), ("random", options | {"random-share": 1.0})):
        replies = job.federation.ask(Call(play, request.members, Parcel(arrays, values)))
        rewards[sampler] = fmean(reply.values["reward"] for reply in replies.values())
    job.federation.console.result(
        f"seed {job.federation.seed}: reward {rewards['learnt']:.4f}, "
        f"a random sampler's {rewards['random']:.4f}"
    )
    return Outcome(past.model, {"reward": rewards})


METHOD = Method(run=compare, guarantee="approximate", needs=(Sampler,), steps=(play,))
