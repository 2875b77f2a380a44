"""Evidence as one self-contained page. See `docs/evidence.md`."""
