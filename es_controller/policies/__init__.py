"""Observation in, action out."""
