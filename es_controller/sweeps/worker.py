"""The program that does one run after another, so that imports, checks and kernels are paid for once."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from es_controller.commands.callback import Callback
from es_controller.commands.train import run_training
from es_controller.core.events import Ending
from es_controller.errors import Interrupted, RunError, UsageError
from es_controller.launcher.joined import JoinedJob, joining
from es_controller.launcher.scheduler import Placement
from es_controller.launcher.signals import StopRequest, catching_stop_signals
from es_controller.processes.board import PATIENCE, Board
from es_controller.processes.child import Parent
from es_controller.store.run_folder import RunFolder
from es_controller.sweeps.pruning import Pruner, Standings
from es_controller.training.planning import make_plan
from es_controller.training.task_checks import TaskChecks
from es_controller.ui.console import Console


class Order(NamedTuple):
    flags: dict[str, Any]
    earlier: Standings  # of other trials, if this one may be pruned
    supervised: bool  # on forked ranks, as es-train runs it, and not in the worker's own process


class Status(NamedTuple):
    done: float
    seconds_left: float | None
    is_training: bool


class Saved(NamedTuple):
    generation: int


class _Reporter(Console):
    """The lines go to the run's log, and the progress to the sweep."""

    def __init__(self, parent: Parent, quiet: bool) -> None:
        super().__init__(quiet=True)
        self._parent = parent

    def warn(self, line: str) -> None:
        self.log(f"Warning: {line}")
        self._parent.send(line)

    def status(self, text: str, done: float, seconds_left: float | None) -> None:
        self._parent.send(Status(done, seconds_left, text.startswith("generation")))

    def saved(self, mark: int) -> None:
        self._parent.send(Saved(mark))


@contextlib.contextmanager
def _on_this_process(board: Board, stop: StopRequest) -> Iterator[JoinedJob | None]:
    try:
        with joining(stop, Placement("es-sweep", 0, 1), board) as job:
            yield job
    finally:
        board.shared[PATIENCE] = 0  # no beats are due until the next run


def _print_to(log: Path) -> None:
    """What the environment prints goes into the run's log."""
    log.parent.mkdir(exist_ok=True)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)


def _carry_out(order: Order, parent: Parent, board: Board, checks: TaskChecks, stop: StopRequest) -> Ending:
    folder = RunFolder(Path(order.flags["out"]))
    try:
        _print_to(folder.log)
        return run_training(
            order.flags,
            stop,
            functools.partial(_Reporter, parent),
            Callback(Pruner(folder, order.earlier)) if order.earlier else None,
            functools.partial(make_plan, checks=checks),
            (lambda _: contextlib.nullcontext()) if order.supervised else functools.partial(_on_this_process, board),
        )[1]
    except (UsageError, RunError, Interrupted, OSError) as trouble:
        return Ending.after(trouble)


def main(parent: Parent) -> None:
    board, checks = parent.board(), TaskChecks()
    with catching_stop_signals() as stop, contextlib.suppress(EOFError, ConnectionError):
        while True:
            order = parent.receive()
            stop.number = stop.count = 0  # a signal was meant for the run before
            parent.send(_carry_out(order, parent, board, checks, stop))
