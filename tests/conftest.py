import contextlib
import os
import shlex
from unittest import mock

import psutil
import pytest
from helpers import ECHO, outcome, processes_started_here, run
from hypothesis import settings

from es_controller.cli import train

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ):  # commands that run inside this process may set variables
        yield
    for process in processes_started_here():
        with contextlib.suppress(psutil.Error):
            process.kill()


@pytest.fixture
def es_train(capsys):
    """The command inside this process, which saves a second of imports. Its ranks are still forked."""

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
    with contextlib.chdir(folder):
        run(f"es-train {ECHO} --max-generations 40 --workers 1 --out run")
    return folder / "run"


@pytest.fixture(scope="session")
def undisturbed(finished_run):
    return outcome(finished_run)
