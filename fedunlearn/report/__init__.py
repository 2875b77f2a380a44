"""Evidence as one self-contained page, for a store or an experiment. See `docs/evidence.md`."""
