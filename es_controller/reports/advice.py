"""What a run's own numbers suggest. Each rule gives a sentence, or None where it does not apply."""

import dataclasses

import numpy as np

from es_controller.config.settings import BUDGETS
from es_controller.reports.stored_run import StoredRun
from es_controller.store.history import SHORTFALL
from es_controller.support.units import format_return

_LEAST_GENERATIONS = 12  # to tell a trend from chance
_LATE_GAIN = 0.05  # of all gain in validation, made in the last quarter
_COLLAPSED = 0.01  # of the first step size
_NOISE_SHARE = 0.85  # of the variance among candidates
_NOISE_MATTERS = 0.2  # of all that the population gained
_IDLE, _IDLE_AFTER_SECONDS = 0.5, 2.0
_IDLE_AFTER_SECONDS_OF_A_RACE = 60.0  # whose first generations are small on purpose
_SIMULATOR_GAP = 25.0


def advise(run: StoredRun) -> list[str]:
    rules = [_idle_ranks, _simulator_gap]
    if run.generations >= _LEAST_GENERATIONS and run.summary.get("stop_reason") != "target_return":
        rules = [_still_improving, _flat, *([] if run.is_a_race else [_collapsed, _noisy]), *rules]
    if run.is_rated:  # a rating may rise for ever, round a cycle
        rules = [_idle_ranks]
    elif run.goal.given:  # the other rules read the candidates' mean returns
        rules = [
            rule
            for rule in rules
            if rule in (_idle_ranks, _simulator_gap) or (rule is _still_improving and not run.goal.has_members)
        ]
    run = dataclasses.replace(run, history=run.course)
    with np.errstate(over="ignore", invalid="ignore"):  # huge returns overflow, and then no rule applies
        return [sentence for rule in rules if (sentence := rule(run))]


def _last_quarter(values: np.ndarray) -> np.ndarray:
    return values[-max(len(values) // 4, 1) :]


def _rise(run: StoredRun, column: str = "return_mean") -> float:
    return float(_last_quarter(run.history[column]).mean() - run.history[column][:3].mean())


def _is_flat(run: StoredRun) -> bool:
    """Neither the validation nor the best candidates rise. The mean alone can be held down by a few wild ones."""
    scores = run.history["eval_return"][np.isfinite(run.history["eval_return"])]
    if len(scores) > 1 and np.median(scores[len(scores) // 2 :]) > scores[0] + 1e-9 * abs(scores[0]):
        return False
    return all(
        _rise(run, column) <= np.abs(np.diff(run.history[column])).mean() + 1e-9 * abs(run.history[column][0])
        for column in ("return_mean", "return_max")
    )


def _late_gain(run: StoredRun) -> float:
    """What the last quarter added to the best validation, if that is worth more budget."""
    is_kept = run.history.get(SHORTFALL, 0) == 0
    scores = run.history["eval_return"][np.isfinite(run.history["eval_return"]) & is_kept]
    if len(scores) < 4:
        if run.surrogate or run.goal.given or run.is_a_race:
            return 0.0
        scores = np.array([part.mean() for part in np.array_split(run.history["return_mean"], 4)])
    gain = scores.max() - scores[: -len(_last_quarter(scores))].max()
    return float(gain) if gain > _LATE_GAIN * (scores.max() - scores[0]) and not _is_flat(run) else 0.0


def _still_improving(run: StoredRun) -> str | None:
    if run.summary.get("stop_reason") not in BUDGETS or not (gain := _late_gain(run)):
        return None
    return f"Still improving: the last quarter of the run gained {format_return(gain)}. Resume with a larger budget."


def _flat(run: StoredRun) -> str | None:
    if run.generations < _LEAST_GENERATIONS or not _is_flat(run):
        return None
    if run.is_a_race:
        return "Returns are flat: no start has got anywhere. Give a larger budget, or reward partial progress."
    if np.mean(run.history["return_std"] == 0) > 0.9:
        return "Returns are flat: all candidates score the same. Try a larger --sigma, or reward partial progress."
    is_fixed = run.settings.get("model") or run.settings.get("init")
    richer = "" if is_fixed else ", or --hidden for a richer policy"
    return f"Returns are flat: they end about where they began. Try another --sigma{richer}."


def _collapsed(run: StoredRun) -> str | None:
    first, last = run.settings.get("sigma", 0.0), run.history["sigma"][-1]
    if last >= _COLLAPSED * first:
        return None
    return (
        f"The step size collapsed from {first:g} to {last:.2g}, so more generations add little. "
        "For a better optimum, start again with a larger --population."
    )


def _noisy(run: StoredRun) -> str | None:
    noise, spread = (_last_quarter(run.history[column]) ** 2 for column in ("return_noise", "return_std"))
    known = np.isfinite(noise) & (spread > 0)
    if known.sum() < 3 or _late_gain(run) or (share := noise[known].sum() / spread[known].sum()) < _NOISE_SHARE:
        return None
    if np.sqrt(noise[known].mean()) < _NOISE_MATTERS * _rise(run):  # every search ends in noise, once it has learned
        return None
    return (
        f"Noise swamps the differences between candidates: luck explains about {min(share, 1):.0%} of them. "
        "Try more --episodes or a larger --sigma."
    )


def _idle_ranks(run: StoredRun) -> str | None:
    shares = [rank["busy_share"] for rank in run.summary.get("ranks", ())]
    patience = _IDLE_AFTER_SECONDS_OF_A_RACE if run.is_a_race else _IDLE_AFTER_SECONDS
    if len(shares) < 2 or run.summary["seconds"] < patience or np.mean(shares) >= _IDLE:
        return None
    if (waiting := run.summary.get("optimizer_share") or 0) >= (1 - np.mean(shares)) / 2:
        cheaper = "--optimizer sep-cma or openes, " if run.settings.get("optimizer") == "cma" else ""
        return (
            f"Ranks were mostly idle ({np.mean(shares):.0%} busy), as the optimizer itself took {waiting:.0%} of the "
            f"time. Use {cheaper}a smaller policy, or more --episodes."
        )
    return f"Ranks were mostly idle ({np.mean(shares):.0%} busy). Use fewer workers, or a larger --population."


def _simulator_gap(run: StoredRun) -> str | None:
    if not run.test or not (simulated := run.test.get("simulator_returns")):
        return None
    gaps = np.array(simulated, float) - run.test["returns"]
    # A single crash on one side is chance, and shows as a large standard error.
    if not abs(gaps.mean()) > max(_SIMULATOR_GAP, 2 * gaps.std() / len(gaps) ** 0.5):
        return None
    return (
        f"The simulator and the test disagree: {format_return(np.mean(simulated))} against "
        f"{format_return(run.test['mean'])} on the same seeds. Run es-doctor, or train with --simulator gymnasium."
    )
