"""Keeping integers from stalling, after Marty, Hansen, Auger, Semet and Héron 2024, "LB+IC-CMA-ES"."""

import numpy as np

_LEAST_STD = 0.2  # in cells


def least_stds(spacing: np.ndarray, parents: float) -> np.ndarray:
    """With these, some candidates still try a neighbouring integer. `parents` is how many count in the mean."""
    return np.where(spacing < 0, -spacing, spacing * min(_LEAST_STD, parents / len(spacing)))


def centred(best: np.ndarray, mean: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Candidates that have left the mean's cell move to the middle of their own, so that they pull it all the way.

    The others move towards the middle as far as that cancels the bias.
    """
    on_grid = spacing > 0
    cells, spacing = best[:, on_grid] / spacing[on_grid], spacing[on_grid]
    shifts, has_left = np.rint(cells) - cells, np.rint(cells) != np.rint(mean[on_grid] / spacing)
    bias = (shifts * has_left).sum(axis=0)
    cancels = ~has_left & (shifts * bias < 0)
    share = np.minimum(np.abs(bias) / np.maximum(np.abs(shifts * cancels).sum(axis=0), 1e-300), 1)
    moved = best.copy()
    moved[:, on_grid] += shifts * (has_left + cancels * share) * spacing
    return moved


def typical_std(stds: np.ndarray, spacing: np.ndarray | None) -> float:
    """Of the real numbers, as only theirs shrink when the search converges."""
    return float(np.mean(stds if spacing is None or spacing.all() or not np.ndim(stds) else stds[spacing == 0]))
