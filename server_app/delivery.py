"""A model's last round: members test it and, in a deployment, replace their copies with it."""

from collections.abc import Sequence
from typing import Any

from fedunlearn.graphs.graph import Part
from fedunlearn.member.site import replace_copy
from fedunlearn.quality.curves import quality_of
from fedunlearn.quality.figures import Quality
from fedunlearn.quality.steps import count_scores
from fedunlearn.steps import Parcel
from fedunlearn.store.ledger import Delivered, Tested
from fedunlearn.store.tensors import Model
from fedunlearn.store.writer import Writer
from fedunlearn.tables.columns import Columns
from fedunlearn.versions import library_versions
from server_app.members import Members
from strategies.adding_up import exact_total
from strategies.federation import Call, Cost
from strategies.roster import Roster

APPROXIMATE = "A request was served approximately, so some of its data may be left in this model."


def deliver(
    members: Members,
    writer: Writer,
    model: Model,
    clients: Sequence[str],
    columns: Columns,
    cost: Cost,
    *,
    approximate: bool = False,
) -> tuple[Quality | None, dict[str, Any]]:
    """Return a new model's figures by class, and the fields that the ledger has for any model."""
    replies = hand_over(members, writer, model, clients, columns, approximate=approximate)
    counts = exact_total(replies, "counts")
    quality = quality_of(
        model.schema.classes,
        counts["histograms"].numpy(),
        counts["answers"].numpy(),
        model.threshold,
    )
    answers = {name: reply.arrays["counts"]["answers"].long() for name, reply in replies.items()}
    return quality, {
        "clients": clients,
        "sha256": model.sha256,
        "accuracy": quality and quality.accuracy,
        "tested": {
            name: Tested(nodes=int(own.sum()), correct=int(own[:, 1].sum()))
            for name, own in answers.items()
        },
        "quality_sha256": quality and quality.digest(),
        "rounds": cost.rounds,
        "seconds": round(cost.seconds, 2),
        "settings": members.settings.as_json(),
        "columns": columns,
        "versions": library_versions(),
        "sources": members.sources,
    }


def hand_over(
    members: Members,
    writer: Writer,
    model: Model,
    clients: Sequence[str],
    columns: Columns,
    *,
    approximate: bool,
    score: bool = True,
) -> dict[str, Parcel]:
    """The ledger records who has confirmed, even if others fail."""
    members.brief(model.schema)
    deployed = isinstance(members.federation.seating, Roster)
    values = {
        "sha256": model.sha256,
        "columns": columns.model_dump(),
        "warnings": [APPROXIMATE] if approximate else [],
        "score": score,
        "part": Part.TEST,
        "classes": len(model.schema.classes),
        "threshold": model.threshold and model.threshold.model_dump(),
    }
    order, answered = Parcel({"model": model.weights}, values), set[str]()
    try:
        call = Call(replace_copy if deployed else count_scores, clients, order)
        return members.federation.ask(call, answered=answered)
    finally:
        if deployed and answered:
            receipt = Delivered(sha256=model.sha256, confirmed=sorted(answered))
            writer.commit(writer.manifest.adding(receipt))
