"""The tasks `check` and `train`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from flwr.serverapp import Grid

from fedunlearn.console import Console
from fedunlearn.errors import DivergedError, FedunlearnError, InputError, with_remedy
from fedunlearn.settings import StoreSettings
from fedunlearn.store.ledger import Trained
from fedunlearn.store.manifest import FORMAT, MANIFEST, Manifest, read_manifest
from fedunlearn.store.standing import bound_keys, request_states
from fedunlearn.store.tensors import Model
from fedunlearn.store.writer import create, require_vacant, writing
from fedunlearn.tables.agreement import Agreement, check_first_model
from fedunlearn.tables.columns import Columns
from fedunlearn.tables.report import CheckReport
from fedunlearn.tables.survey import Survey
from fedunlearn.tasks import Task
from server_app.delivery import deliver
from server_app.members import Members
from server_app.membership import taking_part
from server_app.seats import enrol
from strategies.choosing import threshold_for
from strategies.history import WatchedTraining
from strategies.method import check_settings, histories_to_keep


def run_check(grid: Grid, task: Task, console: Console) -> dict[str, Any]:
    settings = StoreSettings.parse(task.given.settings)
    names, seating = enrol(grid, task, {}, settings)
    members = Members(grid, seating, settings, task.given.columns, console)
    return CheckReport.of(*_survey(members, names)).model_dump()


def run_train(grid: Grid, task: Task, console: Console) -> None:
    store, given = Path(task.store), task.given
    if task.federation and store.is_relative_to(task.federation):
        raise InputError(f"{store} is inside the federation's folder. Name a store outside it.")
    resuming = given.resume and (store / MANIFEST).exists()
    if resuming:
        begun = read_manifest(store)
    else:
        require_vacant(store)
        begun = Manifest(format=FORMAT, federation="", columns=Columns(), settings={})
    if begun.model:
        console.note(f"{store} is trained already; nothing is changed.")
        return
    settings = StoreSettings.parse(begun.settings).updated(given.settings)
    columns = begun.columns.updated(given.columns)
    check_settings(settings)
    kinds = histories_to_keep(settings)
    everyone, seating = enrol(grid, task, bound_keys(begun.ledger), settings)
    names, absent = taking_part(everyone, given.without)
    members = Members(grid, seating, settings, columns, console)
    members.for_a_model = True
    _, agreement = _survey(members, names)
    job = members.job_on(agreement)
    manifest = begun.model_copy(
        update={**task.place(begun.superlink), "columns": columns, "settings": settings.as_json()}
    )
    manifest = members.binding(manifest, everyone)
    if not resuming:
        console.notes(_requests_next_door(store, task.federation))
        create(store, manifest)
    with writing(store) as writer:
        if writer.manifest.head not in (begun.head, manifest.head):
            raise FedunlearnError(f"another command has changed {store} meanwhile. Try again.")
        writer.commit(manifest)
        members.save_rounds_in(store)
        with with_remedy("Finish the training with `train --resume`."):
            try:
                trained = WatchedTraining(job, names, kinds)
                kept = trained.kept(job, kinds).records
            except DivergedError as error:
                raise DivergedError(f"{error}. Try a lower rate.") from None
            with job.federation.meter(trained.cost) as cost:
                threshold = threshold_for(job, names, trained.model)
            model = Model(trained.model, settings.backbone, agreement.schema, threshold)
            columns = columns.fixed_to(agreement.read)
            quality, made = deliver(members, writer, model, names, columns, cost)
            entry = Trained(**made, absent=absent)
            writer.land(entry, model, kept, columns=columns, quality=quality)
    console.note(f"Trained in {cost.rounds} rounds.")


def _survey(members: Members, names: list[str]) -> tuple[dict[str, Survey], Agreement]:
    surveys, agreement = members.survey(names)
    check_first_model(surveys, agreement, members.columns)
    return surveys, agreement


def _requests_next_door(store: Path, federation: str) -> Iterator[str]:
    """Nothing is written into a federation's folder, so only its other stores know of these."""
    for path in sorted(store.parent.glob(f"*/{MANIFEST}")) if federation else ():
        with suppress(FedunlearnError, OSError):
            other = read_manifest(path.parent)
            if other.federation == federation and request_states(other.ledger):
                yield (
                    f"{path.parent} has forgotten data of these tables, which this new store will "
                    "learn if it is still in them. To keep it out, use `update` on that store."
                )
