"""Runs that need no new interpreter. One spends over a second on imports, which is more than most tests take.

The workload, the evaluator and the check of the environment are the real ones. Only their processes are left out.
"""

import contextlib
import os
import pickle
import runpy
import subprocess
import sys
import types
from unittest import mock

from fakes import Idle
from forking import Fork

from es_controller.evaluators.mpi.evaluator import MpiEvaluator
from es_controller.evaluators.mpi.messages import Alone
from es_controller.launcher import ranks, resources
from es_controller.launcher.supervisor import Supervisor
from es_controller.processes import child
from es_controller.processes.board import Board
from es_controller.tasks import inspection, probe

_really_run, _really_probe, _real_cores = Supervisor.run, inspection._run_probe, resources.physical_cores


def _as_sent(message):
    return pickle.loads(pickle.dumps(message))


def _run(supervisor, workload, locks=()):
    if supervisor.workers > 1:
        return _really_run(supervisor, workload, locks)
    with contextlib.closing(MpiEvaluator(Alone(), Board(None), supervisor._stop)) as evaluator:
        return _as_sent(ranks.lead(_as_sent(workload), evaluator, supervisor._console, 0, on_stuck=print))


def _probe(request):
    found = {}
    with contextlib.chdir(os.getcwd()), mock.patch("sys.argv", [f"{probe.__name__}:main"]):
        probe.answer(types.SimpleNamespace(receive=lambda: _as_sent(request), send=found.update))
    del found["done"]
    return _as_sent(found)


def _start_a_child(command, env, **options):
    """A sweep's worker is a copy of this process. Ranks are started by the real mpirun."""
    if command[0] != sys.executable:
        return subprocess.Popen(command, env=env, **options)
    del sys.modules[child.__name__]  # or runpy warns
    try:
        return Fork(lambda: runpy.run_module(child.__name__, run_name="__main__"), command[4:], env, output=2)
    finally:
        sys.modules[child.__name__] = child


@contextlib.contextmanager
def launching(is_real):
    """Unless it is real, one worker is the default, and neither it nor the check gets a process."""
    forking = types.SimpleNamespace(Popen=_start_a_child, DEVNULL=subprocess.DEVNULL)
    with (
        mock.patch.object(Supervisor, "run", _really_run if is_real else _run),
        mock.patch.object(inspection, "_run_probe", _really_probe if is_real else _probe),
        mock.patch.object(resources, "physical_cores", _real_cores if is_real else lambda: 1),
        mock.patch.object(child, "subprocess", subprocess if is_real else forking),
        mock.patch.object(Fork, "is_allowed", not is_real),
    ):
        yield


@contextlib.contextmanager
def evaluator_for(problem):
    with contextlib.closing(MpiEvaluator(Alone(), Board(None), lambda: 0)) as evaluator:
        evaluator.start(Idle(problem), print, give_up=print)
        yield evaluator


def evaluated(problem, batch):
    with evaluator_for(problem) as evaluator:
        return evaluator.evaluate(batch)
