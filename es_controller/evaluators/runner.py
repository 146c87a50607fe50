"""Running jobs in this process, with signs of life and failures that name their place."""

import contextlib
import os
import pickle
import resource
import socket
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import psutil
import threadpoolctl

from es_controller.core.problem import Job, Outcomes, Problem, Watcher
from es_controller.errors import RunError
from es_controller.support.boundary import describe_exception, users_traceback, with_place
from es_controller.support.clock import awake_seconds
from es_controller.support.seeds import NO_SEED
from es_controller.tasks.task import explain_missing

_MEMORY_READING_SECONDS = 0.05  # a reading after every short job would cost a few percent
_KEPT_BLOCK_BYTES = 8_000_000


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


class Runner(Watcher):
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
        self._folder, self._earlier_children = os.getcwd(), _descendants()
        self.seed = NO_SEED
        self.finished = 0  # episodes of the job in hand
        self.episode_began = self._next_check = self._longest = self._memory_read_at = 0.0
        self._peak_memory = 0

    def prepare(self, problem: Problem | bytes) -> None:
        """A pickled problem is opened here, so that a failure in that is explained too."""
        try:
            self.problem = pickle.loads(problem) if isinstance(problem, bytes) else problem
            self.problem.prepare()
        except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
            raise RunError(f"Start-up failed for {self._name}: {explain_missing(error)}") from None
        except (Exception, SystemExit) as error:
            raise _explained(error, f"Start-up failed for {self._name}") from None
        threadpoolctl.threadpool_limits(1)
        # Once it has seen so large a block freed, glibc keeps smaller ones. New pages cost more than cheap episodes.
        np.empty(_KEPT_BLOCK_BYTES, np.uint8)

    def run(self, job: Job) -> Done:
        self.episode_began = began = awake_seconds()
        self._longest, self.finished = 0.0, -1
        try:
            outcomes = self.problem.run(job, self)
        except RunError:
            raise
        except (Exception, SystemExit) as error:
            seed = "" if self.seed == NO_SEED else f", seed {self.seed}"
            raise _explained(error, f"{self.problem.subject} failed for {self._name}{seed}") from None
        finally:
            self.seed, self.finished = NO_SEED, 0
            self._show_seed(NO_SEED)
        now = awake_seconds()
        if now - self._memory_read_at > _MEMORY_READING_SECONDS:
            self._peak_memory, self._memory_read_at = peak_memory(), now
        return Done(job.numbers, outcomes, now - began, max(self._longest, now - self.episode_began), self._peak_memory)

    def close(self) -> None:
        """Leave no trace of the user's code. The work is saved by now, so a failure to close costs nothing."""
        with contextlib.suppress(Exception):
            self.problem.close()
        for child in _descendants() - self._earlier_children:
            with contextlib.suppress(psutil.Error):
                child.kill()
        with contextlib.suppress(OSError):
            os.chdir(self._folder)

    def episode_begins(self, seed: int) -> None:
        now = awake_seconds()
        self._longest = max(self._longest, now - self.episode_began)
        self.episode_began, self.seed = now, seed
        self.finished += 1
        self._show_seed(seed)
        self.tick()

    def episodes_begin(self, count: int, seed: int) -> None:
        self.finished += count - 1
        self.episode_begins(seed)

    def blame(self, seed: int) -> None:
        self.seed = seed
        self._show_seed(seed)

    def tick(self) -> float:
        if (now := time.monotonic()) >= self._next_check:
            self._next_check = now + self._interval
            self._check_in()
        return self._next_check


def _descendants() -> set[psutil.Process]:
    """psutil reads about every process of the machine, which is rarely needed."""
    try:
        if hasattr(os, "waitid"):
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return set()
    return set(psutil.Process().children(recursive=True))


def _explained(error: BaseException, place: str) -> RunError:
    return RunError(f"{place}: {with_place(describe_exception(error), error)}", users_traceback(error))
