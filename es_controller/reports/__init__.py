"""Readers of runs: curves, advice, videos and the HTML report."""
