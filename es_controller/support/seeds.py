"""Every random number of a run comes from its seed and a place in the run, never from a rank or a clock."""

import enum
from typing import Any

import numpy as np

TEST_SEEDS = 10_000_000  # episode seeds below this are for tests only
NO_SEED = -1  # where none is known, or several episodes run together
MAX_EVALUATION_EPISODES = 1_000_000
# Separate ranges, all within 31 bits for environments that store a seed as an int32.
_VALIDATION_START, _CONFIRMATION_START, _TRAINING_START, _END = TEST_SEEDS, 100_000_000, 500_000_000, 2**31


class Stream(enum.IntEnum):
    SEARCH = 1
    TRAINING = 2
    VALIDATION = 3
    CONFIRMATION = 4
    SCOUTING = 5
    REPLAY = 6
    COLLECTION = 7
    RANDOM_ACTIONS = 8
    VAE = 9
    RNN = 10
    INITIAL_PARAMETERS = 11
    RACE = 12
    TAILS = 13
    ARCHIVE = 14


def generator(run_seed: int, stream: Stream, generation: int = 0) -> np.random.Generator:
    words = [stream, generation, run_seed]
    # numpy makes the same array of a list, but slowly.
    return np.random.default_rng(np.array(words, np.uint32) if 0 <= run_seed < 2**32 else words)


def training_seeds(run_seed: int, generation: int, count: int, stream: Stream = Stream.TRAINING) -> list[int]:
    return generator(run_seed, stream, generation).integers(_TRAINING_START, _END, count).tolist()


def training_seed_of_pair(seed: Any, pair: Any) -> Any:
    """Of numbers, or of arrays of them."""
    return _TRAINING_START + (seed - _TRAINING_START + pair) % (_END - _TRAINING_START)


def validation_seeds(run_seed: int, count: int) -> range:
    """The same at every evaluation, so that evaluations can be compared."""
    return _block(generator(run_seed, Stream.VALIDATION), _VALIDATION_START, _CONFIRMATION_START, count)


def confirmation_seeds(run_seed: int, generation: int, count: int) -> range:
    return _block(generator(run_seed, Stream.CONFIRMATION, generation), _CONFIRMATION_START, _TRAINING_START, count)


def _block(rng: np.random.Generator, low: int, high: int, count: int) -> range:
    first = int(rng.integers(low, high - MAX_EVALUATION_EPISODES))
    return range(first, first + count)
