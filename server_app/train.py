"""The tasks `check` and `train`."""

from pathlib import Path
from typing import Any

from flwr.serverapp import Grid

from fedunlearn.catalog import HISTORIES
from fedunlearn.console import Console
from fedunlearn.errors import DivergedError, FedunlearnError, InputError
from fedunlearn.settings import StoreSettings
from fedunlearn.store.ledger import Trained
from fedunlearn.store.manifest import FORMAT, MANIFEST, Manifest, read_manifest
from fedunlearn.store.tensors import Model
from fedunlearn.store.writer import create, require_vacant, writing
from fedunlearn.tables.agreement import Agreement, check_first_model
from fedunlearn.tables.folder import list_clients
from fedunlearn.tables.report import CheckReport
from fedunlearn.tables.survey import Survey
from fedunlearn.tasks import Task
from server_app.members import Members
from strategies.history import train_keeping
from strategies.method import check_settings


def run_check(grid: Grid, task: Task, console: Console) -> dict[str, Any]:
    settings, names = StoreSettings.parse(task.given.settings), list_clients(Path(task.federation))
    members = Members(grid, names, settings, task.given.columns, console)
    return CheckReport.of(*_survey_all(members)).model_dump()


def run_train(grid: Grid, task: Task, console: Console) -> None:
    store, federation, given = Path(task.store), Path(task.federation), task.given
    if store.is_relative_to(federation):
        raise InputError(f"{store} is inside the federation's folder. Name a store outside it.")
    settings, columns = StoreSettings.parse({}), given.columns
    resuming = given.resume and (store / MANIFEST).exists()
    if not resuming:
        require_vacant(store)
    elif (begun := read_manifest(store)).model:
        console.note(f"{store} is trained already; nothing is changed.")
        return
    else:
        settings, columns = StoreSettings.parse(begun.settings), begun.columns.updated(columns)
    settings = settings.updated(given.settings)
    check_settings(settings)
    kinds = [HISTORIES.load(name) for name in settings.keep]

    names = list_clients(federation)
    members = Members(grid, names, settings, columns, console)
    _, agreement = _survey_all(members)
    job = members.job_on(agreement)
    manifest = Manifest(
        format=FORMAT, federation=task.federation, columns=columns, settings=settings.as_json()
    )
    if not resuming:
        create(store, manifest)
    with writing(store) as writer:
        if writer.manifest.model:  # another `train` was quicker
            require_vacant(store)
        writer.commit(manifest)
        try:
            trained = train_keeping(job, names, kinds)
            kept = trained.kept(kinds)
        except DivergedError as error:
            raise DivergedError(f"{error}. Try `train --resume` with a lower rate.") from None
        model = Model(trained.model, settings.backbone, agreement.schema)
        entry = Trained(**members.describe(model, names, trained.cost))
        try:
            writer.land(entry, model, kept, columns=columns.fixed_to(agreement.read))
        except OSError as error:
            raise FedunlearnError(f"{error}\nFinish it with `train --resume`.") from None
    console.note(f"Trained in {trained.cost.rounds} rounds.")


def _survey_all(members: Members) -> tuple[dict[str, Survey], Agreement]:
    surveys, agreement = members.survey(list(members.federation.nodes))
    check_first_model(surveys, agreement, members.columns)
    return surveys, agreement
