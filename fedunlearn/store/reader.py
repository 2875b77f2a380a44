"""Reading a store, which needs no lock and no right to write."""

from pathlib import Path

from fedunlearn.errors import FedunlearnError
from fedunlearn.store.manifest import Manifest, read_manifest, read_trained
from fedunlearn.store.tensors import Histories, Model, histories_from_bytes, read_checked


def read_model(store: Path) -> tuple[Manifest, Model]:
    while True:
        manifest = read_trained(store)
        if manifest.model is None:
            raise FedunlearnError(f"{store} has lost its model. Restore it from a copy.")
        try:
            return manifest, Model.from_bytes(read_checked(store, manifest.model))
        except FileNotFoundError as error:
            if read_manifest(store).model == manifest.model:  # else a writer has just replaced it
                raise FedunlearnError(f"{error.filename} is missing. Restore it.") from None


def read_histories(store: Path, manifest: Manifest) -> Histories:
    return histories_from_bytes(read_checked(store, manifest.history)) if manifest.history else {}
