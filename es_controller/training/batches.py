"""Which episodes a generation trains on."""

import itertools
import math

import numpy as np

from es_controller.core.metrics import AIDED_RETURN, FAILED, Metrics
from es_controller.core.problem import Batch, Purpose
from es_controller.support import seeds
from es_controller.training.plan import Plan
from es_controller.training.state import TrainingState

_OBSERVED_EPISODES = 8  # a generation, for the normaliser
_SCOUT_EVERY = 10  # generations
_SCOUTING_SHARE = 0.1  # of the training episodes in between
_FAILED_SEEDS_KEPT = 64
_WORST_SHARE = 0.1


class Batches:
    """With `replay`, some seeds are ones that the policy failed: rare failures decide its mean, yet seldom come."""

    def __init__(self, plan: Plan) -> None:
        settings, self._step_limit = plan.settings, plan.step_limit
        self._settings, self._replay = settings.episodes, settings.aids.replay
        self._population, self._run_seed = settings.optimizer.population, settings.search.seed
        self._observed = 0 if settings.policy.init else _OBSERVED_EPISODES  # a given policy keeps its normaliser

    def for_training(self, state: TrainingState) -> Batch:
        """On the same seeds, luck cancels in the ranking. With seeds by pair, no step fits itself to one start."""
        settings, generation = self._settings, state.progress.generations
        candidates = state.search.ask(generation)
        limits = [self._step_limit(generation), math.ceil(2 * state.mean_steps) if settings.cap_time else None]
        replayed, fresh = self._seeds(generation, state.failed_seeds)
        return Batch(
            Purpose.TRAINING,
            len(candidates),
            candidates,
            replayed + fresh,
            state.normaliser,
            generation,
            max_steps=min(filter(None, limits), default=None),
            observed=self._observed,
            parameter_type=state.search.parameter_type,
            seeds_by_pair=len(fresh) if settings.seeds_by_pair else 0,
        )

    def for_scouting(self, state: TrainingState) -> Batch | None:
        """When it is due: the current policy on fresh training seeds, to find those that it fails."""
        settings, generation = self._settings, state.progress.generations
        if not self._replay or not generation or generation % _SCOUT_EVERY:
            return None
        count = max(round(_SCOUTING_SHARE * _SCOUT_EVERY * self._population * settings.count_in(generation)), 1)
        fresh = seeds.training_seeds(self._run_seed, generation, count, seeds.Stream.SCOUTING)
        limit = self._step_limit(generation)
        return state.current().batch(Purpose.TRAINING, fresh, generation=generation, max_steps=limit)

    def _seeds(self, generation: int, failed_seeds: list[int]) -> tuple[list[int], list[int]]:
        """Those that are replayed, and the fresh ones."""
        fresh = seeds.training_seeds(self._run_seed, generation, self._settings.count_in(generation))
        if not failed_seeds:
            return [], fresh
        rng = seeds.generator(self._run_seed, seeds.Stream.REPLAY, generation)
        count = int(self._replay * len(fresh) + rng.random())  # right on average, however few the episodes
        return rng.choice(failed_seeds, count).tolist(), fresh[count:]


def with_new_failures(failed_seeds: list[int], scouting: Batch, metrics: Metrics) -> list[int]:
    """Where nothing says what a failure is, the worst episodes are the failures."""
    failed, returns = metrics[FAILED] == 1, metrics[AIDED_RETURN]
    if (unjudged := np.isnan(metrics[FAILED])).any():
        failed |= (returns <= np.quantile(returns[unjudged], _WORST_SHARE)) & (returns < returns[unjudged].max())
    return [*failed_seeds, *itertools.compress(scouting.seeds, failed)][-_FAILED_SEEDS_KEPT:]
