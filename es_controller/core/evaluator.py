"""The Evaluator interface: it runs the jobs of one problem, and returns their outcomes in order."""

from collections.abc import Callable
from typing import Any, Protocol

from es_controller.core.problem import Batch, Outcomes

OnProgress = Callable[[int, int], None]  # gets the episodes that are finished, and those of the whole batch


def ignore_progress(finished: int, episodes: int) -> None: ...


class Evaluator(Protocol):
    @property
    def workers(self) -> int: ...

    def evaluate(
        self, batch: Batch, on_progress: OnProgress = ignore_progress, meanwhile: Callable[[], None] | None = None
    ) -> Outcomes:
        """The same outcomes for any number of workers. Raises `RunError` on a failure and `Interrupted` on a signal.

        `meanwhile` is the caller's own work. It is called once, when the other workers have got their first jobs.
        """

    def ranks(self) -> list[dict[str, Any]]:
        """The work that each worker has done so far, as the summary shows it."""
