"""The tasks `plan` and `plan-update`: what would happen, as far as the clients can tell."""

from typing import Any

from flwr.serverapp import Grid

from fedunlearn.console import Console
from fedunlearn.errors import FedunlearnError
from fedunlearn.tasks import Task
from server_app.intake import Intake
from server_app.membership import notes_on_members

COPIES = "The remaining members' copies will be replaced. A leaver's own is out of reach."
QUEUED = "For now it will only be recorded. All of this happens at `forget --resume`."
REVEALING = (
    "'{}' sends the server updates that are made from the erased data, and can show it. The "
    "default method does not."
)


def run_plan(grid: Grid, task: Task, console: Console) -> dict[str, Any]:
    intake = Intake(grid, task, console)
    try:
        found = _foresee(intake, task)
    except FedunlearnError as error:
        found = {"problems": [str(error)]}
    return intake.work.plan.model_dump() | found | {"changed": intake.service.changed}


def _foresee(intake: Intake, task: Task) -> dict[str, list[str]]:
    """The plan's `problems`, or else its `notes`."""
    intake.members.require_online(intake.work.request.remaining)
    intake.collect()
    work, plan = intake.work, intake.work.plan
    if not plan.has_work:
        late = ", ".join(intake.late_members())
        return {"notes": [f"The current model will be sent to {late}."] if late else intake.notes}
    notes = list(intake.notes)
    if task.given.queue:
        notes.append(QUEUED)
    if not task.federation:
        notes.append(COPIES)
    notes += notes_on_members(intake.manifest, task, plan)
    if plan.guarantee == "approximate":
        intake.members.job_as_before(intake.old.schema, plan.remaining)
        if work.method.asks_leavers and work.request.holders:
            notes.append(REVEALING.format(plan.method))
        return {"notes": notes}
    agreement = intake.service.agree()
    if agreement.findings.problems:
        return {"problems": agreement.findings.problems}
    return {"notes": notes + intake.service.changes(agreement)}
