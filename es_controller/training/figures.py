"""What outcomes say: those of a generation as a row of the history, and those of a test as its score."""

import math
from typing import Any

import numpy as np

from es_controller.core.metrics import INFO_PREFIX, OUTCOMES, RETURN, STEPS, Metrics
from es_controller.search.objectives import Goal
from es_controller.search.scores import info_means, mean_and_std, score_of, std_of
from es_controller.store.history import LENGTH, Row
from es_controller.support.units import rounded
from es_controller.tasks.conditions import describe_conditions, draws_in
from es_controller.tasks.task import Task
from es_controller.training.stopping import Progress

_FIGURES = ("return_mean", "return_std", "return_min", "return_max")


def history_row(candidates: int, metrics: Metrics, progress: Progress, sigma: float, digits: int) -> Row:
    """The trainer adds the validation and the time."""
    by_seed = metrics[RETURN].reshape(candidates, -1)
    by_seed = by_seed[np.isfinite(by_seed).all(axis=1)]
    returns, info = by_seed.sum(axis=1) / by_seed.shape[1], info_means(metrics)
    figures = (*mean_and_std(returns), returns.min(), returns.max()) if len(returns) else ()
    return {
        "generation": progress.generations,
        "episodes": progress.episodes,
        "env_steps": progress.env_steps,
        **dict.fromkeys(_FIGURES),
        **{name: rounded(float(figure), digits) for name, figure in zip(_FIGURES, figures, strict=False)},
        "return_noise": _noise_among(by_seed),
        "sigma": float(f"{sigma:.6g}"),
        "invalid_episodes": int(np.count_nonzero(np.isnan(metrics[RETURN]))),
        "eval_return": None,
        LENGTH: round(float(metrics[STEPS].sum()) / len(metrics[STEPS]), 3),
        **{name: info.get(name.removeprefix(INFO_PREFIX)) for name in metrics if name.startswith(INFO_PREFIX)},
    }


def _noise_among(returns: np.ndarray) -> float | None:
    """The spread that luck alone would give the candidates' means: a two-way analysis of (candidates, seeds)."""
    seed_count = returns.shape[1]
    if seed_count < 2 or not len(returns):
        return None
    unexplained = returns - returns.mean(axis=0) - returns.mean(axis=1, keepdims=True) + returns.mean()
    return rounded(std_of(unexplained) / math.sqrt(seed_count - 1), 6)


def score_on(task: Task, goal: Goal, seeds: range, metrics: Metrics) -> dict[str, Any]:
    """All that a test says."""
    score = score_of(metrics, task.step_limit) | goal.verdict(metrics)
    if task.conditions.given:
        score |= {"conditions": describe_conditions(task.conditions), "draws": draws_in(task.conditions, seeds)}
    if task.opponent:
        counts = (int(np.sum(metrics[INFO_PREFIX + key][np.isfinite(metrics[RETURN])])) for key in OUTCOMES)
        score |= {
            "opponent": str(task.opponent),
            "matches": dict(zip(("wins", "draws", "losses"), counts, strict=True)),
        }
    return score
