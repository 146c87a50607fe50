"""Waiting for other ranks."""

import time

ANSWER_SECONDS = 0.002  # between two looks at the mail, on a rank that hands out jobs
STUCK_SECONDS = 3.0  # for rank 0's main thread to notice trouble, and for the workers to leave

_SHORTEST_NAP, _LONGEST_NAP = 5e-5, 2e-3


def nap(waited: float) -> None:
    """Sleep a little while polling: briefly at first, and never so often that an idle rank costs much of a core."""
    time.sleep(min(max(waited / 20, _SHORTEST_NAP), _LONGEST_NAP if waited < 1 else 5 * _LONGEST_NAP))
