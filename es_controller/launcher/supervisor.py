"""Fork the ranks, and relaunch them from the last checkpoint when one dies or hangs. MPI is never loaded here."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from es_controller.config.options import startup_timeout
from es_controller.config.settings import LaunchSettings
from es_controller.core.events import Ending
from es_controller.errors import UsageError
from es_controller.evaluators.workload import Workload
from es_controller.launcher import resources
from es_controller.launcher.attempt import Attempt, RankFailure
from es_controller.launcher.hostfile import Hosts, read_hosts
from es_controller.launcher.mpirun import HOW_TO_INSTALL, Mpirun, find_mpirun
from es_controller.launcher.signals import StopRequest
from es_controller.launcher.slots import count_slots
from es_controller.processes.child import Child, variables_for_children
from es_controller.processes.keeping import supervised
from es_controller.processes.pausing import pausing_together
from es_controller.support.units import counted
from es_controller.ui.console import Console

_TRIES_WITHOUT_PROGRESS = 3
_LEAST_RELAUNCH_SECONDS, _TIMES_THE_FIRST_LAUNCH = 30.0, 5
_EXPORTED = ("MPI4PY_", "ES_CONTROLLER_STARTUP_TIMEOUT", "NUMBA_CACHE_DIR")  # to other hosts


@dataclass(frozen=True)
class Launch:
    """How many ranks to fork, and where."""

    workers: int
    reason: str
    mpirun: Mpirun | None = None
    hosts: Hosts | None = None
    mpi_arguments: Sequence[str] = ()

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.mpirun and self.mpirun.lifts_root_refusal:
            notes.append("Running as root, so mpirun gets --allow-run-as-root.")
        if not self.hosts and os.environ.get("SLURM_JOB_NUM_NODES", "1") != "1":
            notes.append("Only this node is used. For all nodes of the allocation: srun --mpi=pmix es-train ...")
        return notes


def plan_launch(settings: LaunchSettings, demand: resources.Demand) -> Launch:
    asked, mpi_arguments = settings.workers, settings.mpi_arg
    hosts = _hosts(Path(settings.hostfile), settings) if settings.hostfile else None
    workers, reason = resources.choose_workers(
        asked, settings.oversubscribe, demand, sum(hosts.values()) if hosts else None
    )
    if workers == 1:
        return Launch(1, reason)
    if mpirun := find_mpirun():
        mpirun.command(workers, hosts, mpi_arguments)  # refuses arguments that cannot be split
        return Launch(workers, reason, mpirun, hosts, mpi_arguments)
    if asked == "auto" and not hosts:
        return Launch(1, f"as there is no mpirun or no mpi4py; for more: {HOW_TO_INSTALL}")
    raise UsageError(f"{workers} workers need mpirun and mpi4py: {HOW_TO_INSTALL} (or use --workers 1).")


def _hosts(path: Path, settings: LaunchSettings) -> Hosts:
    listed = read_hosts(path)
    if settings.workers == 1 or all(listed.values()):  # no host needs to be asked
        return {name: slots or 1 for name, slots in listed.items()}
    if mpirun := find_mpirun():
        return count_slots(listed, mpirun, settings.mpi_arg, variables_for_children())
    raise UsageError(f"--hostfile needs mpirun and mpi4py: {HOW_TO_INSTALL}")


class Supervisor:
    def __init__(self, launch: Launch, console: Console, stop: StopRequest) -> None:
        self._launch, self._console, self._stop = launch, console, stop
        self.workers = launch.workers
        self.restarts = 0

    def run(self, workload: Workload, locks: Sequence[int] = ()) -> Ending:
        fruitless: list[RankFailure] = []
        start_limit = startup_timeout() + 20  # rank 0 explains a late start better, so it gets to speak first
        while True:
            kills_before = resources.out_of_memory_kills()
            with self._ranks(locks) as ranks:
                ranks.send((workload, self.restarts))
                attempt = Attempt(ranks, self._console, self._stop, start_limit)
                outcome = attempt.watch()
            if isinstance(outcome, Ending):
                return outcome

            if len(set(attempt.saved_marks)) > 1:
                fruitless.clear()
            if resources.out_of_memory_kills() > kills_before:
                outcome.message += " The system ran out of memory."
                if self.workers > 1:
                    self.workers, fruitless = self.workers // 2, []
            fruitless.append(outcome)
            if not outcome.started or len(fruitless) == _TRIES_WITHOUT_PROGRESS:
                return _give_up(fruitless, self._launch.hosts)
            self.restarts += 1
            if attempt.launch_seconds:  # a host that has gone should not cost the whole start-up timeout
                relaunch = max(_LEAST_RELAUNCH_SECONDS, _TIMES_THE_FIRST_LAUNCH * attempt.launch_seconds)
                start_limit = min(start_limit, relaunch)
            self._console.log(outcome.details)
            self._console.say(
                f"{outcome.message} Restart {self.restarts}: going on from the last checkpoint "
                f"with {counted(self.workers, 'worker')}."
            )

    @contextlib.contextmanager
    def _ranks(self, locks: Sequence[int]) -> Iterator[Child]:
        launch, launcher, environment = self._launch, list[str](), None
        if self.workers > 1 and launch.mpirun:
            environment = functools.partial(launch.mpirun.environment, local=not launch.hosts)
            settings = (name for name in environment(Path()) if name.startswith(_EXPORTED))
            exported = [*variables_for_children(), *settings] if launch.hosts else []
            launcher = launch.mpirun.command(self.workers, launch.hosts, launch.mpi_arguments, exported)
        program, is_local = f"{__package__}.forked:main", not (launch.hosts or launch.mpi_arguments)
        with (
            supervised(program, launcher, environment, self.workers, locks, is_local, self._console.say) as ranks,
            pausing_together(ranks.scratch, ranks.process.pid, forwards="--host" in launcher),
        ):
            yield ranks


def _give_up(failures: list[RankFailure], hosts: Hosts | None) -> Ending:
    last = failures[-1]
    if not last.started:
        hint = "es-doctor checks the set-up."
        if hosts:
            hint = f"Check that {', '.join(list(hosts)[:8])} reach each other, and that each has {sys.executable}."
        before = f"{failures[-2].message} Then, at the relaunch: " if len(failures) > 1 else ""
        return Ending(error=f"{before}{last.message} {hint}", details=last.details)
    message = f"{last.message} That makes {len(failures)} failures in a row with no progress."
    if len(suspects := set.intersection(*(each.seeds for each in failures))) == 1:
        message += f" Each came in the episode with seed {suspects.pop()}."
    return Ending(error=message, details=last.details)
