"""A member's own side of a deployment."""

from typing import TYPE_CHECKING, Unpack

from fedunlearn.api.calls import AnyPath, What, absolute, request_file
from fedunlearn.api.holds_model import HoldsModel
from fedunlearn.errors import InputError
from fedunlearn.store.manifest import COPY
from fedunlearn.store.status import CurrentModel
from fedunlearn.vocabulary import Erasure

if TYPE_CHECKING:
    from fedunlearn.member.copy import Copy
    from fedunlearn.member.desk import Desk, Filed


class State(HoldsModel):
    """A member's `state` folder, with the model that it was sent last."""

    def __init__(self, path: AnyPath) -> None:
        self.path = absolute(path)
        if not (self.path / COPY).is_file():
            raise InputError(f"{self.path} has no {COPY}. A member gets one when training ends.")

    def model(self) -> CurrentModel:
        return CurrentModel(path=str(self.path / COPY), sha256=self._read().model.sha256)

    def waiting(self) -> list[Erasure]:
        """The requests that are filed here, and that this copy of the model does not answer."""
        return self._desk().waiting()

    def erase(self, data: AnyPath, *, dry_run: bool = False, **what: Unpack[What]) -> "Filed":
        """File a request for a part of the tables in `data`. The server's `resume` serves it."""
        if not (named := request_file(what)):
            raise InputError("name a file of nodes, edges or features to erase")
        return self._desk().file(absolute(data), *named, dry_run=dry_run)

    def _desk(self) -> "Desk":
        from fedunlearn.member.desk import Desk

        return Desk(self.path)

    def _read(self) -> "Copy":
        return self._desk().copy_with_warnings()
