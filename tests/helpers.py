"""Running the installed commands as a user would."""

import contextlib
import csv
import importlib.metadata
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from forking import Fork

from es_controller import load_policy
from es_controller.launcher.mpirun import find_mpirun
from es_controller.store.run_folder import CHECKPOINT

TESTS = Path(__file__).parent
BIN = Path(sys.executable).parent
ECHO = "toy_envs:Echo-v0 --adapt 0 --population 8 --episodes 2 --eval-every 3 --eval-episodes 4 --test-episodes 0"
EXAMPLE = TESTS.parent / "examples/quadrotor.py"
QUADROTOR, CASCADE = f"{EXAMPLE}:Quadrotor", f"{EXAMPLE}:Cascade"
TWO = "--workers 2 --oversubscribe"
PATIENCE = 240  # seconds; only a broken run takes this long
MAINS = {each.name: each for each in importlib.metadata.distribution("es-controller").entry_points}


def repeat(*values):
    """A further case of a kind that runs by default."""
    return pytest.param(*values, marks=pytest.mark.slow)


class Command:
    """A command line under way, with its output in a file. Unless the test `launches`, a plain one is a `Fork`."""

    def __init__(self, line, ranks=0, env=None, prefix=()):
        program, *arguments = shlex.split(line)
        command = [str(BIN / program), *arguments]
        environment = os.environ | {"PYTHONPATH": str(TESTS), "TEST_FOLDER": os.getcwd()}
        if ranks:
            mpirun = find_mpirun()
            command = [*mpirun.command(ranks, None, ()), *command]
            environment = mpirun.environment(Path(os.environ.get("TEST_MPI_FOLDER", "/tmp")), local=True) | environment
        self._file = Path(f"output-{time.monotonic_ns()}.txt").absolute()
        with self._file.open("w") as file:
            if Fork.is_allowed and program in MAINS and not (ranks or env or prefix):
                self.process = Fork(MAINS[program].load(), command, environment, file.fileno())
                return
            self.process = subprocess.Popen(
                [*prefix, *command],
                env=environment | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._file.read_text(errors="replace")

    def finish(self, expected=0):
        """Wait for the exit code, or with None for any but 0, and return the output."""
        code = self.process.wait(PATIENCE)
        assert code != 0 if expected is None else code == expected, f"exit code {code}:\n{self.output}"
        return self.output

    def wait_for_generation(self, folder, generation=1):
        wait_until(lambda: len(history(folder)) >= generation or self.process.poll() is not None)
        assert self.process.poll() is None, self.output

    def ranks(self):
        return ranks_among(self.family())

    def family(self):
        with contextlib.suppress(psutil.Error):
            leader = psutil.Process(self.process.pid)
            return [leader, *leader.children(recursive=True)]
        return []

    def kill_everything(self):
        family = self.family()
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in family:
                with contextlib.suppress(psutil.Error):
                    process.send_signal(number)
        self.process.wait()


def ranks_among(processes):
    found = {}
    for process in processes:
        with contextlib.suppress(psutil.Error):
            environment = process.environ()
            if rank := environment.get("OMPI_COMM_WORLD_RANK") or environment.get("PMI_RANK"):
                found[int(rank)] = process
    return found


def run(line, expected=0, **options):
    return Command(line, **options).finish(expected)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def processes_started_here():
    """Everything that the commands of the test in the current folder have left running."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            is_a_fork = process.ppid() == os.getpid() and process.cwd() == os.getcwd()
            if is_a_fork or process.environ().get("TEST_FOLDER") == os.getcwd():
                found.append(process)
    return found


def summary(folder):
    return json.loads((Path(folder) / "summary.json").read_text())


def history(folder):
    with contextlib.suppress(FileNotFoundError), (Path(folder) / "history.csv").open() as file:
        return list(csv.DictReader(file))
    return []


def outcome(folder, model=None):
    """All that must not depend on ranks, stops or failures."""
    return load_policy(folder, model=model).params.tobytes(), [row | {"seconds": None} for row in history(folder)]


def search_state(folder):
    return {name: array.tobytes() for name, array in CHECKPOINT.read(Path(folder, "checkpoint.h5"))[1].items()}
