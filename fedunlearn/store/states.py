"""The clients' own folders in a store, where all run on one machine."""

from collections.abc import Collection
from pathlib import Path

from fedunlearn.erasure.book import reduce_to_erasures
from fedunlearn.files import remove, sync
from fedunlearn.store.manifest import CLIENTS, LEAVERS


def state_of(store: Path, client: str) -> Path:
    kept = store / LEAVERS / client
    return kept if kept.is_dir() else store / CLIENTS / client


def purge_states(store: Path, members: Collection[str]) -> None:
    """Of a leaver, only what it had erased stays on record: it may come back with those rows."""
    for state in [*store.glob(f"{LEAVERS}/*"), *store.glob(f"{CLIENTS}/*")]:
        is_member = state.name in members
        if not (is_member or reduce_to_erasures(state)):
            remove(state)
        elif state != (place := store / (CLIENTS if is_member else LEAVERS) / state.name):
            place.parent.mkdir(exist_ok=True)
            remove(place)
            state.rename(place)
    for folder in filter(Path.is_dir, (store / CLIENTS, store / LEAVERS)):
        sync(folder)
