"""The task `replay`: serve the latest request again, and compare the models. No model is kept."""

from pathlib import Path
from typing import Any, cast

from flwr.serverapp import Grid

from fedunlearn.console import Console
from fedunlearn.errors import FedunlearnError
from fedunlearn.settings import ReplaySettings, StoreSettings
from fedunlearn.store.integrity import Replay, why_no_replay
from fedunlearn.store.ledger import Replayed, Served
from fedunlearn.store.manifest import Manifest
from fedunlearn.store.reader import read_model
from fedunlearn.store.standing import as_last_recorded
from fedunlearn.store.tensors import Model
from fedunlearn.store.writer import writing
from fedunlearn.tasks import Task
from fedunlearn.versions import library_versions
from server_app.members import Members
from server_app.seats import require_folders, seating_of
from strategies.choosing import threshold_for
from strategies.method import Past, load_method
from strategies.request import Request


def run_replay(grid: Grid, task: Task, console: Console) -> dict[str, Any]:
    store = Path(task.store)
    manifest, model = read_model(store)
    if refusal := why_no_replay(manifest):
        return refusal.model_dump()
    served = cast(Served, manifest.latest)
    replay = _replay(grid, task, console, manifest, served, model)
    if replay.outcome != "cannot replay":
        try:
            _record(store, Replayed(requests=served.requests, same=replay.outcome == "same"))
        except (FedunlearnError, OSError) as error:
            console.note(f"note: the replay is not recorded, so no report will show it: {error}")
    return replay.model_dump()


def _replay(
    grid: Grid, task: Task, console: Console, manifest: Manifest, served: Served, stored: Model
) -> Replay:
    recorded = as_last_recorded(manifest.ledger)
    requests = [recorded[key] for key in served.requests]
    leavers = sorted({name for request in requests for name in request.leavers})
    today = ReplaySettings.parse(task.given.settings)
    settings = StoreSettings.parse(served.settings | today.as_json())
    require_folders(task, served.clients)
    seating = seating_of(grid, task, manifest, settings)
    members = Members(grid, seating, settings, manifest.columns, console, manifest.marks())
    _, agreement = members.survey(served.clients)

    # A table that was only saved in another way gives the same model, so a change is no proof.
    if not agreement.findings.problems and agreement.schema.identity() == stored.schema.identity():
        job, request = members.job_on(agreement), Request([*served.clients, *leavers], leavers)
        method = load_method(served.method, settings)
        weights = method.serve(served.method, job, request, Past({}, {})).model
        threshold = threshold_for(job, served.clients, weights)
        members.dismiss(served.clients)
        if Model(weights, settings.backbone, agreement.schema, threshold).sha256 == served.sha256:
            names = ", ".join(served.clients)
            return Replay(outcome="same", detail=f"the tables of {names} give the very same model.")
    if excuses := _changes(served, members):
        detail = " ".join([f"{'; '.join(excuses)}.", *agreement.findings.problems[:1]])
        return Replay(outcome="cannot replay", detail=detail)
    return Replay(
        outcome="differs", detail="the same tables, settings and platform give another model."
    )


def _changes(served: Served, members: Members) -> list[str]:
    """All that may account for another model, other than an altered store."""
    changes = []
    for part, text in (("tables", "the tables"), ("platform", "the platform")):
        differing = [
            name
            for name, then in served.sources.items()
            if getattr(then, part) != getattr(members.sources[name], part)
        ]
        changes += [f"{text} of {', '.join(differing)} changed"] if differing else []
    now = library_versions()
    if other := [key for key, value in now.items() if served.versions.get(key) != value]:
        changes.append(f"this is another platform, by its {', '.join(other)}")
    if not served.sources:
        changes.append("the ledger has no fingerprints of the tables, which may have changed")
    if members.settings.device != "cpu":
        changes.append("a GPU does not repeat its sums bit for bit")
    return changes


def _record(store: Path, entry: Replayed) -> None:
    with writing(store) as writer:
        earlier = [own for own in writer.manifest.ledger if isinstance(own, Replayed | Served)]
        if earlier[-1].content() != entry.content():
            writer.commit(writer.manifest.adding(entry))
