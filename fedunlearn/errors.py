"""Failures that end in one message and no traceback."""


class FedunlearnError(Exception):
    """A run could not finish. The text says why, and holds none of a client's data."""

    exit_status = 1


class InputError(FedunlearnError):
    """The call, a setting or a file is wrong. The text names the place and the remedy."""

    exit_status = 2


class DivergedError(FedunlearnError):
    """A loss or a model is no longer finite. It fails one method, not the experiment."""
