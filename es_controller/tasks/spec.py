"""The description from which every rank builds the same task."""

import math
from dataclasses import dataclass

import numpy as np

from es_controller.compiled.jit import compiling
from es_controller.policies.architecture import Architecture
from es_controller.policies.network import add_to_sums
from es_controller.policies.policy import Network
from es_controller.presets import NO_AIDS, Aids
from es_controller.tasks.base import Batch, Task
from es_controller.tasks.environments import Environment
from es_controller.tasks.gymnasium_task import GymnasiumTask


class _Unwatched:
    def episode_begins(self, seed: int) -> None: ...

    def tick(self) -> float:
        return math.inf


UNWATCHED = _Unwatched()


@dataclass(frozen=True)
class TaskSpec:
    environment: Environment
    architecture: Architecture
    fast: bool = False
    aids: Aids = NO_AIDS

    def build(self, original: bool = False) -> Task:
        """With its kernels compiled, so that no episode waits for the compiler."""
        params = np.zeros(self.architecture.parameter_count, np.float32)
        normaliser = np.zeros((2, self.architecture.sizes[0]), np.float32)
        if self.fast and not original:
            from es_controller.tasks.car_racing.task import FastCarTask

            with compiling():
                task = FastCarTask(self.architecture)
                task.run(Batch.of_one(params, normaliser, [0]), range(1), UNWATCHED)
            return task
        with compiling():
            network = Network(self.architecture)
            network.actor(params, normaliser)
            add_to_sums(np.zeros(normaliser.shape), network.encoder.features)
        return GymnasiumTask(self.environment, self.architecture, self.aids)
