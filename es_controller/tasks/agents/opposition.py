"""Who plays the other side. Like any condition, that follows from the episode's seed, on every back end alike."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from es_controller.kernels.jit import inlined, inlined_kernel, kernel
from es_controller.policies.actions import output_table
from es_controller.policies.nesting import Description
from es_controller.policies.seats import Player
from es_controller.tasks.disturbances import mixed

# Our side, the opponent's place in the line-up, the share of its moves that are random, and for how many it keeps
# each random move, as a power of two.
MATCH = np.dtype([("seed", "i8"), ("side", "i8"), ("opponent", "i8"), ("slips", "f8"), ("hold", "i8")])
_FEWEST_CHANCES = 2.0  # to slip, in a game; or else a champion in a game of one move would never play its own
_OF_THE_MATCH, _OF_A_MOVE = -100, -101  # streams of random numbers


class Opposition(NamedTuple):
    """Seeds 2k and 2k + 1 meet the same opponent, one on each side."""

    lineup: Sequence[Player]
    # If they are to slip, the usual steps of a game. A few fixed players would show a candidate little of it.
    game_length: float = 0.0

    def matches(self, seeds: Any) -> np.ndarray:
        matches = np.zeros(len(seeds), MATCH)
        matches["seed"], matches["side"] = seeds, np.mod(seeds, 2)
        matches["opponent"] = np.floor_divide(seeds, 2) % len(self.lineup)
        if self.lineup[0].is_random:
            matches["slips"] = 1.0
        elif self.game_length:
            _draw_slips(matches, float(self.game_length))
        return matches


@inlined
def _uniform(bits: np.uint64, number: int) -> float:
    return np.int64(mixed(bits, number) >> np.uint64(11)) / 2**53


@kernel
def _draw_slips(matches: np.ndarray, length: float) -> None:
    """A slip lasts from one move to the whole game, and a game has from one to nothing else, each on a log scale."""
    for match in matches:
        bits = mixed(np.uint64(match.seed // 2), _OF_THE_MATCH)
        match.hold = int(_uniform(bits, 0) * (math.log2(length) + 1))
        match.slips = max(length / 2**match.hold, _FEWEST_CHANCES) ** -_uniform(bits, 1)


@inlined_kernel
def slip(matches: np.ndarray, row: int, seat: int, move: int, outputs: np.ndarray, bounds: np.ndarray) -> bool:
    """Whether this move is a random one. If so, it fills a network's `outputs`."""
    match = matches[row]
    bits = mixed(mixed(np.uint64(match.seed), _OF_A_MOVE - seat), move >> match.hold)
    if _uniform(bits, 0) >= match.slips:
        return False
    for unit in range(len(outputs)):
        outputs[unit] = bounds[0, unit] + _uniform(bits, unit + 1) * (bounds[1, unit] - bounds[0, unit])
    return True


def bounds_of_slips(actions: Description) -> np.ndarray:
    """Those of the outputs, or a span of two where they have none."""
    low, high = output_table(actions)[-2:].astype(float)
    low = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high - 2, -1))
    return np.array([low, np.where(np.isfinite(high), high, low + 2)])
