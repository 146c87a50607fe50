"""What a search can be asked for: a mean or a tail of some metrics, under requirements.

All metrics come as arrays of shape (candidates, episodes).
"""

import functools
import math
from typing import Any

import numpy as np
import scipy

from es_controller.config.goals import Rule
from es_controller.config.settings import GoalSettings
from es_controller.core.metrics import AIDED_RETURN, INFO_PREFIX, RETURN, STEPS, SUCCESS, Metrics

# Enough to judge: this many episodes in a tail, and this many that may break a rule.
_IN_A_TAIL, _THAT_MAY_BREAK = 30, 10
_FEWEST_EPISODES, _USUAL_EPISODES, _MOST_EPISODES = 300, 1000, 10_000
_RISK = 0.005  # that a policy which barely breaks a rule passes for one that keeps it


def values_of(metrics: Metrics, key: str) -> np.ndarray:
    """NaN in an invalid episode. Validation has no aids, so there the aided return is the return."""
    values = metrics[{RETURN: AIDED_RETURN, STEPS: STEPS}.get(key, INFO_PREFIX + key)]
    if key == RETURN:
        return values
    return np.where(np.isnan(metrics[RETURN]), math.nan, np.nan_to_num(values) if key == SUCCESS else values)


def excess_over(rule: Rule, metrics: Metrics) -> np.ndarray:
    """Above zero where an episode is beyond the limit. One without the metric is infinitely far."""
    excess = (values_of(metrics, rule.key) - rule.limit) * (1 if rule.relation[0] == "<" else -1)
    excess = excess if rule.relation.endswith("=") else np.where(excess == 0, 1e-300, excess)
    return np.where(np.isnan(excess), math.inf, excess)


def mean_of_the_lowest(values: np.ndarray, share: float | None) -> np.ndarray:
    if share is None:
        return values.sum(axis=1) / values.shape[1]
    count = max(math.ceil(round(share * values.shape[1], 9)), 1)
    return np.where(np.isnan(values).any(axis=1), math.nan, np.sort(values, axis=1)[:, :count].mean(axis=1))


class Goal(GoalSettings):
    def figures(self, metrics: Metrics) -> np.ndarray:
        """For an archive, a row for each candidate: its score for each aim, and then its mean on each axis."""
        scores = [mean_of_the_lowest(sign * values_of(metrics, key), self.cvar) for key, sign in self.aims]
        return np.transpose([*scores, *(mean_of_the_lowest(values_of(metrics, axis.key), None) for axis in self.axes)])

    def earned(self, metrics: Metrics) -> np.ndarray:
        """Of the first aim, in each episode."""
        key, sign = self.aims[0]
        return values_of(metrics, key) if sign > 0 else -values_of(metrics, key)

    def fitness(self, metrics: Metrics) -> np.ndarray:
        return mean_of_the_lowest(self.earned(metrics), self.cvar)

    @property
    def needs_whole_episodes(self) -> bool:
        """A metric or a limit means something else in one that is cut short."""
        return bool(self.require) or self.named != [RETURN] or self.has_members

    @property
    def first_episodes(self) -> int:
        """For each candidate of a plain search. Some are hard, and some are not."""
        return 4 if self.require or self.cvar else 1

    @functools.cached_property
    def enough_episodes(self) -> int:
        """To judge it; 0 for a plain mean."""
        counts = [_IN_A_TAIL / self.cvar] if self.cvar else []
        for rule in self.rules:
            counts.append(
                _USUAL_EPISODES if rule.is_of_the_mean or not self.violations else _THAT_MAY_BREAK / self.violations
            )
        return min(max(round(max(counts)), _FEWEST_EPISODES), _MOST_EPISODES) if counts else 0

    @functools.cached_property
    def safe_share(self) -> float:
        """Of enough episodes that may break a rule, if the policy is then to keep it in a test."""
        count = self.enough_episodes
        is_rare = scipy.special.bdtr(np.arange(count), count, self.violations) <= _RISK
        return max(int(is_rare.sum()) - 1, 0) / count

    def margin(self, excess: np.ndarray) -> np.ndarray:
        """That a mean must keep: two standard errors of the difference between a validation and a test."""
        return 2 * excess.std(axis=-1) * math.sqrt(2 / self.enough_episodes)

    def shortfall(self, metrics: Metrics) -> np.ndarray:
        """0 for a candidate that keeps all requirements with a margin. Each other rule adds up to 2."""
        total = np.zeros(len(metrics[RETURN]))
        for rule in self.rules:
            with np.errstate(invalid="ignore", over="ignore"):
                excess = excess_over(rule, metrics)
                if rule.is_of_the_mean:
                    distance = np.maximum(excess.mean(axis=1) + np.nan_to_num(self.margin(excess)), 0)
                    share = 0.0
                else:
                    allowed = math.floor(round(self.safe_share * excess.shape[1], 9))
                    share = np.maximum((excess > 0).sum(axis=1) - allowed, 0) / excess.shape[1]
                    distance = np.where(share > 0, np.maximum(excess, 0).mean(axis=1), 0)
                total += share + np.nan_to_num(distance / (distance + (abs(rule.limit) or 1)), nan=1)
        return total

    def verdict(self, metrics: Metrics) -> dict[str, Any]:
        """What a test adds, from the metrics of one policy's episodes."""
        of_one, found = {name: values[None] for name, values in metrics.items()}, dict[str, Any]()
        if self.cvar or self.aims != ((RETURN, 1),):
            score = self.fitness(of_one).item()
            found["score"] = score if math.isfinite(score) else None
            found |= {"cvar": score * self.aims[0][1] if math.isfinite(score) else None} if self.cvar else {}
        return found | ({"requirements": [self._judge(rule, of_one) for rule in self.rules]} if self.rules else {})

    def _judge(self, rule: Rule, of_one: Metrics) -> dict[str, Any]:
        excess, values = excess_over(rule, of_one), values_of(of_one, rule.key)
        found = {"rule": str(rule), "share": float((excess <= 0).mean()), "met": self.is_met(rule, of_one).item()}
        with np.errstate(invalid="ignore", over="ignore"):
            mean = float(values.mean())
        return found | ({"mean": mean if math.isfinite(mean) else None} if rule.is_of_the_mean else {})

    def is_met(self, rule: Rule, metrics: Metrics) -> np.ndarray:
        """For each candidate, as a test judges it: without a margin."""
        excess = excess_over(rule, metrics)
        with np.errstate(invalid="ignore", over="ignore"):
            if rule.is_of_the_mean:
                return excess.mean(axis=1) <= 0
        return (excess > 0).sum(axis=1) <= round(self.violations * excess.shape[1], 9)

    def describe(self) -> list[str]:
        """A phrase for each part."""
        of = f"the worst {self.cvar * 100:g}% of the episodes" if self.cvar else ""
        aims = " against ".join(f"the {'most' if sign > 0 else 'least'} {key}" for key, sign in self.aims)
        phrases = [f"{'the front of ' * (len(self.aims) > 1)}{aims}{f' in {of}' if of else ' on average'}"]
        phrases += [
            f"for each of {axis.cells} cells of {axis.key} from {axis.low:g} to {axis.high:g}" for axis in self.axes
        ]
        but = f" in all but {self.violations * 100:g}% of the episodes" if self.violations else " in all episodes"
        return phrases + [f"{rule}{'' if rule.is_of_the_mean else but}" for rule in self.rules]
