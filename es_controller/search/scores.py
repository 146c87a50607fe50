"""The figures that describe the returns of a test."""

import math
from typing import Any

import numpy as np
import scipy

from es_controller.core.metrics import CUT, INFO_PREFIX, OUTCOMES, RETURN, STEPS, SUCCESS, Metrics
from es_controller.support.units import counted, format_return

_WORST_SHOWN = 5


def mean_of(returns: np.ndarray) -> float:
    return mean_and_std(returns)[0]


def std_of(returns: np.ndarray, ddof: int = 0) -> float:
    return mean_and_std(returns, ddof)[1]


def mean_and_std(returns: np.ndarray, ddof: int = 0) -> tuple[float, float]:
    """As numpy's to the last bit, but in a third of the time, and scaled where the squares would overflow."""
    largest = float(np.abs(returns).max())
    scale = largest if largest > 1e100 else 1.0
    mean = (scaled := returns / scale).sum() / returns.size
    variance = np.square(scaled - mean).sum() / (returns.size - ddof)
    return float(mean * scale), math.sqrt(variance) * scale


def info_means(metrics: Metrics) -> dict[str, float]:
    """Over the episodes that gave a number, if any did. But one that reports no success has not succeeded."""
    means = {}
    for name, values in metrics.items():
        if (key := name.removeprefix(INFO_PREFIX)) != name and (known := np.isfinite(values)).any():
            means[key] = mean_of(np.where(known, values, 0) if key == SUCCESS else values[known])
    return means


def describe_info(means: dict[str, float]) -> list[str]:
    shown = {key: mean for key, mean in means.items() if key not in OUTCOMES or not means.keys() >= set(OUTCOMES)}
    return [f"success {mean:.0%}" if key == SUCCESS else f"{key} {mean:.4g}" for key, mean in shown.items()]


def score_of(metrics: Metrics, step_limit: int | None) -> dict[str, Any]:
    """One episode that met NaN or infinity leaves no honest mean, so then it is None."""
    returns = metrics[RETURN]
    valid = np.isfinite(returns).all()
    return {
        "mean": mean_of(returns) if valid else None,
        "std": std_of(returns) if valid else None,
        "episodes": len(returns),
        "returns": [value if math.isfinite(value) else None for value in returns.tolist()],
        "cut_episodes": int(metrics[CUT].sum()),
        "step_limit": step_limit,
        "episode_length": float(metrics[STEPS].mean()),
        "info": info_means(metrics),
    }


def describe_score(score: dict[str, Any]) -> str:
    if score["mean"] is None:
        return f"no mean, as {score['returns'].count(None)} of {score['episodes']} episodes met NaN or infinity"
    text = (
        f"{format_return(score['mean'])} +/- {format_return(score['std'])} over {counted(score['episodes'], 'episode')}"
    )
    if cut := score["cut_episodes"]:
        text += f" ({'all' if cut == score['episodes'] else cut} cut at {score['step_limit']:,} steps)"
    return text


def interval_of(returns: np.ndarray) -> list[float] | None:
    """Student's 95% interval of the mean."""
    if len(returns) < 2 or not np.isfinite(returns).all():
        return None
    reach = float(scipy.special.stdtrit(len(returns) - 1, 0.975)) * std_of(returns, ddof=1) / math.sqrt(len(returns))
    return [mean_of(returns) - reach, mean_of(returns) + reach]


def worst_seeds(returns: np.ndarray, first_seed: int) -> list[int]:
    """The worst first; before all others, those that met NaN or infinity."""
    order = np.argsort(np.where(np.isfinite(returns), returns, -np.inf), kind="stable")
    return [first_seed + place for place in order[:_WORST_SHOWN].tolist()]


def describe_verdict(score: dict[str, Any]) -> dict[str, str]:
    """Rows on the conditions, the matches, the tail and the requirements of a test, by their labels."""
    rows = {"Conditions": ", ".join(score.get("conditions", ()))}
    if matches := score.get("matches"):
        rows["Matches"] = (
            "{wins:,} won, {draws:,} drawn and {losses:,} lost against ".format(**matches) + score["opponent"]
        )
    if score.get("cvar") is not None:
        rows["Tail"] = f"{score['cvar']:.5g} on average in the worst episodes (--cvar)"
    kept = [describe_requirement(each) for each in score.get("requirements", ()) if each["met"]]
    return {label: text for label, text in (rows | {"Met": "; ".join(kept)}).items() if text}


def describe_requirement(result: dict[str, Any]) -> str:
    if "mean" not in result:
        return f"{result['rule']} holds in {result['share']:.2%} of the episodes"
    return f"{result['rule']} has {'no mean' if result['mean'] is None else format(result['mean'], '.5g')}"


def unmet_in(score: dict[str, Any] | None) -> str:
    """Empty if all requirements are met."""
    return "; ".join(describe_requirement(each) for each in (score or {}).get("requirements", ()) if not each["met"])


def unmet_by_run(summary: dict[str, Any]) -> str:
    """Likewise. Without a test, validation decides."""
    if summary.get("test"):
        return unmet_in(summary["test"])
    return "no policy kept the requirements in validation" if summary.get("best_eval_shortfall") else ""
