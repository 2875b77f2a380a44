"""What the server does round by round: one Flower strategy a file."""
