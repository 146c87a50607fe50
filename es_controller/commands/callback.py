"""The user's callback, which runs in their own process while rank 0 waits."""

from collections.abc import Callable
from typing import Any

from es_controller.core.events import Reply
from es_controller.errors import UsageError
from es_controller.store.history import Row
from es_controller.support.boundary import describe_exception, with_place
from es_controller.support.units import brief


class Callback:
    def __init__(self, function: Callable[[Row], Any]) -> None:
        if not callable(function):
            raise UsageError(f"callback must be a function of one row of the history, not {brief(function)}.")
        self._function, self._seen, self._reply = function, 0.0, Reply.GO_ON
        self.error: BaseException | None = None

    def __call__(self, row: Row) -> Reply:
        """A relaunch repeats the generations since the last checkpoint, but the user sees each once."""
        if self._reply is Reply.GO_ON and (generation := row["generation"] or 0) > self._seen:
            self._seen = generation
            try:
                self._reply = Reply.STOP if self._function(dict(row)) else Reply.GO_ON
            except BaseException as error:  # whatever it is, the run is saved first
                self.error, self._reply = error, Reply.FAILED
        return self._reply

    @property
    def failure(self) -> str | None:
        if self.error is None:
            return None
        return f"The callback failed: {with_place(describe_exception(self.error), self.error)}"
