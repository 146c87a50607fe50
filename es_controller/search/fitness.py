"""Fitness shaping, as pure functions."""

import numpy as np

from es_controller.core.candidates import Candidates


def with_weight_decay(fitness: np.ndarray, candidates: Candidates, decay: float) -> np.ndarray:
    """Less `decay` times each candidate's mean squared parameter."""
    if not decay:
        return fitness
    vectors = (candidates[i] for i in range(len(candidates)))  # one by one, as all may not fit into memory
    return fitness - decay * np.array([vector @ vector for vector in vectors]) / len(candidates[0])


def with_failures_last(fitness: np.ndarray) -> np.ndarray:
    """All finite: a value that was not lies clearly below the worst of the others."""
    valid = np.isfinite(fitness)
    if valid.all():
        return fitness.copy()
    if not valid.any():
        return np.zeros(len(fitness))
    worst = fitness[valid].min()
    return np.where(valid, fitness, worst - (max(np.ptp(fitness[valid]), abs(worst) * 1e-6) or 1e-6))


def centred_ranks(fitness: np.ndarray) -> np.ndarray:
    """From -0.5 for the worst to 0.5 for the best. Ties share their mean rank, so they pull nowhere."""
    ordered = np.sort(fitness)
    return (ordered.searchsorted(fitness) + ordered.searchsorted(fitness, "right") - 1) / 2 / (len(fitness) - 1) - 0.5
