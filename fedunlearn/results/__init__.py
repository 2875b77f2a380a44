"""What an experiment leaves behind: `results.json`, a table and a plot."""
