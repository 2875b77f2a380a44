"""The ServerApp: it reads the run config, and runs one task."""
