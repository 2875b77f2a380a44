"""The task `rebind`, and sending the model to members that have missed it."""

from pathlib import Path

from flwr.serverapp import Grid

from fedunlearn.console import Console
from fedunlearn.deployment.keys import fingerprint, read_public_key
from fedunlearn.errors import InputError, with_remedy
from fedunlearn.options import choose
from fedunlearn.settings import StoreSettings
from fedunlearn.store.manifest import read_manifest
from fedunlearn.store.reader import read_model
from fedunlearn.store.standing import bound_keys, inexact, unserved
from fedunlearn.store.writer import Writer, writing
from fedunlearn.tasks import Task
from server_app.delivery import hand_over
from server_app.members import Members
from strategies.roster import Roster


def run_rebind(grid: Grid, task: Task, console: Console) -> None:
    given = task.given
    if read_manifest(Path(task.store)).federation or len(given.members) != 1:
        raise InputError("`rebind` takes one member of a store that was trained on a SuperLink.")
    key = fingerprint(read_public_key(Path(given.key)))
    with writing(Path(task.store)) as writer:
        manifest, keys = writer.manifest, bound_keys(writer.manifest.ledger)
        name = choose("member", given.members[0], manifest.members or keys)
        if owners := [other for other in keys if keys[other] == key and other != name]:
            raise InputError(f"{given.key} is the key of {owners[0]}.")
        settings = StoreSettings.parse(manifest.settings).updated(given.settings)
        roster = Roster(grid, {name: key})
        if roster.by_name_alone:
            raise InputError("without TLS there are no keys, and a node needs only its name.")
        # A step without a model, which a node takes only if it goes by that name.
        with with_remedy("Nothing is changed. Register the key, and start the new machine first."):
            Members(grid, roster, settings, manifest.columns, console).dismiss([name])
        writer.commit(manifest.binding({name: key}))
        console.note(f"{name} is bound to {key}")
        if manifest.model and not unserved(manifest.ledger):
            with with_remedy("The new key is recorded. Run this again to send the model."):
                send_copies(grid, writer, [name], settings, console)
        else:
            console.note("It gets the model once --resume has finished the work that waits.")


def send_copies(
    grid: Grid, writer: Writer, names: list[str], settings: StoreSettings, console: Console
) -> None:
    manifest, model = read_model(writer.path)
    roster, approximate = Roster(grid, bound_keys(manifest.ledger)), bool(inexact(manifest.ledger))
    members = Members(grid, roster, settings, manifest.columns, console, manifest.marks())
    hand_over(members, writer, model, names, manifest.columns, approximate=approximate, score=False)
    console.note(f"Sent the model to {', '.join(names)}.")
