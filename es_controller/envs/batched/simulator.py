"""What the rest of the package may ask of this folder."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import gymnasium

from es_controller.core.seeds import TEST_SEEDS
from es_controller.envs import tracing
from es_controller.envs.batched.lanes import BatchedLanes
from es_controller.envs.task import Task
from es_controller.envs.task_simulator import TaskSimulator


@dataclass(frozen=True, kw_only=True)
class BatchedSimulator(TaskSimulator):
    label: ClassVar[str] = "in batches"

    def uncovered_arguments(self, arguments: Mapping[str, Any]) -> list[str]:
        return []

    def features(self) -> BatchedLanes:
        return BatchedLanes(self.task)

    def disagreement(self) -> None:
        """The check of the environment has made the comparison, in a process of its own."""


def depends_on_its_batch(task: Task, alone: gymnasium.Env) -> bool:
    """Whether an episode goes differently as the last of a batch. Sums over arrays may differ in their last bits."""
    outputs = tracing.random_outputs(alone.action_space)
    with contextlib.closing(BatchedLanes(task)) as lanes:
        seeds = [TEST_SEEDS + 7, TEST_SEEDS + 3, TEST_SEEDS][-lanes.lanes :]
        among_others = tracing.trace_last_lane(lanes, alone.observation_space, outputs, seeds)
    return bool(tracing.first_difference(tracing.trace_gymnasium(alone, outputs), among_others, tolerance=1e-4))
