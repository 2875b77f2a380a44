"""Real data, in a folder beside the checkout. The tests that need it are skipped without it."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
