"""When to refresh a status line, and how long the work will still take."""

from es_controller.support.clock import awake_seconds

_STATUS_SECONDS = 0.25


class Pace:
    def __init__(self, done_before: float = 0.0) -> None:
        """Shares of the work run from 0 to 1. `done_before` is what an earlier start had finished."""
        self._began = self._shown = awake_seconds()
        self._done_before = done_before

    @property
    def seconds(self) -> float:
        return awake_seconds() - self._began

    def status_is_due(self) -> bool:
        if due := (now := awake_seconds()) - self._shown > _STATUS_SECONDS:
            self._shown = now
        return due

    def seconds_left(self, done: float, but_for: float = 0.0) -> float | None:
        """`but_for` are seconds that went into something else."""
        seconds = self.seconds - but_for
        return seconds * (1 - done) / (done - self._done_before) if done > self._done_before else None
