"""The clients of an experiment, which are cut from one graph."""
