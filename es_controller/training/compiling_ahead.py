"""On a first run, another core compiles the episode loop while this process compiles what its check needs."""

import contextlib
import contextvars
import dataclasses
import functools
from collections.abc import Iterator

import numpy as np

from es_controller.core.backend import Backend
from es_controller.core.environment import STEP_RESULT, Conditions
from es_controller.core.problem import Purpose
from es_controller.processes.child import Parent
from es_controller.processes.keeping import supervised
from es_controller.tasks.agents.turns import turns_in
from es_controller.tasks.task import Task

_command: contextvars.ContextVar[contextlib.ExitStack | None] = contextvars.ContextVar("command", default=None)


@contextlib.contextmanager
def with_a_spare_core() -> Iterator[None]:
    """Around a command. The other process ends with it at the latest."""
    with contextlib.ExitStack() as command:
        command.callback(_command.reset, _command.set(command))
        yield


@contextlib.contextmanager
def compiling_ahead(backend: Backend, task: Task) -> Iterator[None]:
    """The other process starts only if a kernel turns out to be missing from the cache."""
    from es_controller.kernels.jit import on_a_cache_miss

    @functools.cache
    def start() -> None:
        if command := _command.get():
            command.enter_context(supervised(f"{__name__}:main", may_stay=False, say=lambda _: None)).send(
                (backend, task)
            )

    with on_a_cache_miss(start):
        yield


def main(parent: Parent) -> None:
    """The kernels are the same for every network. What fails here will fail again where it is explained."""
    parent.redirect_output()
    from es_controller.policies.architecture import Spaces
    from es_controller.policies.network import NetworkArchitecture
    from es_controller.policies.seats import Player
    from es_controller.problems import tally
    from es_controller.problems.episodes import EpisodeProblem, Venue

    backend, task = parent.receive()
    (network := NetworkArchitecture(*Spaces.of(env := task.make()))).compile()
    if turns_in(env):
        blank = np.zeros(network.parameter_count), np.zeros((2, network.feature_count))
        task = dataclasses.replace(task, rival=Player(network, *blank))
    if (environment := backend.build(task, None)).kernels:  # what the check does not need, and then what it needs last
        controller = network.controller(environment)
        results, tallies, noises = (np.zeros(0, fields) for fields in (STEP_RESULT, tally.TALLY, tally.NOISE))
        controller.act(controller.observations, controller.actions, results)
        tally.count_step(results, tallies)
        tally.add_noise(controller.actions, np.zeros((2, 0)), noises, tallies)
        environment.start([Conditions(0)])
        environment.observe(controller.observations[:1])
    EpisodeProblem(network, {Purpose.TRAINING: Venue(task, backend)}).prepare()
