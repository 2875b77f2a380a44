"""The life cycle in Python. The commands of the same names call this; see `docs/api.md`."""

from fedunlearn.api.calls import Deployment, What
from fedunlearn.api.state import State
from fedunlearn.api.store import How, Store, check, train
from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.tables.columns import Columns

__all__ = [
    "Columns",
    "Deployment",
    "FedunlearnError",
    "How",
    "InputError",
    "State",
    "Store",
    "What",
    "check",
    "train",
]
