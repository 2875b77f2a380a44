"""Reading a store, which needs no lock and no right to write."""

from pathlib import Path

from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.store.manifest import Manifest, read_manifest
from fedunlearn.store.tensors import Histories, Model, histories_from_bytes, read_checked


def read_model(store: Path) -> tuple[Manifest, Model]:
    while True:
        manifest = read_manifest(store)
        if manifest.model is None:
            raise InputError(f"{store} has no model yet. Finish it with `train --resume`.")
        try:
            return manifest, Model.from_bytes(read_checked(store, manifest.model))
        except FileNotFoundError as error:
            if read_manifest(store).model == manifest.model:  # else a writer has just replaced it
                raise FedunlearnError(f"{error.filename} is missing. Restore it.") from None


def read_histories(store: Path, manifest: Manifest) -> Histories:
    return histories_from_bytes(read_checked(store, manifest.history)) if manifest.history else {}
