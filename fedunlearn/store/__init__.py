"""The store: the current model, and the ledger of how it came to be. See `docs/store.md`."""
