"""Graphs: where they come from, and how an experiment deals them out to clients."""
