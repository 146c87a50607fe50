"""The search for a front or a grid: several small searches fill one archive."""
