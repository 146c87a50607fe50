"""Running jobs on this rank."""

import pickle
import resource
import socket
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import gymnasium
import threadpoolctl

from es_controller.errors import RunError
from es_controller.pool.board import SEED, Board
from es_controller.pool.messages import Done
from es_controller.tasks.base import Batch
from es_controller.tasks.environments import explain_missing
from es_controller.tasks.spec import TaskSpec

_SHORTEST_NAP, _LONGEST_NAP = 5e-5, 2e-3


def nap(waited: float) -> None:
    """Sleep a little while polling: briefly at first, and never so often that an idle rank costs much of a core."""
    time.sleep(min(max(waited / 20, _SHORTEST_NAP), _LONGEST_NAP if waited < 1 else 5 * _LONGEST_NAP))


def peak_memory() -> int:
    """Bytes. Linux's getrusage would report the parent's peak if that was higher."""
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


class Runner:
    """Holds the rank's tasks, and is their `Watcher`: `check_in` is called every `interval` seconds of work."""

    def __init__(self, rank: int, spec: bytes, board: Board, check_in: Callable[[], None], interval: float) -> None:
        self._name = f"rank {rank} on {socket.gethostname()}"
        self._slot, self._check_in, self._interval = board.own, check_in, interval
        self.seed = -1
        self.finished = 0  # episodes of the job in hand
        self.episode_began = self._next_check = self._longest = 0.0
        try:
            self._spec: TaskSpec = pickle.loads(spec)
            self.task = self._spec.build()
        except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
            raise RunError(f"Start-up failed for {self._name}: {explain_missing(error)}") from None
        except Exception as error:
            raise self._explain(error, f"Start-up failed for {self._name}") from None
        self._original = None if self._spec.fast else self.task
        threadpoolctl.threadpool_limits(1)

    def run(self, batch: Batch, episodes: range) -> Done:
        self.episode_began = began = time.monotonic()
        self._longest, self.finished = 0.0, -1
        try:
            if batch.original:
                task = self._original = self._original or self._spec.build(original=True)
            else:
                task = self.task
            outcomes = task.run(batch, episodes, self)
        except RunError:
            raise
        except (Exception, SystemExit) as error:
            raise self._explain(error, f"The environment failed for {self._name}, seed {self.seed}") from None
        finally:
            self._slot[SEED] = self.seed = -1
            self.finished = 0
        now = time.monotonic()
        return Done(episodes, outcomes, now - began, max(self._longest, now - self.episode_began), peak_memory())

    def episode_begins(self, seed: int) -> None:
        now = time.monotonic()
        self._longest = max(self._longest, now - self.episode_began)
        self.episode_began, self.seed = now, seed
        self.finished += 1
        self._slot[SEED] = seed
        self.tick()

    def tick(self) -> float:
        if (now := time.monotonic()) >= self._next_check:
            self._next_check = now + self._interval
            self._check_in()
        return self._next_check

    @staticmethod
    def _explain(error: BaseException, place: str) -> RunError:
        """The exception goes into the message, and only the frames of the user's code into the details."""
        package = str(Path(__file__).parent.parent)
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(package)] or frames
        details = "Traceback (most recent call last):\n" + "".join(traceback.format_list(theirs))
        return RunError(f"{place}: {type(error).__name__}: {error}", details.rstrip())
