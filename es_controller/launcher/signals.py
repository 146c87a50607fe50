"""Signals that ask a run to stop. They only set a flag; the run stops at a moment when it can."""

import contextlib
import signal
import threading
from collections.abc import Iterator


class StopRequest:
    def __init__(self) -> None:
        self.number = 0
        self.count = 0

    def __call__(self) -> int:
        """The first signal's number, or 0."""
        return self.number

    def note(self, number: int, _frame: object = None) -> None:
        self.number = self.number or number
        self.count += 1


def _stop_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    always = [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1]
    return always if under_nohup else [*always, signal.SIGHUP]


@contextlib.contextmanager
def catching_stop_signals() -> Iterator[StopRequest]:
    request = StopRequest()
    in_main_thread = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, request.note) for number in _stop_signals()} if in_main_thread else {}
    try:
        yield request
    finally:
        for number, handler in earlier.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
