"""Deaths, hangs, signals and bad values, on real ranks. These run on every MPI stack: see checks/mpi_stacks.sh."""

import contextlib
import errno
import os
import random
import re
import signal
import time
from pathlib import Path
from unittest import mock

import pytest
from helpers import ECHO, TWO, Command, history, outcome, processes_started_here, repeat, run, summary, wait_until
from in_process import launching

from es_controller.processes.scratch import scratch_folder
from es_controller.support import seeds

pytestmark = pytest.mark.launches

RUN = f"{ECHO} --max-generations 40 --out run"
SLOW = "--env-arg pause=0.0005"  # makes the 40 generations last a few seconds


def fault(kind, **details):
    return " ".join(f"--env-arg {key}={value}" for key, value in {"fault": kind, **details}.items())


def scratch_of(command):
    return Path(command.ranks()[0].environ()["ES_CONTROLLER_JOB"])


@pytest.mark.parametrize(
    ("kind", "rank", "message"),
    [
        ("SIGKILL", 1, "was killed"),
        repeat("SIGKILL", 0, "was killed"),
        repeat("SIGSTOP", 1, "is frozen"),
        ("SIGSTOP", 0, "is frozen"),
        repeat("segfault", 1, "Rank 1 on .* crashed: Segmentation fault"),
        repeat("exit", 1, "Restart 1"),
        ("hang", 1, "No answer from rank 1"),
        repeat("hang", 0, "No answer from rank 0"),
        repeat("hang_with_gil", 0, "Restart 1"),
    ],
)
def test_a_rank_that_dies_or_hangs_once_changes_nothing(kind, rank, message, es_train, undisturbed):
    timeout = "--episode-timeout 2" if kind.startswith("hang") else ""
    printed = es_train(f"{RUN} {TWO} {timeout} {fault(kind, rank=rank, after=60, once='struck')}")
    assert re.search(message, printed)
    assert summary("run")["restarts"] == 1
    assert outcome("run") == undisturbed


@pytest.mark.parametrize(("kind", "workers"), [("segfault", TWO), repeat("SIGKILL", "--workers 1")])
def test_an_episode_that_always_kills_is_named(kind, workers, es_train):
    seed = seeds.training_seeds(0, 2, 2)[1]
    printed = es_train(f"{RUN} {workers} {fault(kind, on_seed=seed)}", 1)
    assert f"episode with seed {seed}." in printed.splitlines()[-1]
    assert summary("run")["stop_reason"] == "failed"
    assert kind != "segfault" or "toy_envs.py" in Path("run/train.log").read_text()


@pytest.mark.parametrize(("ranks", "rank"), [repeat(0, 1), repeat(0, -1), (2, 1)])
def test_an_exception_is_shown_once_with_its_place(ranks, rank):
    printed = run(f"es-train {RUN} {TWO} {fault('raise', rank=rank, after=40)}", 1, ranks=ranks)
    assert printed.count("the toy broke") == 1
    assert printed.count("Traceback") == 1
    assert re.search(r"failed for rank \d on \S+, seed \d+: ZeroDivisionError: the toy broke", printed)
    assert summary("run")["stop_reason"] == "failed"
    assert summary("run")["generations"] == len(history("run")) > 0
    assert "in misbehave" in Path("run/train.log").read_text()


@pytest.mark.parametrize("kind", [repeat("SIGKILL"), "hang"])
def test_under_a_users_mpirun_it_fails_and_the_same_line_resumes(kind, undisturbed):
    line = f"es-train {RUN} --resume --episode-timeout 2 {fault(kind, rank=1, after=60, once='struck')}"
    run(line, None, ranks=2)
    run(line, ranks=2)
    assert outcome("run") == undisturbed


@pytest.mark.parametrize(
    ("number", "code", "ranks"),
    [(signal.SIGINT, 130, 0), repeat(signal.SIGTERM, 75, 0), repeat(signal.SIGUSR1, 75, 0), (signal.SIGUSR1, 75, 2)],
)
def test_a_signal_stops_cleanly_and_the_printed_command_resumes(number, code, ranks, undisturbed, es_train):
    command = Command(f"es-train {RUN} {TWO} {SLOW}", ranks=ranks)
    command.wait_for_generation("run")
    command.process.send_signal(number)
    printed = command.finish(code)
    assert summary("run")["stop_reason"] == "interrupted"
    assert "Traceback" not in printed
    assert not processes_started_here()
    with launching(is_real=False):
        es_train(re.search("Resume +es-train (.*)", printed)[1])
    assert outcome("run") == undisturbed


def test_a_signal_does_not_wait_for_a_long_episode():
    command = Command(f"es-train {RUN} {TWO} --env-arg steps=100000 --env-arg pause=0.01")
    wait_until(Path("run/checkpoint.h5").exists)
    command.process.send_signal(signal.SIGTERM)
    command.finish(75)
    assert summary("run")["generations"] == 0


def test_nothing_outlives_a_killed_parent():
    command = Command(f"es-train {RUN} {TWO} --env-arg pause=0.01")
    command.wait_for_generation("run")
    mapped = {Path(region.path) for rank in command.ranks().values() for region in rank.memory_maps()}
    files = {scratch_of(command), *(path for path in mapped if path.is_relative_to("/dev/shm"))}
    command.process.kill()
    wait_until(lambda: not processes_started_here())
    assert len(history("run")) < 40
    assert not [file for file in files if file.exists()]


def test_a_job_sweeps_up_after_a_dead_one_and_spares_one_that_could_not_lock():
    dead = Command(f"es-train {RUN} {TWO} --env-arg pause=0.01")
    dead.wait_for_generation("run")
    left = scratch_of(dead)
    dead.kill_everything()

    def swept():
        with scratch_folder(1):
            return not left.exists()

    with contextlib.ExitStack() as stack:
        with mock.patch("fcntl.flock", side_effect=OSError(errno.ENOLCK, "No locks available")):
            unlocked = stack.enter_context(scratch_folder(1))
        os.utime(unlocked, (0, 0))
        wait_until(swept)
        assert unlocked.exists()


@pytest.mark.slow
def test_kills_of_the_whole_job_at_random_moments_lose_nothing(undisturbed):
    line, rng = f"es-train {RUN} {TWO} {SLOW} --resume", random.Random(0)
    for kill in range(5):
        command = Command(line)
        if kill:  # the first one falls into the start-up
            wait_until(lambda: "generation  " in command.output or command.process.poll() is not None)  # noqa: B023
        time.sleep(rng.uniform(0, 2))
        command.kill_everything()
    run(line)
    assert outcome("run") == undisturbed
