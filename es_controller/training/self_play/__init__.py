"""Self-play: the opponents are the run's own earlier policies."""
