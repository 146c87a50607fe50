"""Ctrl-Z. The ranks are in a session of their own, so the terminal stops only the supervisor, which must pass it on."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

import psutil

from es_controller.processes import janitor


@contextlib.contextmanager
def pausing_together(scratch: Path, launcher_id: int, forwards: bool) -> Iterator[None]:
    """With `forwards`, the launcher has ranks on other hosts, and is asked to stop them too."""

    def pause(_number: int, _frame: object) -> None:
        job = janitor.processes_of(scratch)
        _send({each: signal.SIGTSTP if forwards and each.pid == launcher_id else signal.SIGSTOP for each in job})
        os.kill(os.getpid(), signal.SIGSTOP)
        _send(dict.fromkeys(job, signal.SIGCONT))

    ours = threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTSTP) == signal.SIG_DFL
    if ours:
        signal.signal(signal.SIGTSTP, pause)
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)


def _send(signals: dict[psutil.Process, signal.Signals]) -> None:
    for process, number in signals.items():
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)
