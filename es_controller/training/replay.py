"""Training again on seeds that the policy failed. Rare failures decide a good policy's mean, and are seldom drawn."""

import numpy as np

from es_controller import seeds
from es_controller.config import Settings
from es_controller.tasks.base import FAILED, Batch
from es_controller.training.state import State

_SCOUT_EVERY = 10  # generations
_SCOUTING_SHARE = 0.1  # of the training episodes in between
_SEEDS_KEPT = 64


def scouting_batch(settings: Settings, state: State) -> Batch | None:
    """When it is due: the current policy on fresh training seeds, to find those that it fails."""
    generation = state.progress.generations
    if not settings.replay or not generation or generation % _SCOUT_EVERY:
        return None
    count = max(round(_SCOUTING_SHARE * _SCOUT_EVERY * settings.population * settings.episodes_in(generation)), 1)
    policy = state.current()
    batch = Batch.of_one(
        policy.params, policy.normaliser, seeds.training_seeds(settings.seed, generation, count, seeds.Stream.SCOUTING)
    )
    batch.training, batch.generation, batch.max_steps = True, generation, settings.max_steps
    return batch


def with_new_failures(failed_seeds: list[int], scouting: Batch, table: np.ndarray) -> list[int]:
    new = [seed for seed, failed in zip(scouting.seeds, table[:, FAILED], strict=True) if failed]
    return [*failed_seeds, *new][-_SEEDS_KEPT:]


def seeds_for(settings: Settings, generation: int, failed_seeds: list[int]) -> list[int]:
    fresh = seeds.training_seeds(settings.seed, generation, settings.episodes_in(generation))
    if not failed_seeds:
        return fresh
    rng = seeds.generator(settings.seed, seeds.Stream.REPLAY, generation)
    count = int(settings.replay * len(fresh) + rng.random())  # right on average, however few the episodes
    return [*rng.choice(failed_seeds, count).tolist(), *fresh[count:]]
