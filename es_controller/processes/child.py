"""A supervised child process: the check of an environment, a sweep's worker, or a launcher with its ranks.

Parent and child exchange pickled messages through named pipes, as mpirun passes no descriptor on, and as those still
work on a full disk. The parent never waits on the child, so it notices a death or a hang at any moment.
"""

import contextlib
import functools
import os
import pickle
import pkgutil
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from es_controller.errors import writing
from es_controller.processes import janitor
from es_controller.processes.board import BEATS, PATIENCE, Board
from es_controller.support.boundary import hiding_the_mpi_job
from es_controller.support.clock import awake_seconds

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
_HEADER = 8  # bytes for the length of a message to the parent
_POLL_SECONDS = 0.05


def variables_for_children() -> dict[str, str]:
    """They must find what this process finds, such as the module of a script's function, and in the same order."""
    search_path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path if isinstance(entry, str))
    return _ONE_THREAD | {"PYTHONPATH": search_path}


class Pipe:
    """The parent's end of a named pipe. `held` is what has been read and not yet taken, or not yet written."""

    def __init__(self, path: Path) -> None:
        os.mkfifo(path)
        self.path, self.held = path, bytearray()
        self.descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def read(self) -> bytearray:
        with contextlib.suppress(BlockingIOError):
            self.held += os.read(self.descriptor, 1 << 20)
        return self.held

    def write(self) -> None:
        with contextlib.suppress(BlockingIOError):
            del self.held[: os.write(self.descriptor, self.held)]

    def lines(self, to_the_end: bool = False) -> list[str]:
        *lines, self.held = self.read().split(b"\n")
        if to_the_end and self.held:
            lines, self.held = [*lines, self.held], bytearray()
        return [line.decode(errors="replace") for line in lines]


class Child:
    """It runs `program`, a `module:function` that gets a `Parent`. The janitor of `scratch` sees to its end."""

    def __init__(
        self,
        scratch: Path,
        program: str,
        launcher: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
        ranks: int = 1,
        may_stay: bool = False,
    ) -> None:
        """With `may_stay`, it waits for another call after its work. See keeping.py."""
        self.scratch, self.may_stay, self.has_done_well = scratch, may_stay, False
        with writing(scratch):
            self.folder = Path(tempfile.mkdtemp(dir=scratch))
            self.board = Board.create(self.folder / "board", ranks)
            names = ("orders", "messages", "output", "launcher", *("calls", "answers") * may_stay)
            self._pipes = [Pipe(self.folder / name) for name in names]
        self._orders, self._messages, self.output, self.launcher_output = self._pipes[:4]
        self._signs, self._heard = (0, 0), awake_seconds()
        # -P: a numpy.py in the user's folder must not shadow the real one.
        command = [*launcher, sys.executable, "-P", "-u", "-m", __name__, program, str(self.folder), str(ranks)]
        with hiding_the_mpi_job(), self.launcher_output.path.open("wb") as noise:
            # In a session of its own, as mpirun answers Ctrl-C by killing the ranks before they can save.
            self.process = subprocess.Popen(
                command,
                env={**(environment or os.environ), **variables_for_children(), janitor.MARKER: str(scratch)},
                stdin=subprocess.DEVNULL,
                stdout=noise if launcher else 2,
                stderr=noise if launcher else 2,
                start_new_session=True,
            )

    def send(self, order: Any) -> None:
        self._orders.held += pickle.dumps(order)
        self._orders.write()
        self._heard = awake_seconds()

    def messages(self) -> Iterator[Any]:
        """Those that have arrived whole."""
        self._orders.write()
        held = self._messages.read()
        while len(held) >= (end := _HEADER + int.from_bytes(held[:_HEADER])):
            message, self._heard = pickle.loads(held[_HEADER:end]), awake_seconds()
            del held[:end]
            yield message

    def call_again(self) -> None:
        """Each rank takes one byte."""
        self.board.shared[:], self.has_done_well = 0, False
        os.write(self._pipes[4].descriptor, bytes(len(self.board.ranks)))

    def all_answer(self, expected: bytes, seconds: float) -> bool:
        """Whether each rank does so in time."""
        answers, ranks, deadline = self._pipes[5], len(self.board.ranks), awake_seconds() + seconds
        while len(answers.read()) < ranks and self.process.poll() is None and awake_seconds() < deadline:
            select.select([answers.descriptor], [], [], _POLL_SECONDS)
        given, answers.held = answers.held, bytearray()
        return given == expected * ranks

    @property
    def silent_seconds(self) -> float:
        """Since the last message either way, or the last beat on the board."""
        if (signs := (self.board.shared[BEATS], self.board.shared[PATIENCE])) != self._signs:
            self._signs, self._heard = signs, awake_seconds()
        return awake_seconds() - self._heard

    @property
    def hangs(self) -> bool:
        """Whether it has been silent for longer than it said that it might be."""
        return bool(self.silent_seconds > self.board.shared[PATIENCE] > 0)

    @property
    def how_it_ended(self) -> str:
        code = self.process.returncode
        if code < 0:
            return f"ended by {signal.Signals(-code).name} ({signal.strsignal(-code)})"
        return f"ended with exit code {code}"

    def close(self) -> None:
        """Kill it, with its whole group of processes."""
        if self._pipes:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        while self._pipes:
            os.close(self._pipes.pop().descriptor)

    @staticmethod
    def wait_for_news(children: Sequence["Child"], seconds: float) -> bool:
        incoming = [pipe.descriptor for child in children for pipe in child._pipes[1:4]]
        outgoing = [child._orders.descriptor for child in children if child._orders.held]
        return bool(select.select(incoming, outgoing, [], seconds)[0])


class Parent:
    """As the child sees it. Of several ranks, only the first sends and receives."""

    def __init__(self, folder: Path, ranks: int) -> None:
        self.folder, self.ranks, self.may_stay = folder, ranks, (folder / "calls").exists()

    def board(self, rank: int = 0) -> Board:
        return Board(self.folder / "board", rank)

    def redirect_output(self) -> None:
        """To the `output` of the parent's `Child`."""
        output = os.open(self.folder / "output", os.O_WRONLY)
        os.dup2(output, 1)
        os.dup2(output, 2)

    def send(self, message: Any) -> None:
        content = pickle.dumps(message)
        self._outgoing.write(len(content).to_bytes(_HEADER) + content)
        self._outgoing.flush()

    def receive(self) -> Any:
        return pickle.load(self._incoming)

    def open_pipes(self) -> None:
        """Now, and not when they are first used."""
        _ = self._outgoing, self._incoming

    def answer(self, state: bytes) -> None:
        (self.folder / "answers").write_bytes(state)

    def await_call(self) -> None:
        with (self.folder / "calls").open("rb", buffering=0) as calls:
            if not calls.read(1):
                os._exit(0)

    @functools.cached_property
    def _outgoing(self) -> BinaryIO:
        return (self.folder / "messages").open("wb")

    @functools.cached_property
    def _incoming(self) -> BinaryIO:
        return (self.folder / "orders").open("rb")


if __name__ == "__main__":
    pkgutil.resolve_name(sys.argv[1])(Parent(Path(sys.argv[2]), int(sys.argv[3])))
