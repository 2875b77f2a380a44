"""Requests for nodes, edges and features. Clients file them, and the server learns of them here."""

import shlex
from collections.abc import Sequence

from fedunlearn.errors import InputError
from fedunlearn.member import erasing
from fedunlearn.steps import Parcel
from fedunlearn.tasks import Arguments
from fedunlearn.vocabulary import Erasure, Marks
from strategies.federation import Call, Federation


def read_request(federation: Federation, given: Arguments) -> tuple[list[Erasure], list[str]]:
    """Have the clients `at` read the user's file. Returns what they found, and their notes."""
    order = Parcel(values={"kind": given.kind, "file": given.file})
    replies = [
        own.values for own in federation.ask(Call(erasing.read_request, given.at, order)).values()
    ]
    notes = [note for reply in replies for note in reply["notes"]]
    return [Erasure(**reply["erasure"]) for reply in replies], notes


def other_copies(federation: Federation, given: Arguments, members: Sequence[str]) -> list[str]:
    """A note for each other member with the same ids, which may or may not be the same people."""
    others = [name for name in members if name not in given.at and given.kind == "nodes"]
    replies = federation.ask(
        Call(erasing.count_copies, others, Parcel(values={"file": given.file}))
    )
    return [
        f"{name} has also held {count:,} of these ids, and its copy stays. If that is the same "
        f"customer, make a request with --at {shlex.quote(name)} too."
        for name, reply in replies.items()
        if (count := reply.values["copies"])
    ]


def file_request(federation: Federation, clients: Sequence[str]) -> None:
    federation.ask(Call(erasing.file_request, clients))


def unknown_requests(federation: Federation, clients: Sequence[str]) -> list[Erasure]:
    """Those that come after the federation's marks. No client can file one for another."""
    replies = federation.ask(Call(erasing.list_requests, clients))
    return [
        Erasure(**erasure | {"client": name})
        for name, reply in replies.items()
        for erasure in reply.values["erasures"]
    ]


def require_same_ids(federation: Federation, clients: Sequence[str]) -> None:
    if concerned := [name for name in clients if federation.marks.get(name, Marks()).now]:
        federation.ask(Call(erasing.require_same_ids, concerned))


def require_erased_data(
    federation: Federation, holders: Sequence[str], method: str, exact: str
) -> None:
    for name, reply in federation.ask(Call(erasing.count_absent_items, holders)).items():
        if absent := reply.values["absent"]:
            raise InputError(
                f"{name}: {absent:,} of the items to erase are not in its tables, or are erased "
                f"already, and '{method}' works on them. --method {exact} does not, and is exact."
            )
