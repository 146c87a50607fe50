"""The champions of self-play, and how each has fared against each other."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.store.run_folder import Checkpoint
from es_controller.training.plan import Snapshot

_ELO = 400 / math.log(10)
_DOUBT = 0.01  # no share is taken as nearer than this to 0 or 1, so that every rating is finite
_FITTING_STEPS = 12
_LINEUP, _STANDARD_ERRORS = 64, 2
_ARRAYS = ("params", "normaliser")
_LEAST_ATTENTION = 0.4  # to a champion that always loses; one that always wins gets 1 more


@dataclass(frozen=True)
class Pool:
    """A champion's `eval_return` is its rating, and its `episodes` are its games against each earlier one."""

    champions: tuple[Snapshot, ...]  # the oldest first
    shares: np.ndarray  # what a row's champion has won against a column's, where a draw counts half
    latest: Mapping[str, Mapping[str, float]]  # the shares of each start's last policy, by the champions' generations
    has_few_games: bool  # then a rating is mostly luck, so the newest is the best

    @classmethod
    def of(cls, first: Snapshot, has_few_games: bool = False) -> "Pool":
        return cls((dataclasses.replace(first, eval_return=0.0),), np.full((1, 1), 0.5), {}, has_few_games)

    @property
    def ratings(self) -> np.ndarray:
        return np.array([each.eval_return for each in self.champions])

    def joined_by(self, newcomer: Snapshot, shares: np.ndarray, games: int) -> "Pool":
        """All are rated anew. The earlier ones keep their mean, which ties the scale to the first policy."""
        table = np.block([[self.shares, 1 - shares[:, None]], [shares[None], np.full((1, 1), 0.5)]])
        ratings = _fitted(table)
        ratings += self.ratings.mean() - ratings[:-1].mean()
        pairs = zip((*self.champions, dataclasses.replace(newcomer, episodes=games)), ratings.round(3), strict=True)
        champions = tuple(dataclasses.replace(each, eval_return=float(rating)) for each, rating in pairs)
        return dataclasses.replace(self, champions=champions, shares=table)

    def challenged_by(self, policy: Snapshot, points: np.ndarray, size: int) -> "Pool":
        """`points` has a row of games for each champion. A policy that clearly loses to one does not join.

        So the pool cannot go round a cycle, as a rating alone would let it.
        """
        shares, games = points.mean(axis=1), points.shape[1]
        loses = shares + _STANDARD_ERRORS * points.std(axis=1) / math.sqrt(games) < 0.5
        own = {str(each.generation): share for each, share in zip(self.champions, shares.tolist(), strict=True)}
        pool = dataclasses.replace(self, latest={**self.latest, str(policy.start): own})
        if any(each.shortfall <= policy.shortfall for each in itertools.compress(self.champions, loses)):
            return pool
        return pool.joined_by(policy, shares, games).cut_to(size)

    @functools.cached_property
    def best(self) -> Snapshot:
        return max(self.champions, key=lambda x: (-x.shortfall if self.has_few_games else x.standing, x.generation))

    def cut_to(self, size: int) -> "Pool":
        """Of the two that fare most alike against the strong, the weaker leaves. So many styles of play remain."""
        if len(self.champions) <= size:
            return self
        strengths = np.exp((self.ratings - self.ratings.max()) / _ELO)
        unlikeness = (np.square(self.shares[:, None] - self.shares) * strengths).sum(axis=2) / strengths.sum()
        has_to_yield = (self.ratings[:, None] <= self.ratings) & ~np.eye(len(strengths), dtype=bool)
        to_the_nearest = np.where(has_to_yield, unlikeness, 1).min(axis=1)
        to_the_nearest += [each.generation == self.best.generation for each in self.champions]
        stays = np.delete(np.arange(len(self.champions)), to_the_nearest[:-1].argmin())
        champions = tuple(self.champions[place] for place in stays)
        return dataclasses.replace(self, champions=champions, shares=self.shares[np.ix_(stays, stays)])

    def lineup_for(self, start: int) -> list[int]:
        """Champions by their generations. Those that the start's latest policy has not beaten come more often."""
        shares = np.array([self.latest.get(str(start), {}).get(str(each.generation), 0.5) for each in self.champions])
        attention = np.cumsum(_LEAST_ATTENTION + np.square(1 - shares))
        places = np.searchsorted(attention, (np.arange(_LINEUP) + 0.5) * attention[-1] / _LINEUP)
        return [self.champions[place].generation for place in places]

    @functools.cached_property
    def for_a_batch(self) -> dict[int, Any]:
        return {each.generation: (each.shape, each.params, each.normaliser) for each in self.champions}

    def for_a_summary(self) -> dict[str, Any]:
        return {
            "generations": [each.generation for each in self.champions],
            "ratings": self.ratings.tolist(),
            "games": [each.episodes for each in self.champions],
            "shares": self.shares.round(4).tolist(),
            "best": self.best.generation,
        }

    @functools.cached_property
    def checkpoint(self) -> Checkpoint:
        fields = [dict(vars(each)) for each in self.champions]
        arrays = {f"champion_{k}_{name}": each.pop(name) for k, each in enumerate(fields) for name in _ARRAYS}
        return Checkpoint(
            {"champions": fields, "latest_shares": self.latest, "has_few_games": self.has_few_games},
            arrays | {"champion_shares": self.shares},
        )

    @classmethod
    def in_checkpoint(cls, checkpoint: Checkpoint) -> "Pool | None":
        champions = tuple(
            Snapshot(**fields | {name: checkpoint.arrays[f"champion_{k}_{name}"] for name in _ARRAYS})
            for k, fields in enumerate(checkpoint.description.get("champions", ()))
        )
        more = (checkpoint.description[name] for name in ("latest_shares", "has_few_games"))
        return cls(champions, checkpoint.arrays["champion_shares"], *more) if champions else None


def _fitted(shares: np.ndarray) -> np.ndarray:
    """Elo ratings: Bradley and Terry's model, by Newton's method."""
    won, strengths = shares.clip(_DOUBT, 1 - _DOUBT).sum(axis=1), np.zeros(len(shares))
    for _ in range(_FITTING_STEPS):
        expected = 1 / (1 + np.exp(strengths - strengths[:, None]))
        slopes = expected * (1 - expected)
        strengths += np.linalg.solve(np.diag(slopes.sum(axis=1)) - slopes + 1, won - expected.sum(axis=1))
    return _ELO * strengths
