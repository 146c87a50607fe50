"""Fork the ranks, and relaunch them from the last checkpoint when one dies or hangs. MPI is never loaded here."""

import os
import pickle
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from es_controller.config.options import startup_timeout
from es_controller.config.settings import LaunchSettings
from es_controller.core.events import Ending
from es_controller.core.units import counted
from es_controller.errors import UsageError
from es_controller.evaluators.workload import Workload
from es_controller.launcher import resources
from es_controller.launcher.attempt import Attempt, RankFailure
from es_controller.launcher.hostfile import Hosts, read_hosts
from es_controller.launcher.mpirun import HOW_TO_INSTALL, Mpirun, find_mpirun
from es_controller.launcher.scratch import Scratch, scratch_folder
from es_controller.launcher.signals import StopRequest
from es_controller.launcher.slots import count_slots
from es_controller.store.atomic import writing
from es_controller.ui.console import Console

_TRIES_WITHOUT_PROGRESS = 3
_LEAST_RELAUNCH_SECONDS, _TIMES_THE_FIRST_LAUNCH = 30.0, 5
_EXPORTED = ("MPI4PY_", "ES_CONTROLLER_STARTUP_TIMEOUT", "NUMBA_CACHE_DIR")  # to other hosts
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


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
        return count_slots(listed, mpirun, settings.mpi_arg, _search_path())
    raise UsageError(f"--hostfile needs mpirun and mpi4py: {HOW_TO_INSTALL}")


class Supervisor:
    def __init__(self, launch: Launch, console: Console, stop: StopRequest) -> None:
        self._launch, self._console, self._stop = launch, console, stop
        self.workers = launch.workers
        self.restarts = 0

    def run(self, workload: Workload, locks: Sequence[int] = ()) -> Ending:
        fruitless: list[RankFailure] = []
        start_limit = startup_timeout() + 20  # rank 0 explains a late start better, so it gets to speak first
        with scratch_folder(self.workers, locks) as scratch:
            while True:
                with writing(scratch.path):
                    scratch.workload.write_bytes(pickle.dumps((workload, self.restarts)))
                    attempt = Attempt(scratch, self.workers, self._console, self._stop, start_limit)
                kills_before = resources.out_of_memory_kills()
                outcome = attempt.run(*self._command(scratch))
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

    def _command(self, scratch: Scratch) -> tuple[list[str], dict[str, str]]:
        launch = self._launch
        # -P: a numpy.py in the user's folder must not shadow the real one.
        rank = [sys.executable, "-P", "-u", "-m", "es_controller.launcher.forked", str(scratch.path)]
        ours = variables_for_ranks()
        if self.workers == 1 or not launch.mpirun:
            return [*rank, "--alone"], os.environ | ours
        environment = launch.mpirun.environment(scratch.path, local=not launch.hosts) | ours
        exported = [name for name in environment if name in ours or name.startswith(_EXPORTED)] if launch.hosts else []
        return [*launch.mpirun.command(self.workers, launch.hosts, launch.mpi_arguments, exported), *rank], environment


def variables_for_ranks() -> dict[str, str]:
    return _ONE_THREAD | _search_path()


def _search_path() -> dict[str, str]:
    """The ranks must find what this process finds, such as the module of a script's factory function.

    It is in the order of this process' search, so that the standard library keeps its place.
    """
    return {"PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path if isinstance(entry, str))}


def _give_up(failures: list[RankFailure], hosts: Hosts | None) -> Ending:
    last = failures[-1]
    if not last.started:
        hint = "es-doctor checks the set-up."
        if hosts:
            hint = f"Check that {', '.join(list(hosts)[:8])} reach each other, and that each has {sys.executable}."
        before = f"{failures[-2].message} Then, at the relaunch: " if len(failures) > 1 else ""
        return Ending(error=f"{before}{last.message} {hint}", details=last.details)
    message = f"{last.message} That makes {len(failures)} failures in a row with no progress."
    if suspects := sorted(set.intersection(*(each.seeds for each in failures))):
        message += f" Each came in the episode with seed {' or '.join(map(str, suspects[:4]))}."
    return Ending(error=message, details=last.details)
