"""The ClientApp: from a message to a local step, and back."""
