"""Failures that end in one message and no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class FedunlearnError(Exception):
    """A run could not finish. The text says why, and holds none of a client's data."""

    exit_status = 1


class InputError(FedunlearnError):
    """The call, a setting or a file is wrong. The text names the place and the remedy."""

    exit_status = 2


class DivergedError(FedunlearnError):
    """A loss or a model is no longer finite. It fails one method, not the experiment."""


@contextmanager
def with_place(place: str) -> Iterator[None]:
    """Say in which file any mistake of the block is."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


@contextmanager
def with_remedy(remedy: str) -> Iterator[None]:
    """Add a line to any foreseen failure of the block."""
    try:
        yield
    except (FedunlearnError, OSError) as error:
        kind = type(error) if isinstance(error, FedunlearnError) else FedunlearnError
        raise kind(f"{error}\n{remedy}") from None
