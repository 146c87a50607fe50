"""Batches in, outcomes out in episode order, whoever ran them."""
