"""The figures that describe the returns of a test."""

import math
from typing import Any

import numpy as np

from es_controller.core.units import counted, format_return

_FEW_EPISODES_T = {1: 12.7062, 2: 4.3027, 3: 3.1824}  # by degrees of freedom
_WORST_SHOWN = 5


def score_of(returns: np.ndarray) -> dict[str, Any]:
    """One episode that met NaN or infinity leaves no honest mean, so then it is None."""
    valid = np.isfinite(returns).all()
    return {
        "mean": float(returns.mean()) if valid else None,
        "std": float(returns.std()) if valid else None,
        "episodes": len(returns),
        "returns": [value if math.isfinite(value) else None for value in returns.tolist()],
    }


def describe_score(score: dict[str, Any]) -> str:
    if score["mean"] is None:
        return f"no mean, as {score['returns'].count(None)} of {score['episodes']} episodes met NaN or infinity"
    return (
        f"{format_return(score['mean'])} +/- {format_return(score['std'])} over {counted(score['episodes'], 'episode')}"
    )


def interval_of(returns: np.ndarray) -> list[float] | None:
    """Student's 95% interval of the mean."""
    freedom = len(returns) - 1
    if not freedom or not np.isfinite(returns).all():
        return None
    # The series is Abramowitz and Stegun's 26.7.5.
    series = 1.959964 + 2.372271 / freedom + 2.822499 / freedom**2 + 2.555850 / freedom**3 + 1.589534 / freedom**4
    reach = _FEW_EPISODES_T.get(freedom, series) * returns.std(ddof=1) / math.sqrt(len(returns))
    return [float(returns.mean() - reach), float(returns.mean() + reach)]


def worst_seeds(returns: np.ndarray, first_seed: int) -> list[int]:
    """The worst first; before all others, those that met NaN or infinity."""
    order = np.argsort(np.where(np.isfinite(returns), returns, -np.inf), kind="stable")
    return [first_seed + place for place in order[:_WORST_SHOWN].tolist()]
