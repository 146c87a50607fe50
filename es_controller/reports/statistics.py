"""Statistics over training seeds, after Agarwal et al. 2021, "Deep RL at the Edge of the Statistical Precipice"."""

import functools
import itertools
import math

import numpy as np

SIGNIFICANCE = 0.05
_DRAWS, _MOST_CELLS = 20_000, 20_000_000


def _draws_for(count: int) -> int:
    return min(_DRAWS, _MOST_CELLS // count)


def _middle_half(count: int) -> slice:
    return slice(count // 4, count - count // 4)


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """Along the first axis: the mean without the lowest and the highest quarter."""
    return np.sort(scores, axis=0)[_middle_half(len(scores))].mean(axis=0)


def bootstrap_interval(scores: np.ndarray) -> np.ndarray:
    """Along the first axis: the ends of the 95% percentile bootstrap interval of the interquartile mean."""
    weights, ordered = _resampling_weights(len(scores)), np.sort(scores, axis=0)
    if scores.ndim > 1:  # a band of many points is drawn well enough from fewer
        weights = weights[: _DRAWS // 10]
    ends = np.quantile(weights @ ordered, [SIGNIFICANCE / 2, 1 - SIGNIFICANCE / 2], axis=0)
    return np.clip(ends, ordered[0], ordered[-1])  # rounding must not put equal scores outside their interval


@functools.lru_cache(4)
def _resampling_weights(count: int) -> np.ndarray:
    """(draws, count). The interquartile mean of a resample is a weighted sum of the sorted scores."""
    draws = _draws_for(count)
    kept = np.sort(np.random.default_rng(0).integers(count, size=(draws, count)), axis=1)[:, _middle_half(count)]
    cells = kept + count * np.arange(draws)[:, None]
    return np.bincount(cells.ravel(), minlength=draws * count).reshape(draws, count) / kept.shape[1]


def probability_of_improvement(ours: np.ndarray, theirs: np.ndarray) -> float:
    """That a run of ours scores above a run of theirs. A tie counts half."""
    return float((np.sign(ours[:, None] - theirs).mean() + 1) / 2)


def p_value(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Of the two-sided Mann-Whitney test, by permutation, so that it holds with few seeds and with ties."""
    pooled = np.concatenate([ours, theirs])
    lead = np.sign(pooled[:, None] - pooled).sum(axis=1)  # twice the rank, less its mean
    if math.comb(len(pooled), len(ours)) <= _DRAWS:
        sums = lead[np.array(list(itertools.combinations(range(len(pooled)), len(ours))))].sum(axis=1)
    else:
        shuffled = np.random.default_rng(0).permuted(np.tile(lead, (_draws_for(len(pooled)), 1)), axis=1)
        sums = np.vstack([lead, shuffled])[:, : len(ours)].sum(axis=1)
    return float(np.mean(np.abs(sums) >= abs(lead[: len(ours)].sum())))


def could_tell_apart(ours: int, theirs: int) -> bool:
    """Whether even the clearest outcome would be significant with these numbers of runs."""
    return 2 / math.comb(ours + theirs, ours) < SIGNIFICANCE
