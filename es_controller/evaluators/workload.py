"""What rank 0 does with an evaluator, such as training or scoring. The launcher runs any workload in the same way."""

import abc
from typing import Any

from es_controller.core.evaluator import Evaluator
from es_controller.core.events import Listener
from es_controller.core.problem import Problem


class Workload(abc.ABC):
    """It is pickled, as rank 0 may be another process than the one that planned it."""

    problem: Problem
    episode_timeout: float | None = None  # seconds after which an episode counts as hung
    deadline: float | None = None  # the Unix time by which it must have saved and stopped

    @abc.abstractmethod
    def run(self, evaluator: Evaluator, listener: Listener, restarts: int) -> dict[str, Any]:
        """Continues where an earlier launch left off. The result is plain data."""

    def save_after(self, trouble: BaseException) -> dict[str, Any] | None:
        """Keep what can be kept when `run` did not finish."""
        return None
