"""Statistics over training seeds, after Agarwal et al. 2021, "Deep RL at the Edge of the Statistical Precipice"."""

import math

import numpy as np
import scipy  # it loads its parts only when they are used

SIGNIFICANCE = 0.05
_DRAWS, _CELLS_AT_ONCE, _FEW_SEEDS = 20_000, 2_000_000, 60


def interquartile_mean(scores: np.ndarray, axis: int = 0) -> np.ndarray:
    """The mean without the lowest and the highest quarter."""
    return scipy.stats.trim_mean(scores, 0.25, axis=axis)


def bootstrap_interval(scores: np.ndarray) -> np.ndarray:
    """Along the first axis: the ends of the 95% percentile bootstrap interval of the interquartile mean."""
    draws = _DRAWS // 20 if scores.ndim > 1 else _DRAWS  # a band of many points is drawn well enough from fewer
    options = {"n_resamples": draws, "batch": _CELLS_AT_ONCE // scores.size or 1, "method": "percentile", "rng": 0}
    ends = scipy.stats.bootstrap([np.sort(scores, axis=0)], interquartile_mean, **options).confidence_interval
    return np.clip(ends, scores.min(axis=0), scores.max(axis=0))  # rounding must not put equal scores outside it


def probability_of_improvement(ours: np.ndarray, theirs: np.ndarray) -> float:
    """That a run of ours scores above a run of theirs. A tie counts half."""
    return float(scipy.stats.mannwhitneyu(ours, theirs, method="asymptotic").statistic / (len(ours) * len(theirs)))


def p_value(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Of the two-sided Mann-Whitney test. With ties among few seeds, only permuting gives it."""
    count, has_ties = len(ours) + len(theirs), len({*ours, *theirs}) < len(ours) + len(theirs)
    permutes = has_ties and count <= _FEW_SEEDS and min(len(ours), len(theirs)) > 1
    method = scipy.stats.PermutationMethod(_DRAWS, rng=0) if permutes else "auto"
    return float(scipy.stats.mannwhitneyu(ours, theirs, method=method).pvalue)


def could_tell_apart(ours: int, theirs: int) -> bool:
    """Whether even the clearest outcome would be significant with these numbers of runs."""
    return 2 / math.comb(ours + theirs, ours) < SIGNIFICANCE
