"""The tasks `forget` and `update`: take the requests in, record them, and serve them."""

from pathlib import Path

from flwr.serverapp import Grid

from fedunlearn.console import Console
from fedunlearn.errors import InputError, with_remedy
from fedunlearn.store.writer import writing
from fedunlearn.tasks import Task
from server_app.copies import send_copies
from server_app.intake import Intake

ERASED_ALREADY = "That has been erased already, so nothing is changed."
NOTHING_WAITS = "no request is waiting, and the ledger's finished ones cannot be changed."
WITHOUT = "--without NAME leaves out a member that cannot be reached."
PENDING = (
    "The request is recorded, and pending. Finish it with `forget --resume`; add --without NAME "
    "to go on without a member that cannot take part."
)
NOT_UPDATED = "The store has its old model. Mend the cause, and repeat the command."


def run_forget(grid: Grid, task: Task, console: Console) -> None:
    with writing(Path(task.store)) as writer:
        intake = Intake(grid, task, console)
        with with_remedy("Nothing is forgotten. Ask again."):
            intake.file()
            intake.record(writer)
        if task.given.queue:
            return
        with with_remedy(PENDING if intake.work.entries else WITHOUT):
            intake.collect()
        if intake.work.entries:
            with with_remedy(PENDING):
                intake.record(writer)
                intake.service.run(writer)
        elif task.given.at:
            console.note(ERASED_ALREADY)
        elif task.given.reference or task.given.received:
            raise InputError(NOTHING_WAITS)
        elif late := intake.late_members():
            with with_remedy(WITHOUT):
                send_copies(grid, writer, late, intake.work.settings, console)


def run_update(grid: Grid, task: Task, console: Console) -> None:
    with writing(Path(task.store)) as writer, with_remedy(NOT_UPDATED):
        intake = Intake(grid, task, console)
        intake.collect()
        intake.record(writer)
        intake.service.run(writer)
