"""`python -m fedunlearn`."""

from fedunlearn.cli.main import run

run()
