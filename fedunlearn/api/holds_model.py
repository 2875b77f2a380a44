"""What a store and a member's state folder can both do: use their model."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from fedunlearn.api.calls import (
    AnyPath,
    absolute,
)

if TYPE_CHECKING:
    from torch_geometric.data import Data

    from fedunlearn.member.copy import Copy
    from fedunlearn.prediction import Prediction


class HoldsModel(ABC):
    def predict(self, folder: AnyPath) -> "Prediction":
        """Classify the nodes in a folder of tables. It need not be a member's, or have labels."""
        from fedunlearn.prediction import predict

        held = self._read()
        return predict(held.model, absolute(folder), held.columns, held.warnings)

    def graph(self, folder: AnyPath) -> "Data":
        """Encode a folder as the model reads it: `x`, `edge_index`, `ids` and `classes`."""
        from fedunlearn.prediction import as_torch_geometric

        held = self._read()
        return as_torch_geometric(held.model, absolute(folder), held.columns)

    @abstractmethod
    def _read(self) -> "Copy": ...
