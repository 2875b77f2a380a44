"""The ClientApp as one would first write it: torch-geometric at the top, and no cached graph."""

import torch_geometric  # noqa: F401

from client_app.app import app
from fedunlearn.member.holding import TableHolding
from fedunlearn.member.site import SiteHolding

SiteHolding.read_graph = TableHolding.read_graph  # type: ignore[method-assign]

__all__ = ["app"]
