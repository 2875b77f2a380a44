"""From a model's scores to labels, and how good those are for each class. See `docs/model.md`."""
