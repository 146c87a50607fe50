"""Whatever is done to a run folder, its history keeps every row and best.h5 never gets worse."""

import contextlib
import csv
import itertools
import os
import shutil
import signal
import socket
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import ECHO, Command, history, outcome, repeat, summary
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from es_controller import load_policy, train
from es_controller.commands import train as command
from es_controller.errors import Interrupted
from es_controller.evaluators.mpi.evaluator import MpiEvaluator
from es_controller.formats.policy_file import read_policy
from es_controller.launcher.signals import StopRequest
from es_controller.store.run_folder import RunFolder

# So wild a search that its validations go up and down.
JUMPY = {"task": "cartpole", "optimizer": "ga", "population": 3, "episodes": 1, "sigma": 3, "eval_episodes": 2}
JUMPY |= {"max_steps": 20, "test_episodes": 1, "workers": 1, "quiet": True, "resume": True}


class Killed(BaseException):
    pass


def start(folder, flags, stop_at=None, kill_at=None):
    """It gets a signal at the batch `stop_at`, or is killed at the step `kill_at`: a batch, a sync or a rename."""
    batches, steps = itertools.count(), itertools.count()

    def mortal(function):
        def call(*arguments, **keywords):
            if kill_at is not None and next(steps) >= kill_at:
                raise Killed
            return function(*arguments, **keywords)

        return call

    @mortal
    def evaluate(*arguments, really=MpiEvaluator.evaluate):
        if next(batches) == stop_at:
            raise Interrupted(signal.SIGTERM)
        return really(*arguments)

    with (
        mock.patch.object(MpiEvaluator, "evaluate", evaluate),
        mock.patch.object(command, "_review", lambda *_: []),
        mock.patch("es_controller.training.writer._AT_STAKE_SECONDS", 0),
        mock.patch("os.fsync", mortal(lambda _: None)),
        mock.patch("os.replace", mortal(os.replace)),
        contextlib.suppress(Killed),
    ):
        command.run_training(JUMPY | flags | {"out": folder}, StopRequest())


def training_rows(folder):
    return [row | {"seconds": None, "eval_return": None} for row in history(folder)]


FLAGS = st.fixed_dictionaries(
    {"max_generations": st.integers(1, 12), "eval_every": st.integers(1, 5)},
    optional={"patience": st.integers(1, 3), "target_return": st.sampled_from([10, 30, 200])},
)


class RunFolderLife(RuleBasedStateMachine):
    undisturbed = None

    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp(dir="."))
        self.folder, self.best, self.rows = self.root / "run", -np.inf, []
        if not self.undisturbed:
            start(self.root / "whole", {"max_generations": 12})
            RunFolderLife.undisturbed = training_rows(self.root / "whole")

    @rule(flags=FLAGS)
    def train_or_resume(self, flags):
        start(self.folder, flags)
        assert summary(self.folder)["best_eval_return"] == read_policy(self.folder).origin["eval_return"]

    @rule(flags=FLAGS, batch=st.integers(0, 12))
    def stop(self, flags, batch):
        start(self.folder, flags, stop_at=batch)

    @rule(flags=FLAGS, step=st.integers(0, 60))
    def kill(self, flags, step):
        start(self.folder, flags, kill_at=step)

    @invariant()
    def every_saved_generation_keeps_its_row(self):
        saved = 0
        with contextlib.suppress(ValueError):  # a kill during the very first checkpoint
            checkpoint = RunFolder(self.folder).read_checkpoint()
            saved = checkpoint.description["progress"]["generations"] if checkpoint else 0
        rows = history(self.folder)[:saved]
        assert len(rows) == saved and rows[: len(self.rows)] == self.rows
        assert training_rows(self.folder)[:saved] == self.undisturbed[:saved]
        self.rows = rows

    @invariant()
    def the_best_never_gets_worse(self):
        score = read_policy(self.folder).origin["eval_return"] if (self.folder / "best.h5").exists() else None
        assert (-np.inf if score is None else score) >= self.best
        self.best = self.best if score is None else score


@pytest.mark.parametrize("lives", [8, repeat(25)])
def test_the_life_of_a_run_folder(lives):
    run_state_machine_as_test(RunFolderLife, settings=settings(max_examples=lives, stateful_step_count=8))


def test_a_start_from_a_good_policy_is_the_best_until_it_is_beaten(finished_run, es_train):
    printed = es_train(f"{ECHO} --init {finished_run} --sigma 30 --max-generations 3 --workers 1 --out run")
    assert "generation     0" in printed and printed.count("*") == 1
    assert load_policy("run").params.tobytes() == load_policy(finished_run).params.tobytes()
    assert summary("run")["best_eval_return"] > float(history("run")[-1]["eval_return"])


def test_a_job_whose_folder_was_deleted_leaves_the_new_run_alone(undisturbed, es_train):
    old = Command(f"es-train {ECHO} --seed 9 --max-time 1h --env-arg pause=0.001 --workers 1 --out run")
    old.wait_for_generation("run")
    family = old.family()
    for process in family:
        process.suspend()
    shutil.rmtree("run")
    es_train(f"{ECHO} --max-generations 40 --workers 1 --out run")
    files = {path: path.read_bytes() for path in Path("run").iterdir()}
    for process in family:
        process.resume()
    assert "was deleted or taken over by another trainer" in old.finish(1)
    assert {path: path.read_bytes() for path in Path("run").iterdir()} == files
    assert outcome("run") == undisturbed


@pytest.mark.parametrize("extra", [{}, {"": "0"}, {"note": "mine"}])
def test_a_history_that_pandas_or_a_spreadsheet_saved_keeps_every_row(extra, finished_run, undisturbed, es_train):
    shutil.copytree(finished_run, "run")
    rows = [extra | {name: cell and repr(float(cell)) for name, cell in row.items()} for row in history("run")]
    with Path("run/history.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, rows[0], quoting=csv.QUOTE_ALL)
        table.writeheader()
        table.writerows(rows)
    es_train("--out run --resume --workers 1")
    assert outcome("run") == undisturbed
    assert Path("run/history-edited-40.csv").exists() == ("note" in extra)


def test_a_lock_that_only_another_host_can_see_holds_while_that_job_lives():
    Path("run").mkdir()
    Path("run/.lock").write_text(f"not-{socket.gethostname()} 1 0")
    flags = JUMPY | {"out": "run", "max_generations": 1}
    with pytest.raises(ValueError, match="in use by another trainer"):
        train(**flags)
    os.utime("run/.lock", (0, 0))
    assert train(**flags).summary["generations"] == 1
