"""What a run tells the person watching, and how it ends."""

import enum
from dataclasses import dataclass
from typing import Any, Protocol

from es_controller.errors import Interrupted, RankLostError, RunError, UsageError


class Reply(enum.IntEnum):
    """Of the user's callback."""

    GO_ON = 1
    STOP = 2
    FAILED = 3


class Listener(Protocol):
    def say(self, line: str) -> None:
        """A line that stays."""

    def warn(self, line: str) -> None:
        """A line about something that will spoil the result. It is shown even with --quiet."""

    def status(self, text: str, done: float, seconds_left: float | None) -> None:
        """How far the current stage is, from 0 to 1. The next status replaces it."""

    def measured(self, figures: dict[str, float | None]) -> None:
        """Figures for a program to read."""

    def saved(self, mark: int) -> None:
        """Work up to this mark would survive a relaunch."""

    def call_back(self, row: dict[str, float | None]) -> Reply:
        """Waits for the user's callback to see a row of the history."""


@dataclass
class Ending:
    """Plain data, as it travels from rank 0 to the supervisor."""

    result: dict[str, Any] | None = None
    signal_number: int = 0
    error: str | None = None
    details: str = ""
    bad_input: bool = False
    rank_lost: bool = False

    @classmethod
    def after(cls, trouble: BaseException, result: dict[str, Any] | None = None) -> "Ending":
        if isinstance(trouble, Interrupted):
            return cls(result, signal_number=trouble.signal_number)
        details = getattr(trouble, "details", "")
        return cls(
            result, 0, str(trouble), details, isinstance(trouble, UsageError), isinstance(trouble, RankLostError)
        )

    def raise_error(self) -> None:
        if self.error is not None:
            raise UsageError(self.error) if self.bad_input else RunError(self.error, self.details)
