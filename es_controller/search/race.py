"""Which start of a race gets the next turn.

It is successive halving with no end: the more promising a start is, the larger its share of the steps. Nothing depends
on the budget, so a run is good whenever it stops, and a resume with a larger budget repeats a longer run.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

# Costs are in rounds. A round is two first generations, on episodes as long as the longest so far.
ENTRY_ROUNDS = 8.0  # start k + 1 enters after this many times k squared
TRIAL_SHARE = 0.4  # of the rounds until the next entry
STEEPNESS = 2.0  # the start in place k gets a share of 1 / k to this power
STALE_SHARE = 0.6  # and this factor for each plateau in a row
LEAST_PATIENCE, PATIENCE_SHARE = 20, 0.5  # generations without a gain that make a plateau, and as a share of all
FADING = 0.6  # of a start's gain, from one doubling of its steps to the next
MOST_LIVE = 8
_LEAST_GAIN, _FINEST_GAIN = 0.005, 0.0001


def is_a_gain(score: float, best: float, first: float) -> bool:
    """Whether it is worth mentioning. A first score may be so bad that a share of all the gain would be too coarse."""
    gained = max(best - first, 0.0)
    return score > best + max(_LEAST_GAIN * min(gained, abs(best)), _FINEST_GAIN * gained)


@dataclass(frozen=True)
class Standing:
    """What the race knows about one start."""

    number: int  # from 1
    recipe: Sequence[Any]
    stages: Sequence[dict[str, Any]]  # the values of the open settings, each time they changed
    stage_scores: Sequence[float | None] = ()  # the best validation at the end of each stage but the last
    trial: float = 0.0  # the rounds that it gets whatever it scores
    is_live: bool = True
    generations: int = 0
    steps: int = 0
    rounds: float = 0.0
    highs: Sequence[Sequence[float]] = ()  # the rounds and the score of each new best, from half its rounds on
    to_beat: float | None = None  # the score of the last gain
    quiet_since: int = 0  # the generation of the last gain or change
    plateaus: int = 0  # since the last gain
    has_seen_a_difference: bool = False  # between candidates
    ties: int = 0  # generations in a row in which all candidates scored the same
    luck: float | None = None  # the share of those differences that noise explains
    validation_length: float = 0.0  # of an episode

    @property
    def values(self) -> dict[str, Any]:
        return self.stages[-1]

    @property
    def best(self) -> float | None:
        return self.highs[-1][1] if self.highs else None

    @property
    def is_on_a_plateau(self) -> bool:
        return self.generations - self.quiet_since >= max(LEAST_PATIENCE, PATIENCE_SHARE * self.generations)

    def with_score(self, score: float | None, first: float) -> "Standing":
        """`first` is the score of the untrained policy."""
        if score is None or (self.best is not None and score <= self.best):
            return self
        old = sum(rounds <= self.rounds / 2 for rounds, _ in self.highs)
        better = replace(self, highs=(*self.highs[max(old - 1, 0) :], (self.rounds, score)))
        if self.to_beat is not None and not is_a_gain(score, self.to_beat, first):
            return better
        return replace(better, to_beat=score, quiet_since=self.generations, plateaus=0)

    def with_values(self, changes: dict[str, Any]) -> "Standing":
        stages, scores = (*self.stages, self.values | changes), (*self.stage_scores, self.best)
        return replace(self, stages=stages, stage_scores=scores)

    def with_scores_moved(self, offset: float) -> "Standing":
        """For when validation takes more episodes, whose mean lies elsewhere."""
        highs = tuple((rounds, score + offset) for rounds, score in self.highs)
        return replace(self, highs=highs, to_beat=None if self.to_beat is None else self.to_beat + offset)

    def promise(self, horizon: float) -> float:
        """Its score after so many rounds, to judge by the gain of its last doubling."""
        if self.best is None:
            return -math.inf
        earlier = [score for rounds, score in self.highs if rounds <= self.rounds / 2] or [self.highs[0][1]]
        doublings = math.log2(horizon / self.rounds)
        return self.best + (self.best - earlier[-1]) * FADING * (1 - FADING**doublings) / (1 - FADING)


def by_promise(standings: Sequence[Standing]) -> list[Standing]:
    """The live ones, the best first."""
    live = [each for each in standings if each.is_live]
    horizon = 2 * max((each.rounds for each in live), default=0.0)
    return sorted(live, key=lambda each: -each.promise(horizon))


def is_an_entry_due(standings: Sequence[Standing]) -> bool:
    return sum(each.rounds for each in standings) >= ENTRY_ROUNDS * len(standings) ** 2


def trial_for_a_newcomer(standings: Sequence[Standing]) -> float:
    entries = math.sqrt(sum(each.rounds for each in standings) / ENTRY_ROUNDS)
    return TRIAL_SHARE * ENTRY_ROUNDS * (2 * entries + 1)


def is_on_trial(standing: Standing) -> bool:
    return standing.is_live and standing.rounds < standing.trial


def next_turn(standings: Sequence[Standing]) -> Standing:
    """The one that lags furthest behind its share."""
    if is_on_trial(standings[-1]):
        return standings[-1]
    lags = [
        (each.rounds * place**STEEPNESS / STALE_SHARE**each.plateaus, each.number)
        for place, each in enumerate(by_promise(standings), 1)
    ]
    return standings[min(lags)[1] - 1]
