"""Training for a tail or under requirements. Few episodes decide either, so those are looked for first.

The search's own policy scouts many fresh seeds, at one episode each. The candidates then play the hardest of them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.config.goals import Rule
from es_controller.core.metrics import STEPS, Metrics
from es_controller.search.fitness import centred_ranks
from es_controller.search.objectives import Goal, excess_over

SCOUTING_SHARE = 0.5  # of the candidates' steps
_STEP = 0.3  # of the logarithm of a rule's weight, after each scouting
_LEAST_WEIGHT, _MOST_WEIGHT = 0.01, 3.0
_FEWEST_FOR_A_RULE, _FEWEST_FOR_A_TAIL = 8, 2  # hard seeds
_FEW = 0.25  # of the candidates
_FAR = 1e100  # stands for an episode without the metric
# The search aims at less than validation allows, or half of its policies would fail there.
_OF_THE_SAFE_SHARE, _TIMES_THE_MARGIN = 0.5, 1.25

Pool = Sequence[Sequence[int]]  # the worst recent seeds, the worst first, each with `scouted` at its time


@dataclass(frozen=True)
class HardSeeds:
    scouted: int = 0  # fresh seeds so far
    owed: float = 0.0  # training steps until the next scouting
    of_the_tail: Pool = ()
    of_rules: Sequence[Pool] = ()
    weights: Sequence[float] = ()  # of each rule in the ranking, where that of the score is about 1
    margins: Sequence[float] = ()  # of each rule on a mean
    easiest: int = 0  # of the last fresh seeds; a step that overshoots ruins that one first

    @property
    def known(self) -> list[int]:
        return list(dict.fromkeys(seed for pool in (self.of_the_tail, *self.of_rules) for seed, _ in pool))

    def after_scouting(self, goal: Goal, fresh: Sequence[int], metrics: Metrics) -> "HardSeeds":
        """The metrics are those of one policy on `known`, and then on `fresh`."""
        scouted, places = self.scouted + len(fresh), {seed: at for at, seed in enumerate((*self.known, *fresh))}

        def worst(
            earlier: Pool, badness: np.ndarray, window: float, share: float, fewest: int
        ) -> tuple[Pool, Any, int]:
            """Among the last `window` seeds. Also the badness of those compared, and for how many they stand."""
            count = min(scouted, max(int(window), len(fresh)))
            kept = max(math.ceil(share * count), fewest)
            pool = [*(each for each in earlier if scouted - each[1] < window), *((seed, scouted) for seed in fresh)]
            of_each = badness[[places[seed] for seed, _ in pool]]
            return [pool[place] for place in np.argsort(-of_each, kind="stable")[:kept].tolist()], of_each, count

        losses, pools, weights = np.nan_to_num(-goal.earned(metrics)[0], nan=math.inf), list[Pool](), []
        margins = []
        for rule, pool, weight in zip(goal.rules, *self._for_each_of(goal.rules), strict=True):
            excess = excess_over(rule, metrics)[0].clip(-_FAR, _FAR)
            margins.append(_TIMES_THE_MARGIN * float(goal.margin(excess[-len(fresh) :])) * rule.is_of_the_mean)
            if rule.is_of_the_mean:
                push = 1 if excess[-len(fresh) :].mean() + margins[-1] > 0 else -1
            else:
                pool, excess, count = worst(pool, excess, goal.enough_episodes, goal.violations, _FEWEST_FOR_A_RULE)
                push = 1 if (excess > 0).sum() > _OF_THE_SAFE_SHARE * goal.safe_share * count else -1
            pools.append(pool)
            weights.append(min(max(weight * math.exp(_STEP * push), _LEAST_WEIGHT), _MOST_WEIGHT))
        tail = worst(self.of_the_tail, losses, _FEWEST_FOR_A_TAIL / goal.cvar, goal.cvar, 1)[0] if goal.cvar else ()
        # A tail moves with the policy, and a search that trains on an old one overshoots further each time.
        owed = metrics[STEPS].sum().item() / SCOUTING_SHARE if goal.rules else 0
        return HardSeeds(scouted, owed, tail, pools, weights, margins, fresh[int(losses[-len(fresh) :].argmin())])

    def _for_each_of(self, rules: Sequence[Rule]) -> tuple[Sequence[Pool], Sequence[float]]:
        return self.of_rules or [()] * len(rules), self.weights or [1.0] * len(rules)

    def seeds_for(self, fresh: Sequence[int], rng: np.random.Generator) -> list[int]:
        """In place of a generation's fresh seeds. Those for the score come first, and those for the rules last."""
        pools, turn = list(filter(None, self.of_rules)), int(rng.integers(2**20))
        for_the_score, for_rules = self._split(len(fresh))
        tail, chosen = [seed for seed, _ in self.of_the_tail], list(fresh)
        if tail:
            chosen[:for_the_score] = np.resize(rng.permutation(tail), for_the_score).tolist()
            chosen[for_the_score : for_the_score + 1] = [self.easiest] * (len(fresh) > for_the_score)
        for place in range(for_rules or (len(fresh) == 1 and bool(pools)) * turn % 2):  # a single one serves in turn
            pool = pools[(turn // 2 + place) % len(pools)]
            chosen[-1 - place] = pool[int(rng.integers(len(pool)))][0]
        return chosen

    def _split(self, episodes: int) -> tuple[int, int]:
        """A tail also needs some other seeds, or a step could ruin those unseen."""
        for_rules = episodes // 2 * any(self.of_rules)
        others = (episodes + 2) // 4 * bool(self.of_the_tail and not for_rules)
        return episodes - for_rules - others, for_rules

    def hides_a_breach(self, goal: Goal, metrics: Metrics) -> bool:
        """Whether the scouting keeps finding a rule broken that nearly all candidates keep, as in short episodes."""
        pressing = [rule for rule, weight in zip(goal.rules, self.weights, strict=True) if weight >= _MOST_WEIGHT]
        return any((excess_over(rule, metrics) > 0).any(axis=1).mean() < _FEW for rule in pressing)

    def fitness(self, goal: Goal, metrics: Metrics) -> np.ndarray:
        """A rule counts by rank, so its weight has no unit. The score does not, so that a disaster stays one."""
        earned = goal.earned(metrics)
        count = self._split(earned.shape[1])[0]
        fitness = _mean_of_the_tail(earned, count, goal.cvar) if goal.cvar else earned[:, :count].mean(axis=1)
        fitness[np.isnan(earned).any(axis=1)] = math.nan
        if not goal.rules or not len(valid := np.sort(fitness[np.isfinite(fitness)])):
            return fitness
        spread = 2 * (valid[len(valid) * 3 // 4] - valid[len(valid) // 4]) or valid[-1] - valid[0] or abs(valid[0]) or 1
        for rule, weight, margin in zip(goal.rules, self.weights, self.margins, strict=True):
            excess = excess_over(rule, metrics).clip(-_FAR, _FAR)
            excess = excess.mean(axis=1, keepdims=True) + margin if rule.is_of_the_mean else excess
            fitness = fitness - weight * spread * centred_ranks(np.maximum(excess, 0).sum(axis=1))
        return fitness


def _mean_of_the_tail(earned: np.ndarray, in_the_tail: int, share: float) -> np.ndarray:
    """The first episodes stand for the tail, and the others for all the rest, so one of those can fill it alone."""
    others = earned.shape[1] - in_the_tail
    masses = np.repeat([1 / in_the_tail, (1 - share) / share / max(others, 1)], [in_the_tail, others])
    taken = np.diff(np.minimum(masses[earned.argsort(axis=1)].cumsum(axis=1), 1), prepend=0)
    return (np.sort(earned) * taken).sum(axis=1)
