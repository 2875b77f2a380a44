"""SCRUB and MEGU at the client. In both, the old model teaches the new; see `docs/sanity.md`."""
