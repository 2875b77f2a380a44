"""Suites: grids of experiments, and the tables and plots of their results."""
