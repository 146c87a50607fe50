"""Optimizers, objectives, bounds and restarts."""
