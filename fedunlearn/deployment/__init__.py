"""Setting up and running the machines of a deployment. See `docs/deployment.md`."""
