"""The stop rules."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from es_controller.config.settings import EpisodeSettings, StopSettings
from es_controller.support.units import counted, format_duration

_BLIND_GENERATIONS = 30
_LEAST_SHARE_OF_THE_BUDGET = 0.2
_STRETCHES = 256  # of a run, in each of which the step limit counts as constant


@dataclass
class Progress:
    generations: int = 0
    episodes: int = 0
    env_steps: int = 0
    seconds: float = 0.0
    invalid_episodes: int = 0
    stale_evaluations: int = 0
    confirmed_return: float | None = None  # reached by the best policy in validation and again on fresh episodes
    search_restarts: int = 0
    first_score: float | None = None
    score_to_beat: float | None = None  # the last validation that was a real gain
    gained_at: int | None = None  # and the steps before it
    has_more_to_try: bool = False  # in a race, until each planned start has had its trial
    # Of `minimize`.
    flat_generations: int = 0  # how many in a row had values that differ only by rounding
    blind_generations: int = 0  # how many from the start have found no value but that of x0
    is_noisy: bool = False  # also of a front or a grid

    @property
    def plateau(self) -> float:
        """How many times as long the run is as at its last real gain."""
        return self.env_steps / self.gained_at if self.gained_at else 1.0


@dataclass(frozen=True)
class StopRules:
    limits: StopSettings
    episodes: EpisodeSettings
    step_limit: Callable[[int], int | None]  # of a training episode in this generation
    population_after: Callable[[int], int]  # this many restarts of the search
    first_sigma: float
    collapse: float = 1e-5  # of the first step size; smaller steps are lost in float32 parameters
    flat_generations: int = 10  # in a row, after which a search has converged
    kept_back: Callable[[Progress], int] | None = None  # episodes of the budget, for the end of the run

    def reason(self, progress: Progress, sigma: float, restarting: bool = False) -> str | None:
        """Why no further generation should start. With `restarting`, that would be the first of a fresh search."""
        upcoming = self.episodes_in(progress.generations, progress.search_restarts + restarting)
        upcoming += self.kept_back(progress) if self.kept_back else 0
        counters = (
            ("target_return", progress.confirmed_return),
            ("max_generations", progress.generations),
            ("max_episodes", progress.episodes + upcoming - 1),
            ("max_env_steps", progress.env_steps),
            ("max_time", progress.seconds),
            ("patience", progress.stale_evaluations),
            ("plateau", progress.plateau if self._may_give_up(progress) else None),
        )
        for rule, reached in counters:
            limit = getattr(self.limits, rule)
            if limit is not None and reached is not None and reached >= limit:
                return rule
        if progress.blind_generations >= _BLIND_GENERATIONS:
            return "flat"
        return "converged" if self.has_converged(progress, sigma) and not restarting else None

    def _may_give_up(self, progress: Progress) -> bool:
        """Early in a run, a long pause is common and cheap to sit out."""
        budgets = (progress.env_steps, self.limits.max_env_steps), (progress.episodes, self.limits.max_episodes)
        shares = [used / limit for used, limit in budgets if limit]
        return not progress.has_more_to_try and max(shares, default=1) >= _LEAST_SHARE_OF_THE_BUDGET

    def has_converged(self, progress: Progress, sigma: float) -> bool:
        return sigma < self.collapse * self.first_sigma or progress.flat_generations >= self.flat_generations

    def budget_used(self, progress: Progress, of_next_generation: float = 0.0) -> float:
        """The share used of the budget that is nearest its end."""
        done, last, restarts = progress.generations, self.limits.max_generations, progress.search_restarts
        episodes = progress.episodes + of_next_generation * self.episodes_in(done, restarts)
        # Generations are weighed by their episodes and their step limit, as both may grow.
        to_come = self.population_after(restarts) * (self._episodes_up_to(last or 0) - self._episodes_up_to(done))
        of_generations = self._share_of_steps(episodes / (progress.episodes + max(to_come, 0))) if last else 0.0
        pairs = (
            (episodes, self.limits.max_episodes),
            (progress.env_steps, self.limits.max_env_steps),
            (progress.seconds, self.limits.max_time),
        )
        return min(max([of_generations, *(used / limit for used, limit in pairs if limit)]), 1.0)

    def episodes_in(self, generation: int, restarts: int = 0) -> int:
        return self.population_after(restarts) * self.episodes.count_in(generation)

    def _share_of_steps(self, share_of_episodes: float) -> float:
        episodes, steps = self._totals
        return float(np.interp(share_of_episodes, episodes / episodes[-1], steps / steps[-1]))

    @functools.cached_property
    def _totals(self) -> tuple[np.ndarray, np.ndarray]:
        """One candidate's episodes, and the steps allowed in them, up to each of some generations."""
        last = self.limits.max_generations or 0
        generations = sorted({last * stretch // _STRETCHES for stretch in range(_STRETCHES + 1)})
        episodes = np.array([self._episodes_up_to(generation) for generation in generations], float)
        limits = np.array([self.step_limit(generation) or 1 for generation in generations[:-1]], float)
        return episodes, np.cumsum([0, *np.diff(episodes) * limits])

    def _episodes_up_to(self, generations: int) -> int:
        """Of one candidate. Its nth episode is run in all generations but the first (n - 1) * ramp."""
        ramp, most = self.episodes.episode_ramp, self.episodes.episodes
        if not ramp:
            return most * generations
        return sum(range(generations, max(generations - ramp * most, 0), -ramp))


def describe_rules(limits: StopSettings) -> dict[str, str]:
    """The rules in force, by their stop reason."""
    phrases = {
        "max_generations": lambda limit: counted(limit, "generation"),
        "max_episodes": lambda limit: counted(limit, "training episode"),
        "max_env_steps": lambda limit: counted(limit, "training step"),
        "max_time": lambda limit: f"{format_duration(limit)} of training",
        "target_return": lambda limit: f"a confirmed validation mean of {limit:g}",
        "patience": lambda limit: f"{counted(limit, 'validation')} without a new best",
        "plateau": lambda limit: f"{limit:g} times the steps at the last real gain",
    }
    rules = {rule: say(limit) for rule, say in phrases.items() if (limit := getattr(limits, rule)) is not None}
    return rules | {"converged": "a collapsed step size"}
