"""What rank 0 does with a pool. The launcher runs any mission in the same way."""

from typing import Any, Protocol

from es_controller.events import Listener
from es_controller.pool.pool import Pool
from es_controller.tasks.spec import TaskSpec


class Mission(Protocol):
    @property
    def spec(self) -> TaskSpec: ...

    @property
    def episode_timeout(self) -> float | None: ...

    def carry_out(self, pool: Pool, listener: Listener, restarts: int) -> dict[str, Any]:
        """Continues where an earlier launch left off. The result is plain data."""

    def save_after(self, trouble: BaseException) -> dict[str, Any] | None:
        """Keep what can be kept when `carry_out` did not finish."""
