"""Suites: grids of experiments, and the tables and plots of their results."""

from pathlib import Path

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("suites/*.toml"))}
# These time the product, and are no grids of experiments; see `fedunlearn.speed`.
MEASUREMENTS = ("speed", "scale")
