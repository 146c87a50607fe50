"""Progress of a stage, and the moment at which it may stop."""

from collections.abc import Callable

from es_controller.errors import Interrupted
from es_controller.support.units import format_duration
from es_controller.ui.console import Console
from es_controller.ui.pace import Pace


class Stage:
    def __init__(self, name: str, console: Console, stop_signal: Callable[[], int]) -> None:
        self._name, self._console, self._stop_signal = name, console, stop_signal
        self._pace, self._has_advanced = Pace(), False

    def advance(self, done: float, text: str) -> None:
        """`done` runs from 0 to 1. Raises if a signal has asked for a stop."""
        if number := self._stop_signal():
            raise Interrupted(number)
        if not self._has_advanced:  # a resumed stage does not begin at 0
            self._pace, self._has_advanced = Pace(done_before=done), True
        if self._pace.status_is_due():
            self._console.status(f"{self._name}: {text}", done, self._pace.seconds_left(done))

    def finish(self, result: str) -> None:
        self._console.end_status()
        self._console.say(f"{self._name:<11}{result} ({format_duration(self._pace.seconds)})")
