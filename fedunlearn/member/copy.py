"""A member's copy of the model: one file in its `state` folder, which the next one replaces."""

import json
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError

from fedunlearn.errors import FedunlearnError
from fedunlearn.files import write_bytes
from fedunlearn.store.manifest import COPY
from fedunlearn.store.tensors import Model, read_metadata
from fedunlearn.tables.columns import Columns


@dataclass(frozen=True)
class Copy:
    """`columns` says how to read tables for it, and `warnings` what its users should know.

    `mark` is that of this member's last erasure that the model answers.
    """

    model: Model
    columns: Columns
    warnings: list[str]
    mark: str = ""

    def write(self, state: Path) -> None:
        content = self.model.to_bytes(
            sha256=self.model.sha256,
            columns=self.columns.model_dump(),
            warnings=self.warnings,
            mark=self.mark,
        )
        write_bytes(state / COPY, content)

    @classmethod
    def read(cls, state: Path) -> "Copy":
        content = (state / COPY).read_bytes()
        try:
            model, about = Model.from_bytes(content), json.loads(read_metadata(content))
            if model.sha256 == about["sha256"]:
                columns = Columns.model_validate(about["columns"])
                return cls(model, columns, about["warnings"], about.get("mark", ""))
        except (SafetensorError, ValueError, KeyError):
            pass
        raise FedunlearnError(
            f"{state / COPY} is damaged. The server's operator can send it again, with `rebind`."
        )
