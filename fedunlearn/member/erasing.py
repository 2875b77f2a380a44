"""The client steps of a request for nodes, edges or features. Only counts and marks go back."""

from pathlib import Path

from fedunlearn.erasure.contents import are_familiar, count_absent
from fedunlearn.erasure.request_file import count_also_held
from fedunlearn.errors import InputError
from fedunlearn.member.holding import TableHolding, tables_of
from fedunlearn.replies import require_amounts
from fedunlearn.steps import Client, Parcel, Step
from fedunlearn.vocabulary import Erasure


def _check_list(order: Parcel, reply: Parcel) -> None:
    for erasure in reply.values["erasures"]:
        Erasure.model_validate(erasure)


@Step.checked_by(_check_list)
def list_requests(client: Client, order: Parcel) -> Parcel:
    """Those that the server does not know of yet."""
    held = tables_of(client)
    new = held.source.book.after(held.marks.now)
    return Parcel(
        values={"erasures": [own.told_by(client.dice.client).model_dump() for own in new]}
    )


@Step.checked_by(lambda order, reply: require_amounts(reply.values, "absent"))
def count_absent_items(client: Client, order: Parcel) -> Parcel:
    """How much of what is to be erased now is gone from the tables already."""
    held = tables_of(client)
    book, tables = held.source.book, held.source.tables(held.marks.before)
    new = book.until(held.marks.now)[len(book.until(held.marks.before)) :]
    absent = sum(count_absent(own.kind, own.items, tables, book.key) for own in new)
    return Parcel(values={"absent": absent})


@Step
def require_same_ids(client: Client, order: Parcel) -> Parcel:
    """Erasures hold by id, so the column of ids may get another name, but no other values."""
    source = tables_of(client).source
    if (tables := source.tables(source.book.last_mark)).nodes and not are_familiar(
        tables, source.book
    ):
        raise InputError(
            f"{source.client}: the column '{source.columns.id}' has other ids than those by which "
            "it has erased, or may have, so erased data would come back. Keep the old ids."
        )
    return Parcel()


# On one machine, the command's user speaks for every client. These run in its own process.


@Step
def read_request(client: Client, order: Parcel) -> Parcel:
    source = _on_this_machine(client).source
    draft = source.draft(order.values["kind"], Path(order.values["file"]))
    erasure = draft.filing.told_by(source.client)
    return Parcel(values={"erasure": erasure.model_dump(), "notes": draft.notes})


@Step
def count_copies(client: Client, order: Parcel) -> Parcel:
    source = _on_this_machine(client).source
    try:
        count = count_also_held(source.book, source.columns.id, Path(order.values["file"]))
    except InputError:  # a damaged book is for the work to refuse, once the request is recorded
        count = 0
    return Parcel(values={"copies": count})


@Step
def file_request(client: Client, order: Parcel) -> Parcel:
    held = _on_this_machine(client)
    held.source.remember(held.marks.before)
    held.source.book.save()
    return Parcel()


def _on_this_machine(client: Client) -> TableHolding:
    if type(held := tables_of(client)) is not TableHolding:
        raise InputError("a member's requests are filed at its own machine")
    return held
