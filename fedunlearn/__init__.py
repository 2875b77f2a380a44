"""Federated graph learning that can forget."""

import os

# Flower reads this once, when it is imported.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
