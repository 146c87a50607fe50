"""Ctrl-C before the training, Ctrl-Z, closed pipes and odd terminals."""

import ctypes
import itertools
import os
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import ECHO, TWO, Command, outcome, processes_started_here, repeat, run, summary, wait_until

from es_controller.errors import Interrupted
from es_controller.launcher.signals import catching_stop_signals

RUN = f"{ECHO} --max-generations 40 --out run"


def constructions(on_ranks):
    lines = Path("built").read_text().splitlines() if Path("built").exists() else []
    return sum(bool(line) == on_ranks for line in lines)


@pytest.mark.launches
@pytest.mark.parametrize("on_ranks", [False, True])
def test_ctrl_c_does_not_wait_for_a_constructor(on_ranks):
    command = Command(f"es-train habit_envs:Slow-v0 --env-arg seconds=1000 --env-arg only_on_ranks={on_ranks} {TWO}")
    wait_until(lambda: constructions(on_ranks) > on_ranks)
    command.process.send_signal(signal.SIGINT)
    assert "Traceback" not in command.finish(130)
    wait_until(lambda: not processes_started_here())


def test_ctrl_c_does_not_wait_for_the_compiler():
    command = Command("es-train car_racing", env={"NUMBA_CACHE_DIR": str(Path("cache").absolute())})
    wait_until(lambda: list(Path("cache").glob("*/*/*.lock")))
    time.sleep(2)
    command.process.send_signal(signal.SIGINT)
    assert command.finish(130) == ""
    assert not Path("runs").exists()


def test_ctrl_c_inside_a_callback_from_c_stops_without_a_traceback(monkeypatch):
    printed = []
    monkeypatch.setattr(sys, "unraisablehook", lambda unraisable: printed.append(unraisable.exc_type))
    with pytest.raises(Interrupted), catching_stop_signals() as stop, stop.abruptly():
        ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()
        ctypes.CFUNCTYPE(None)(lambda: 1 / 0)()
    assert printed == [ZeroDivisionError]


@pytest.mark.launches
def test_ctrl_z_pauses_the_ranks_and_the_pause_counts_for_nothing(undisturbed):
    command = Command(f"es-train {RUN} {TWO} --env-arg pause=0.001 --episode-timeout 4 --max-time 1h")
    command.wait_for_generation("run")
    ranks, began = list(command.ranks().values()), time.time()
    command.process.send_signal(signal.SIGTSTP)
    everyone = [*ranks, psutil.Process(command.process.pid)]
    wait_until(lambda: all(process.status() == psutil.STATUS_STOPPED for process in everyone))
    time.sleep(7)
    command.process.send_signal(signal.SIGCONT)
    command.finish()
    assert summary("run")["restarts"] == 0
    assert outcome("run") == undisturbed
    seconds = [0.0, *(float(line.split(",")[3]) for line in Path("run/history.csv").read_text().splitlines()[1:])]
    assert max(later - earlier for earlier, later in itertools.pairwise(seconds)) < 5 < time.time() - began


@pytest.mark.parametrize("command", ["es-eval run --episodes 2 --workers 1", repeat("es-report run")])
def test_a_closed_pipe_costs_neither_the_run_nor_a_traceback(command, undisturbed):
    into_head = ["bash", "-c", 'set -o pipefail; "$@" | head -1', "-"]
    assert run(f"es-train {RUN} --workers 1", prefix=into_head).count("\n") == 1
    assert outcome("run") == undisturbed
    closed = ["bash", "-c", 'set -o pipefail; "$@" | true', "-"]
    assert run(command, prefix=closed) == ""


def test_a_latin_1_terminal_and_a_wide_space_in_the_folders_name():
    folder, terminal = "試験\u3000一", {"PYTHONIOENCODING": "latin-1"}
    printed = run(f"es-train {ECHO} --max-generations 2 --out '{folder}/run'", env=terminal, ranks=1)
    printed += run(f"es-report '{folder}/run'", env=terminal) + run(
        f"es-eval '{folder}/run' --episodes 2", env=terminal
    )
    assert "Traceback" not in printed and "Wrote \\u8a66" in printed
    assert summary(f"{folder}/run")["generations"] == 2


def test_a_sigma_that_would_be_lost_in_rounding_is_refused(es_train):
    assert "lost in rounding" in es_train("cartpole --sigma 1e-320", 2)
    assert not os.listdir()
    es_train("cartpole --sigma 1e-30 --max-generations 3 --eval-episodes 1 --test-episodes 0 --workers 1")
