"""Running jobs in this process, with signs of life and failures that name their place."""

import pickle
import resource
import socket
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium

from es_controller.core.problem import Job, Outcomes, Problem
from es_controller.envs.task import explain_missing
from es_controller.errors import RunError

NO_SEED = -1


class Done(NamedTuple):
    numbers: range  # of the job's episodes
    outcomes: Outcomes
    seconds: float
    longest_episode: float
    peak_memory: int


@dataclass
class WorkDone:
    """By one worker, so far."""

    episodes: int = 0
    busy_seconds: float = 0.0
    peak_memory: int = 0

    def add(self, done: Done) -> None:
        self.episodes += len(done.numbers)
        self.busy_seconds += done.seconds
        self.peak_memory = done.peak_memory

    def report(self, host: str, seconds: float) -> dict[str, Any]:
        return {
            "host": host,
            "episodes": self.episodes,
            "busy_share": round(min(self.busy_seconds / seconds, 1.0), 4),
            "peak_memory_mb": round(self.peak_memory / 1e6, 1),
        }


def peak_memory() -> int:
    """Bytes. Linux's getrusage would report the parent's peak if that was higher."""
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


class Runner:
    """Holds a problem, and is its `Watcher`: `check_in` is called every `interval` seconds of work."""

    def __init__(
        self,
        rank: int,
        check_in: Callable[[], None],
        interval: float,
        show_seed: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._name = f"rank {rank} on {socket.gethostname()}"
        self._check_in, self._interval, self._show_seed = check_in, interval, show_seed
        self.problem: Problem
        self.seed = NO_SEED
        self.finished = 0  # episodes of the job in hand
        self.episode_began = self._next_check = self._longest = 0.0

    def prepare(self, problem: Problem | bytes) -> None:
        """A pickled problem is opened here, so that a failure in that is explained too."""
        try:
            self.problem = pickle.loads(problem) if isinstance(problem, bytes) else problem
            self.problem.prepare()
        except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
            raise RunError(f"Start-up failed for {self._name}: {explain_missing(error)}") from None
        except Exception as error:
            raise _explained(error, f"Start-up failed for {self._name}") from None

    def run(self, job: Job) -> Done:
        self.episode_began = began = time.monotonic()
        self._longest, self.finished = 0.0, -1
        try:
            outcomes = self.problem.run(job, self)
        except RunError:
            raise
        except (Exception, SystemExit) as error:
            raise _explained(error, f"The environment failed for {self._name}, seed {self.seed}") from None
        finally:
            self.seed, self.finished = NO_SEED, 0
            self._show_seed(NO_SEED)
        now = time.monotonic()
        return Done(job.numbers, outcomes, now - began, max(self._longest, now - self.episode_began), peak_memory())

    def episode_begins(self, seed: int) -> None:
        now = time.monotonic()
        self._longest = max(self._longest, now - self.episode_began)
        self.episode_began, self.seed = now, seed
        self.finished += 1
        self._show_seed(seed)
        self.tick()

    def tick(self) -> float:
        if (now := time.monotonic()) >= self._next_check:
            self._next_check = now + self._interval
            self._check_in()
        return self._next_check


def _explained(error: BaseException, place: str) -> RunError:
    """The exception goes into the message, and only the frames of the user's code into the details."""
    package = str(Path(__file__).parent.parent)
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(package)] or frames
    details = "Traceback (most recent call last):\n" + "".join(traceback.format_list(theirs))
    return RunError(f"{place}: {type(error).__name__}: {error}", details.rstrip())
