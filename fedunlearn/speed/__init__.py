"""Measuring speed and scale. See `docs/speed.md`."""
