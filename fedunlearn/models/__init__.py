"""Graph networks as functions of their weights, and the tensors that they read."""
