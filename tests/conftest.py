import contextlib
import gc
import importlib
import os
import shlex
import signal
from unittest import mock

import psutil
import pytest
import threadpoolctl
from helpers import ECHO, outcome, processes_started_here
from hypothesis import settings
from in_process import launching
from toy_envs import Echo

from es_controller.cli import train
from es_controller.processes.keeping import dismiss_kept_children
from es_controller.search.pycma import import_cma

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def in_this_process(tmp_path_factory):
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("account"))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
    with launching(is_real=False), threadpoolctl.threadpool_limits(1):
        import_cma(), importlib.import_module("optuna")  # here once, and not in every fork
        gc.freeze()  # or each search for garbage, and each fork, would touch all that the tests have imported
        gc.set_threshold(20_000)  # numba makes very many objects
        yield


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Echo, "episodes_here", 0)
    # Commands that run inside this process may set variables.
    with mock.patch.dict(os.environ), launching(is_real="launches" in request.keywords):
        yield
    dismiss_kept_children()
    for process in processes_started_here() if list(tmp_path.glob("output-*.txt")) else ():
        with contextlib.suppress(psutil.Error):
            process.kill()


@pytest.fixture
def es_train(capsys):
    """The command inside this process. It forks ranks for two or more workers, and in a test marked `launches`."""

    def call(line, expected=0, main=train.main):
        code = main(shlex.split(line))
        printed = capsys.readouterr()
        assert code == expected, printed.out + printed.err
        return printed.out + printed.err

    return call


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """40 generations of the echo task, undisturbed. Tests copy it before they change it."""
    folder = tmp_path_factory.mktemp("finished")
    with contextlib.chdir(folder), launching(is_real=False):
        assert train.main(shlex.split(f"{ECHO} --max-generations 40 --workers 1 --out run --quiet")) == 0
    return folder / "run"


@pytest.fixture(scope="session")
def undisturbed(finished_run):
    return outcome(finished_run)
