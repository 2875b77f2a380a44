"""Where a task finds its members: in a federation's folder, or on their own nodes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from flwr.serverapp import Grid

from fedunlearn.errors import InputError
from fedunlearn.settings import StoreSettings
from fedunlearn.store.manifest import Manifest
from fedunlearn.store.standing import bound_keys
from fedunlearn.tables.folder import MAX_CLIENTS, list_clients
from fedunlearn.tasks import Task
from strategies.roster import Roster
from strategies.seating import Seating, seat_clients


def enrol(
    grid: Grid, task: Task, keys: Mapping[str, str], settings: StoreSettings
) -> tuple[list[str], Seating]:
    """`keys` has the members of a training that is resumed. None of them drops out unsaid."""
    if task.federation:
        names = list_clients(Path(task.federation))
        return names, seat_clients(grid, names, settings.timeout)
    names = sorted({*keys, *task.given.members})
    if not 0 < len(names) <= MAX_CLIENTS or not all(names):
        raise InputError(f"name the members with --member, once for each of 1 to {MAX_CLIENTS:,}")
    return names, Roster(grid, dict.fromkeys(names, "") | dict(keys), enrolling=True)


def seating_of(grid: Grid, task: Task, manifest: Manifest, settings: StoreSettings) -> Seating:
    joiners = set(task.given.joiners) - set(manifest.members)
    if task.federation:
        return seat_clients(grid, sorted({*manifest.forgettable, *joiners}), settings.timeout)
    if manifest.federation:
        raise InputError(f"{task.store} has no members on a SuperLink, but a federation's folder.")
    keys = bound_keys(manifest.ledger) | dict.fromkeys(joiners, "")
    return Roster(grid, keys, enrolling=task.is_update)


def require_folders(task: Task, clients: Sequence[str]) -> None:
    if task.federation and not any(Path(task.federation, name).is_dir() for name in clients):
        raise InputError(
            f"the remaining clients' folders are not in {task.federation}. "
            "Say where they are with --federation."
        )
