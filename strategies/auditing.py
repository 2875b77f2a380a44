"""An audit's rounds: training its controls, and having the clients examine the models."""

from collections.abc import Sequence
from dataclasses import dataclass

from fedunlearn.audit.figures import TESTS, Audit
from fedunlearn.audit.judging import FIRST_NEW, OLD, RECOVERY, judge
from fedunlearn.audit.ranks import RankSums
from fedunlearn.audit.steps import examine
from fedunlearn.personal import shared_part
from fedunlearn.steps import Parcel
from fedunlearn.weights import Weights
from strategies.federation import Call
from strategies.job import Job
from strategies.request import Request


@dataclass(frozen=True)
class Before:
    """The model before the request, and after recovery alone. `schema` is theirs, as JSON."""

    old: Weights
    recovered: Weights
    schema: str = ""


def audit(
    job: Job, request: Request, before: Before, models: Sequence[Weights], schema: str = ""
) -> list[Audit]:
    """Judge each of `models`. They and `job` read the tables, if there are any, by `schema`."""
    # With random numbers of their own, so that neither is a model that is judged.
    retrained = [job.train(request.remaining, draw=name) for name in ("reference", "control")]
    # In `judging`'s order. A leaver has no personal model any more, so their mean is examined.
    lineup = list(map(shared_part, [*retrained, before.old, before.recovered, *models]))
    schemas = list(dict.fromkeys([before.schema, schema]))
    reads = [0 if at in (OLD, RECOVERY) else len(schemas) - 1 for at in range(len(lineup))]

    def sums_at(clients: Sequence[str], *, erased: bool) -> dict[str, dict[str, RankSums]]:
        values = {"schemas": schemas, "reads": reads, "histograms": erased}
        order = Parcel({str(at): weights for at, weights in enumerate(lineup)}, values)
        holders = dict.fromkeys(request.holders, Parcel(values={"erased": erased}))
        replies = job.federation.ask(Call(examine, clients, order, personal=holders))
        return {
            name: {test: RankSums.model_validate(reply.values[test]) for test in TESTS}
            for name, reply in replies.items()
        }

    concerned = sums_at([*request.leavers, *request.holders], erased=True)
    erased, kept = (
        {test: RankSums.total(own[test] for own in clients.values()) for test in TESTS}
        for clients in (concerned, sums_at(request.remaining, erased=False))
    )
    untested = [name for name, own in concerned.items() if not any(s.pairs for s in own.values())]
    return [
        judge(erased, kept, at).model_copy(update={"untested": untested})
        for at in range(FIRST_NEW, len(lineup))
    ]
