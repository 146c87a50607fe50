"""The ways in which a race begins a search. None knows a task: all sizes are relative to what the run has measured."""

from typing import NamedTuple

import numpy as np

LINEAR, HIDDEN, RECURRENT = POLICIES = "linear", "hidden", "recurrent"


class Recipe(NamedTuple):
    policy: str
    reach: float  # how far the first candidates move a unit's input, for features of unit size
    is_short: bool = False  # its episodes begin short, unless it has a reward shift
    cancels: float = 0.0  # the reward shift takes back this multiple of what the first policy earns in a step


# The likeliest come first, as a small budget never reaches the others.
PLANNED = (
    Recipe(LINEAR, 0.6),
    Recipe(HIDDEN, 1.5, is_short=True),
    Recipe(LINEAR, 0.15, is_short=True, cancels=1.0),
    Recipe(HIDDEN, 0.4, is_short=True, cancels=1.0),
    Recipe(RECURRENT, 1.0, is_short=True),
    Recipe(HIDDEN, 2.5),
    Recipe(RECURRENT, 0.7),
    Recipe(LINEAR, 3.0, cancels=-0.2),
)


def another(leader: Recipe, rng: np.random.Generator) -> Recipe:
    """For a restart. Each part is as likely to be the leader's as to be drawn anew."""
    drawn = Recipe(
        POLICIES[rng.integers(len(POLICIES))],
        float(np.exp(rng.uniform(np.log(0.15), np.log(4)))),
        bool(rng.integers(2)),
        float(rng.choice([0.0, 0.0, 1.0, -0.2])),
    )
    return Recipe._make(pair[rng.integers(2)] for pair in zip(leader, drawn, strict=True))
