"""The checks of a plan that run the environment, and so take time."""

import pickle

from es_controller.core.simulator import Simulator
from es_controller.envs.findings import Findings
from es_controller.envs.inspection import inspect_task
from es_controller.envs.registry import presets
from es_controller.envs.task import Task


class TaskChecks:
    """One instance makes each check once, so the plans of a sweep share theirs."""

    def __init__(self) -> None:
        self._findings: dict[bytes, Findings] = {}
        self._disagreements: dict[bytes, str | None] = {}

    def findings(self, task: Task, thorough: bool = False) -> Findings:
        if (key := repr((task, thorough)).encode()) not in self._findings:
            self._findings[key] = inspect_task(task, presets(), thorough)
        return self._findings[key]

    def episode_seconds(self, task: Task, findings: Findings) -> float | None:
        return findings.episode_seconds or self.findings(task, thorough=True).episode_seconds

    def disagreement(self, simulator: Simulator) -> str | None:
        if (key := pickle.dumps(simulator)) not in self._disagreements:
            self._disagreements[key] = simulator.disagreement()
        return self._disagreements[key]
