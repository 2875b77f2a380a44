"""The `fedunlearn` command."""
