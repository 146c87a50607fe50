"""The checks of a plan that concern the search alone."""

import dataclasses
import functools
import importlib.util
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from es_controller.config.files import MOST_MEGABYTES, as_toml
from es_controller.config.options import flag
from es_controller.errors import UsageError, install_hint
from es_controller.policies.architecture import Architecture
from es_controller.search.optimizers.checked import resumes_exactly
from es_controller.search.optimizers.registry import build_optimizer, find_optimizer, optimizers, options_of
from es_controller.support.boundary import refusing_mistakes
from es_controller.support.code import Code
from es_controller.support.units import format_duration, format_size
from es_controller.training.plan import Plan
from es_controller.training.request import Request

SomePlan = TypeVar("SomePlan", bound=Plan)

_MAX_EPISODES_A_GENERATION = 10_000_000
_MAX_PARAMETERS, _LEAST_BYTES_A_PARAMETER = 100_000_000, 128
_SMALLEST_SIGMA = 1e-30  # parameters are float32


def check_search(plan: SomePlan, request: Request, free_memory: int, starts: Sequence[Plan] = ()) -> SomePlan:
    """Refuses what cannot work. The plan comes back with further notes and warnings. `starts` are those of a race."""
    if plan.settings.output.tensorboard and importlib.util.find_spec("tensorboard") is None:
        raise UsageError(f"--tensorboard needs the tensorboard package. {install_hint('tensorboard')}")
    with refusing_mistakes("The optimizer"):
        for start in starts or [plan]:
            _check_sizes(start, free_memory // (len(starts) or 1))
        warnings = _rehearse(plan)
    if len(as_toml(plan.settings).encode()) > MOST_MEGABYTES * 1e6:
        raise UsageError(f"The arguments take over {MOST_MEGABYTES} MB to store. Pass the name of a file instead.")
    if plan.changes:
        warnings.append(f"The task has changed since this run was saved: {', '.join(plan.changes)}.")
    notes = _idle_settings(plan.settings.optimizer.optimizer, request.flags)
    if request.flags.get("symmetric") and plan.space.sources is None:
        notes.append("--symmetric has no effect, as no mirror image is known for this task and policy.")
    return dataclasses.replace(plan, notes=(*plan.notes, *notes), warnings=(*plan.warnings, *warnings))


def check_policy_size(architecture: Architecture, free_memory: int) -> None:
    """Before any array of that size exists."""
    if (count := architecture.parameter_count) > _MAX_PARAMETERS:
        raise UsageError(f"The policy ({architecture}) is too large: the limit is {_MAX_PARAMETERS:,} parameters.")
    if (needed := count * _LEAST_BYTES_A_PARAMETER) > free_memory:
        raise UsageError(
            f"The policy ({architecture}) needs about {format_size(needed)} of memory or more, and "
            f"{format_size(free_memory)} is free. Use a smaller one."
        )


def idle_workers(plan: Plan, workers: int) -> list[str]:
    """A warning if the optimizer, for which they all wait, will cost more than the episodes."""
    episodes = plan.stop_rules.episodes_in(plan.resumed_at or 0)
    if not plan.episode_seconds or plan.optimizer_seconds < (playing := plan.episode_seconds * episodes / workers):
        return []
    name = plan.settings.optimizer.optimizer
    leaner = "--optimizer sep-cma or mirrored-cma, " if name == "cma" else ""
    return [
        f"The optimizer will cost more than the episodes: roughly {format_duration(plan.optimizer_seconds)} a "
        f"generation against {format_duration(playing)}. Consider {leaner}a smaller policy or more --episodes."
    ]


def _rehearse(plan: Plan) -> list[str]:
    """The user's optimizer, so that its mistakes show before any episode has run."""
    settings, start = plan.settings.optimizer, np.zeros(plan.space.size)
    code = settings.optimizer
    if not isinstance(code, Code) or resumes_exactly(functools.partial(build_optimizer, settings, start)):
        return []
    return [
        f"{code.short} does not repeat itself after restore(state()), so a resume will differ. Keep all that changes "
        "in its state, and draw random numbers only from the rng of ask."
    ]


def _check_sizes(plan: Plan, free_memory: int) -> None:
    name, population = plan.settings.optimizer.optimizer, plan.settings.optimizer.population
    if (sigma := plan.settings.optimizer.sigma) < _SMALLEST_SIGMA:
        raise UsageError(f"--sigma is {sigma:g}, but a step below {_SMALLEST_SIGMA:g} would be lost in rounding.")
    if population < (least := find_optimizer(name).minimum_population):
        raise UsageError(f"{name} needs a population of at least {least}, not {population}.")
    if (episodes := population * plan.settings.episodes.episodes) > _MAX_EPISODES_A_GENERATION:
        raise UsageError(f"--population times --episodes is {episodes:,}; the limit is {_MAX_EPISODES_A_GENERATION:,}.")
    budget, first = plan.settings.stop.max_episodes, plan.stop_rules.episodes_in(0)
    if budget and budget < first:
        raise UsageError(f"--max-episodes {budget} is less than one generation, which has {first:,}.")
    if plan.search_memory > free_memory:
        leaner = "--optimizer sep-cma or openes, or " if name == "cma" else ""
        raise UsageError(
            f"{name} on {plan.space.size:,} parameters with a population of "
            f"{population:,} needs about {format_size(plan.search_memory)} of memory, and "
            f"{format_size(free_memory)} is free. Use {leaner}a smaller --population or policy."
        )


def _idle_settings(name: str, flags: dict[str, Any]) -> list[str]:
    """Notes on what the user set to no effect."""
    optimizer = find_optimizer(name)
    unread = {option for other in optimizers().values() for option in options_of(other)} - set(options_of(optimizer))
    if not optimizer.mean_can_be_set:
        unread.add("retrain")
    return [f"{flag(setting)} has no effect on {name}." for setting in sorted(flags.keys() & unread)]
