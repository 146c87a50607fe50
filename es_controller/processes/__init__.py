"""Child processes: starting them, talking to them, and leaving none behind."""
