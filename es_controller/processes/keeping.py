"""Keeping a child for the next call of the Python interface, as a new one spends a second on its imports.

`supervised` is the parent's side, and `serve` the child's. A child is kept only after clean work that left no trace in
it, and it works again only where a new one would start in the same surroundings.
"""

import atexit
import contextlib
import contextvars
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import psutil

from es_controller.processes import janitor
from es_controller.processes.board import PROCESS
from es_controller.processes.child import Child, Parent, variables_for_children
from es_controller.processes.imports import ImportWatch
from es_controller.processes.scratch import Scratch
from es_controller.processes.slate import Slate, inherited_limits
from es_controller.support.boundary import STOP_SIGNALS, keeping_signal_handlers

_IDLE_SECONDS = 20.0
_ANSWER_SECONDS = 2.0
_RESTING, _SPENT, _AWAKE = b"r", b"s", b"a"

_is_wanted = contextvars.ContextVar("keeps_children", default=False)


@contextlib.contextmanager
def keeping_children() -> Iterator[None]:
    token = _is_wanted.set(sys.platform == "linux")  # elsewhere we cannot see what a call has left behind
    try:
        yield
    finally:
        _is_wanted.reset(token)


class _Kept:
    def __init__(self, scratch: Scratch, child: Child, surroundings: object) -> None:
        self.scratch, self.child, self.surroundings = scratch, child, surroundings
        self._owner, self._is_closed = os.getpid(), False
        self._timer: threading.Timer | None = None

    def rest(self) -> None:
        self.scratch.share([])
        self._timer = threading.Timer(_IDLE_SECONDS, self.close)
        self._timer.daemon = True
        self._timer.start()

    def claim(self) -> bool:
        """False if it has rested for too long. A fork must leave the children of its parent alone."""
        if self._owner != os.getpid() or not self._timer:
            return False
        self._timer.cancel()
        self._timer.join()
        return not self._is_closed

    def close(self) -> None:
        self._is_closed = True
        janitor.end_processes(self.scratch.path)
        self.child.close()
        self.scratch.close()


_resting: dict[str, _Kept] = {}  # at most one for each program; `pop` and `setdefault` make it safe for threads


@atexit.register
def dismiss_kept_children() -> None:
    for program in list(_resting):
        if (kept := _resting.pop(program, None)) and kept.claim():
            kept.close()


@contextlib.contextmanager
def supervised(
    program: str,
    launcher: Sequence[str] = (),
    environment: Callable[[Path], Mapping[str, str]] | None = None,
    ranks: int = 1,
    locks: Sequence[int] = (),
    may_stay: bool = True,
    say: Callable[[str], None] = print,
) -> Iterator[Child]:
    """A kept child or a new one. It is ended afterwards, with all that it started, unless it `has_done_well`.

    `environment` gets the scratch folder, and `say` the child's last lines of output.
    """
    surroundings = _surroundings(launcher) if may_stay and _is_wanted.get() else None
    earlier_processes, stays = set(psutil.pids()), False
    if not (kept := _wake(program, surroundings, locks)):
        with contextlib.ExitStack() as on_failure:
            scratch = on_failure.enter_context(contextlib.closing(Scratch(ranks if launcher else 0)))
            scratch.share(locks)
            variables = environment(scratch.path) if environment else None
            child = Child(scratch.path, program, launcher, variables, ranks, may_stay=surroundings is not None)
            kept = _Kept(scratch, child, surroundings)
            on_failure.pop_all()
    child = kept.child
    try:
        yield child
        is_clean = child.may_stay and child.has_done_well and child.all_answer(_RESTING, _ANSWER_SECONDS)
        stays = is_clean and not _has_strays(child, set(psutil.pids()) - earlier_processes)
    finally:
        with contextlib.ExitStack() as last:
            if stays:
                last.callback(_put_to_rest, program, kept)
            else:
                last.callback(kept.close)
                janitor.end_processes(kept.scratch.path)
            for line in child.output.lines(to_the_end=True):
                say(line)


def _wake(program: str, surroundings: object, locks: Sequence[int]) -> _Kept | None:
    if surroundings is None or not (kept := _resting.pop(program, None)) or not kept.claim():
        return None
    with contextlib.ExitStack() as unfit:
        unfit.callback(kept.close)
        if kept.surroundings == surroundings and kept.scratch.share(locks):
            kept.child.call_again()
            if kept.child.all_answer(_AWAKE, _ANSWER_SECONDS):
                unfit.pop_all()
                return kept
    return None


def _put_to_rest(program: str, kept: _Kept) -> None:
    kept.rest()
    if _resting.setdefault(program, kept) is not kept and kept.claim():  # that of another thread came first
        kept.close()


def _surroundings(launcher: Sequence[str]) -> object:
    """All that a new child would inherit, and the times at which packages were last installed."""
    packages = [os.stat(each).st_mtime_ns for each in filter(os.path.isdir, sys.path) if "-packages" in str(each)]
    files = [os.stat(each)[1:3] for each in (".", 2) if os.path.exists(each)]  # the inodes of the folder and stderr
    return list(launcher), dict(os.environ), variables_for_children(), packages, files, inherited_limits()


def _has_strays(child: Child, new_processes: set[int]) -> bool:
    """Whether the user's code has left a process running, however far it has detached itself."""
    ours = {child.process.pid}
    with contextlib.suppress(psutil.Error):
        for rank in map(int, filter(None, child.board.ranks[:, PROCESS])):
            ours |= {rank, psutil.Process(rank).ppid()}  # MPICH has a proxy in between
    return bool(janitor.processes_of(child.scratch, among=new_processes - ours))


def serve(parent: Parent, work: Callable[[], bool], stop_signal: Callable[[], int] = lambda: 0) -> bool:
    """Do `work` for each call of the parent's, unless it returns False. Returns its last result."""
    imports = ImportWatch()
    if not parent.may_stay:
        return work()
    parent.open_pipes()  # or they would look like files that the work has left open
    slate = Slate(imports)
    while True:
        with slate.in_use():
            if not work():
                return False
        parent.answer(_RESTING if slate.wipe() and not stop_signal() else _SPENT)
        with keeping_signal_handlers():
            for number in STOP_SIGNALS:  # at rest there is nothing to save
                signal.signal(number, signal.SIG_DFL)
            parent.await_call()
        if stop_signal():
            return False
        parent.answer(_AWAKE)
