"""Federated graph learning that can forget."""

import os

# As in pyproject.toml. `flwr run` runs this code without installing it, so no metadata has it.
__version__ = "0.2.0"

# Flower reads this once, when it is imported.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
