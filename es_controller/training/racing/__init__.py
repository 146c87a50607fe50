"""The default search: a race of starts, each of which adapts its own settings."""
