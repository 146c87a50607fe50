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
from es_controller.tasks.simulators import SIMULATORS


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
    dream_temperature: float | None = None  # if training takes place inside the world model

    def build(self, original: bool = False) -> Task:
        """With its kernels compiled, so that no episode waits for the compiler."""
        task = self._on_the_simulator() if self.fast and not original else self._on_gymnasium()
        model = self.architecture.world_model
        if original or not model or self.dream_temperature is None:
            return task
        from es_controller.tasks.dream import DreamOrReality, Dreams
        from es_controller.tasks.lockstep import LockstepTask

        with compiling():
            dream = self._warmed_up(LockstepTask(self.architecture, Dreams(model, self.dream_temperature)))
        return DreamOrReality(dream, task)

    def _blank_policy(self) -> tuple[np.ndarray, np.ndarray]:
        architecture = self.architecture
        return np.zeros(architecture.parameter_count, np.float32), np.zeros((2, architecture.sizes[0]), np.float32)

    def _warmed_up(self, task: Task) -> Task:
        batch = Batch.of_one(*self._blank_policy(), [0])
        batch.max_steps, batch.observed = 2, 1
        task.run(batch, range(1), UNWATCHED)
        return task

    def _on_the_simulator(self) -> Task:
        simulator = SIMULATORS[self.environment.id]()
        with compiling():
            return self._warmed_up(simulator.task(self.architecture))

    def _on_gymnasium(self) -> Task:
        params, normaliser = self._blank_policy()
        with compiling():
            network, seen = Network(self.architecture), self.architecture.observations
            act = network.actor(params, normaliser)
            add_to_sums(np.zeros(normaliser.shape), network.encoder.features)
            for _ in range(2 if self.architecture.world_model else 0):  # the LSTM first runs at the second step
                act(np.zeros(seen["shape"], seen["dtype"]))
        return GymnasiumTask(self.environment, self.architecture, self.aids)
