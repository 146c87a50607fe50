"""The checks of a plan that run the environment, and so take time."""

from es_controller.core.backend import Backend
from es_controller.tasks.findings import Findings
from es_controller.tasks.inspection import inspect_task
from es_controller.tasks.task import Task
from es_controller.training.compiling_ahead import compiling_ahead
from es_controller.zoo.registry import presets


class TaskChecks:
    """One instance makes each check once, so the plans of a sweep share theirs."""

    def __init__(self) -> None:
        self._findings: dict[str, Findings] = {}
        self._clear: set[str] = set()
        self._disagreements: dict[str, str | None] = {}

    def findings(self, task: Task, thorough: bool = False) -> Findings:
        if (key := repr((task, thorough))) not in self._findings:
            self._findings[key] = inspect_task(task, presets(), thorough)
        return self._findings[key]

    def episode_seconds(self, task: Task, findings: Findings) -> float | None:
        return findings.episode_seconds or self.findings(task, thorough=True).episode_seconds

    def meaning(self, task: Task) -> None:
        """Of a `CompiledEnv`."""
        from es_controller.tasks.backends.plant_meaning import check_meaning

        if repr(task) not in self._clear:
            check_meaning(task)
            self._clear.add(repr(task))

    def disagreement(self, simulator: Backend, task: Task) -> str | None:
        if (key := repr((simulator, task))) not in self._disagreements:
            with compiling_ahead(simulator, task):
                self._disagreements[key] = simulator.disagreement(task)
        return self._disagreements[key]
