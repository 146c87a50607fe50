"""Signals that ask a run to stop. They only set a flag, and the run stops at a moment when it can."""

import contextlib
import os
import select
import signal
import sys
import threading
from collections.abc import Iterator

from es_controller.errors import Interrupted, exit_code_after
from es_controller.support.boundary import STOP_SIGNALS

_GRACE_SECONDS = 0.7  # for the main thread to come back from the compiler


class StopRequest:
    def __init__(self, may_exit: bool = False) -> None:
        """`may_exit` says that the process is ours, and not a user's script."""
        self.number = 0
        self.count = 0
        self._may_exit, self._abrupt = may_exit, False

    def __call__(self) -> int:
        """The first signal's number, or 0."""
        return self.number

    def note(self, number: int, _frame: object = None) -> None:
        self.number = self.number or number
        self.count += 1
        if self._abrupt:
            raise Interrupted(self.number)

    @contextlib.contextmanager
    def abruptly(self) -> Iterator[None]:
        """For work that writes nothing, such as planning: a signal raises `Interrupted` at once."""
        may_exit = self._may_exit and _in_main_thread()
        with _quiet_when_swallowed(), _exiting_if_stuck() if may_exit else contextlib.nullcontext():
            self._abrupt = True
            try:
                if self.number:
                    raise Interrupted(self.number)
                yield
            finally:
                self._abrupt = False
                if self.number:  # a library may have swallowed the exception, or turned it into another
                    raise Interrupted(self.number)


@contextlib.contextmanager
def _quiet_when_swallowed() -> Iterator[None]:
    """No exception can leave a destructor or a callback from C, as the compiler has them: Python prints it there."""
    earlier = sys.unraisablehook

    def report(unraisable: "sys.UnraisableHookArgs") -> None:
        if not isinstance(unraisable.exc_value, Interrupted):
            earlier(unraisable)

    sys.unraisablehook = report
    try:
        yield
    finally:
        sys.unraisablehook = earlier


@contextlib.contextmanager
def _exiting_if_stuck() -> Iterator[None]:
    """Python runs no handler while the compiler works, but it does write the signal's number to a pipe."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    earlier, left = signal.set_wakeup_fd(writing), threading.Event()

    def watch() -> None:
        while select.select([reading], [], []) and (numbers := os.read(reading, 1)):
            if numbers[0] in STOP_SIGNALS and not left.wait(_GRACE_SECONDS):
                os._exit(exit_code_after(numbers[0]))
        os.close(reading)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(earlier)
        left.set()
        os.close(writing)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


_displaced: dict[signal.Signals, object] = {}  # the handlers that ours have replaced


def _restore_handlers() -> None:
    while _displaced:
        number, handler = _displaced.popitem()
        signal.signal(number, signal.SIG_DFL if handler is None else handler)  # type: ignore[arg-type]


def _block_until_restored() -> None:
    if _displaced:
        _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)


def _unblock() -> None:
    if (mask := vars(_forking).pop("mask", None)) is not None:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _in_the_child() -> None:
    _restore_handlers()
    _unblock()


# A process that an environment forks must not inherit our handlers, or `terminate` would not end it.
_forking = threading.local()
os.register_at_fork(before=_block_until_restored, after_in_parent=_unblock, after_in_child=_in_the_child)


@contextlib.contextmanager
def catching_stop_signals(may_exit: bool = False) -> Iterator[StopRequest]:
    request = StopRequest(may_exit)
    if not _in_main_thread():
        yield request
        return
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in STOP_SIGNALS:
        if not (under_nohup and number == signal.SIGHUP):
            _displaced[number] = signal.signal(number, request.note)
    try:
        yield request
    finally:
        _restore_handlers()
