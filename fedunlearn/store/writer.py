"""Changing a store. Killed at any point, it leaves the old state or the new."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.files import partial_of, remove, sync, write_bytes, written_whole
from fedunlearn.store.ledger import Purged, Served, Trained
from fedunlearn.store.manifest import (
    CHECKPOINTS,
    MANIFEST,
    MODELS,
    Manifest,
    StoredFile,
    read_manifest,
    write_manifest,
)
from fedunlearn.store.states import purge_states
from fedunlearn.store.tensors import Histories, Model, histories_to_bytes

LOCK = "lock"


class Writer:
    """Whoever has one holds the store's lock."""

    def __init__(self, path: Path) -> None:
        self.path, self.manifest = path, read_manifest(path)

    def commit(self, manifest: Manifest) -> None:
        write_manifest(self.path, manifest)
        self.manifest = manifest

    def land(
        self, entry: Trained | Served, model: Model, histories: Histories, **changes: Any
    ) -> None:
        """Make `model` the current one, with `changes` to the manifest. Delete what it replaces."""
        number = len(self.manifest.ledger) + 1
        try:
            files = {"model": self._put(f"model-{number}", model.to_bytes()), "history": None}
            if histories:
                files["history"] = self._put(f"history-{number}", histories_to_bytes(histories))
            self.commit(self.manifest.adding(entry, **files, **changes))
        finally:
            self.manifest = read_manifest(self.path)  # an interrupt may have come after the commit
            self.purge()

    def purge(self) -> None:
        """Delete all that the manifest no longer names. Only then is a request done."""
        manifest = self.manifest
        named = {self.path / file.path for file in (manifest.model, manifest.history) if file}
        if not manifest.work_waits and (self.path / CHECKPOINTS).exists():
            remove(self.path / CHECKPOINTS)
            sync(self.path)
        if (folder := self.path / MODELS).is_dir():
            for path in set(folder.iterdir()) - named:
                remove(path)
            sync(folder)
        purge_states(self.path, manifest.members)
        if manifest.ledger and isinstance(manifest.ledger[-1], Served):
            self.commit(manifest.adding(Purged()))

    def _put(self, name: str, content: bytes) -> StoredFile:
        path = f"{MODELS}/{name}.safetensors"
        (self.path / MODELS).mkdir(exist_ok=True)
        write_bytes(self.path / path, content)
        return StoredFile(path=path, sha256=hashlib.sha256(content).hexdigest())


@contextmanager
def writing(store: Path) -> Iterator[Writer]:
    """Open a store to change it, and first finish what a writer that was killed left undone."""
    read_manifest(store)  # so that no lock is left in a folder that is not a store
    with _locked(store):
        writer = Writer(store)
        writer.purge()
        yield writer


def require_vacant(store: Path) -> None:
    if (store / MANIFEST).exists():
        unfinished = read_manifest(store).model is None
        remedy = "For new exports use `update`: a new store would know of none of its requests."
        remedy = "Its training has not finished: add --resume." if unfinished else remedy
        raise InputError(f"{store} is a store already, and `train` never overwrites one. {remedy}")
    ours = {store / LOCK, partial_of(store / MANIFEST)}
    if store.exists() and not (store.is_dir() and set(store.iterdir()) <= ours):
        raise InputError(f"{store} exists, and is not an empty folder. Name a new store.")


def create(store: Path, manifest: Manifest) -> None:
    """A folder appears under the store's name only with its manifest in it."""
    if store.exists():
        with _locked(store):
            require_vacant(store)
            write_manifest(store, manifest)
        return
    store.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(store) as partial:  # a rename, which fails if another `train` was quicker
        partial.mkdir()
        write_manifest(partial, manifest)


@contextmanager
def _locked(store: Path) -> Iterator[None]:
    try:
        lock = FileLock(store / LOCK).acquire(blocking=False)
    except Timeout:
        raise FedunlearnError(
            f"{store} is locked: another command is changing it. Try again when that has ended."
        ) from None
    with lock:
        yield
