"""Which episodes a generation trains on."""

import dataclasses
import itertools
import math

import numpy as np

from es_controller.core.metrics import AIDED_RETURN, FAILED, Metrics
from es_controller.core.problem import Batch, Purpose
from es_controller.search.hard_seeds import SCOUTING_SHARE
from es_controller.support import seeds
from es_controller.training.state import TrainingState

_OBSERVED_EPISODES = 8  # a generation, for the normaliser
_SCOUT_EVERY = 10  # generations
_SCOUTING_SHARE = 0.1  # of the training episodes in between
_FAILED_SEEDS_KEPT = 64
_WORST_SHARE = 0.1
_FEWEST_SCOUTED = 32


def training_batch(state: TrainingState) -> Batch:
    """On the same seeds, luck cancels in the ranking. With seeds by pair, no step fits itself to one start."""
    start, age = state.start, state.generations_of_start
    settings, candidates = start.plan.settings, start.search.ask(state.progress.generations)
    limits = [start.plan.step_limit(age), math.ceil(2 * start.mean_steps) if settings.episodes.cap_time else None]
    replayed, fresh = _seeds(state)
    learns_its_normaliser = start.normaliser.size and not (settings.policy.init or settings.policy.raw)
    return Batch(
        Purpose.TRAINING,
        len(candidates),
        candidates,
        replayed + fresh,
        start.normaliser,
        age,
        max_steps=min(filter(None, limits), default=None),
        observed=_OBSERVED_EPISODES if learns_its_normaliser else 0,
        parameter_type=start.search.parameter_type,
        seeds_by_pair=len(fresh) if settings.episodes.seeds_by_pair else 0,
        shape=start.plan.shape,
    )


def scouting_batch(state: TrainingState) -> Batch | None:
    """When it is due: the current policy on fresh training seeds, to find those that it fails."""
    plan, age = state.start.plan, state.generations_of_start
    if not plan.settings.aids.replay or not age or age % _SCOUT_EVERY:
        return None
    episodes = plan.settings.optimizer.population * plan.settings.episodes.count_in(age)
    count = max(round(_SCOUTING_SHARE * _SCOUT_EVERY * episodes), 1)
    fresh = seeds.training_seeds(plan.settings.search.seed, state.progress.generations, count, seeds.Stream.SCOUTING)
    return state.current().batch(Purpose.TRAINING, fresh, generation=age, max_steps=plan.step_limit(age))


def batch_for_hard_seeds(state: TrainingState) -> tuple[Batch, list[int]] | None:
    """When it is due: the search's mean on the seeds that were hard and on fresh ones, which also come second.

    For rules, its episodes are whole and unaided, as a limit means something else in a short one.
    """
    plan, age, hard = state.start.plan, state.generations_of_start, state.start.hard_seeds
    if not plan.goal.enough_episodes or hard.owed > 0:
        return None
    settings = plan.settings
    episodes = settings.optimizer.population * settings.episodes.count_in(age)
    count = max(
        int(SCOUTING_SHARE * episodes) - len(hard.known), _FEWEST_SCOUTED if plan.goal.rules else episodes // 3 + 1
    )
    count = count if settings.conditions.fixed_episode is None else 1
    fresh = seeds.training_seeds(settings.search.seed, state.progress.generations, count, seeds.Stream.TAILS)
    purpose = Purpose.VALIDATION if plan.goal.rules and not settings.evaluation.nominal else Purpose.TRAINING
    cut = None if plan.goal.rules else plan.step_limit(age)
    policy = dataclasses.replace(state.current(), params=state.search.mean.astype(plan.parameter_type))
    return policy.batch(purpose, [*hard.known, *fresh], generation=age, max_steps=cut), fresh


def _seeds(state: TrainingState) -> tuple[list[int], list[int]]:
    """Those that are replayed, and the fresh ones. Rare failures decide a policy's mean, yet seldom come."""
    settings, generation, failed = state.start.plan.settings, state.progress.generations, state.start.failed_seeds
    fresh = seeds.training_seeds(
        settings.search.seed, generation, settings.episodes.count_in(state.generations_of_start)
    )
    if settings.match.opponent_in_the_test:  # each opponent on both sides
        fresh = [fresh[place // 2] ^ place % 2 for place in range(len(fresh))]
    if (hard := state.start.hard_seeds).scouted:
        rng = seeds.generator(settings.search.seed, seeds.Stream.REPLAY, generation)
        return hard.seeds_for(fresh, rng), []
    if not failed:
        return [], fresh
    rng = seeds.generator(settings.search.seed, seeds.Stream.REPLAY, generation)
    count = int(settings.aids.replay * len(fresh) + rng.random())  # right on average, however few the episodes
    return rng.choice(failed, count).tolist(), fresh[count:]


def with_new_failures(failed_seeds: list[int], scouting: Batch, metrics: Metrics) -> list[int]:
    """Where nothing says what a failure is, the worst episodes are the failures."""
    failed, returns = metrics[FAILED] == 1, metrics[AIDED_RETURN]
    if (unjudged := np.isnan(metrics[FAILED])).any():
        failed |= (returns <= np.quantile(returns[unjudged], _WORST_SHARE)) & (returns < returns[unjudged].max())
    return [*failed_seeds, *itertools.compress(scouting.seeds, failed)][-_FAILED_SEEDS_KEPT:]
