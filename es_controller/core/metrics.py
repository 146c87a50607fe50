"""The names of what every episode yields. Each recorded key of the last step's `info` is a metric too."""

from collections.abc import Mapping
from typing import Any

import numpy as np

Metrics = Mapping[str, np.ndarray]  # by name, with a value for each episode

RETURN = "return"  # NaN if the episode met NaN or infinity
STEPS = "steps"
CUT = "cut"  # 1 if our step limit ended the episode
STALLED = "stalled"  # 1 if the stall limit did
AIDED_RETURN = "aided_return"  # with the shifts and penalties of the training aids
FAILED = "failed"  # 1 or 0, for `--replay`; NaN if nothing says what a failure is
EPISODE_METRICS = (RETURN, STEPS, CUT, STALLED, AIDED_RETURN, FAILED)

INFO_PREFIX = "info_"  # before a key of `info`
SUCCESS = "is_success"  # the key that is recorded unasked
WIN, DRAW, LOSS = OUTCOMES = "win", "draw", "loss"  # keys that are 1 or 0 against an opponent


def outcomes_of(lead: Any) -> dict[str, Any]:
    """From our side's return less the other's: a number, or an array of them."""
    return {WIN: lead > 0, DRAW: lead == 0, LOSS: lead < 0}
