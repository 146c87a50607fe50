"""Evaluators run the jobs of a problem and return the outcomes in episode order, whoever ran them."""
