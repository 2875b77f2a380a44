"""The mathematics of the methods that `regen` is set beside. See `docs/rivals.md`."""
