"""Up to 64 real ranks on episodes that sleep, and a model for more."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import NO_VALIDATION, plan_for, throwaway_run, verdict
from benchmarks.speed import car_player
from es_controller.core.metrics import EPISODE_METRICS
from es_controller.core.problem import Batch, Outcomes, Purpose
from es_controller.evaluators.mpi.clock import ANSWER_SECONDS
from es_controller.evaluators.mpi.groups import groups_among
from es_controller.evaluators.mpi.schedule import Schedule
from es_controller.formats.policy_file import read_policy
from es_controller.launcher.mpirun import find_mpirun
from es_controller.store.run_folder import RunFolder
from es_controller.training.trainer import Trainer
from es_controller.ui.console import Console

RANKS, EPISODES_A_RANK = 1024, 64  # of the model


def sleepers(options):
    """Starting and ending an episode takes CPU time, so on few cores the second case is limited by those."""
    for ranks, stretch, generations in ((16, 1, 50), (64, 1, 20), (64, 10, 8)):
        line = f"benchmarks.sleeper:Sleeper-v0 --env-arg stretch={stretch} --population {ranks} --episodes 32 -o openes"
        run = throwaway_run(f"{line} {NO_VALIDATION} --max-generations {generations} --workers {ranks} --oversubscribe")
        shares = [rank["busy_share"] for rank in run["ranks"]]
        print(
            f"{ranks} ranks, episodes of {2 * stretch} to {20 * stretch} ms: {np.mean(shares):.1%} busy, the least "
            f"{min(shares):.1%} (85%: {verdict(np.mean(shares) >= 0.85)})",
            flush=True,
        )


def _mail(ranks):
    mpirun = find_mpirun()
    with tempfile.TemporaryDirectory() as folder:
        command = [*mpirun.command(ranks, None, ()), sys.executable, "-m", "benchmarks.mail"]
        return json.loads(subprocess.check_output(command, env=mpirun.environment(Path(folder), local=True)))


class _Instant:
    """An evaluator that does only what rank 0 must do after the last answer, and times what it could do before."""

    workers, overlapped = RANKS, 0.0

    def evaluate(self, batch, on_progress=None, meanwhile=lambda: None):
        began, schedule = time.perf_counter(), Schedule.of_all(batch, RANKS)
        meanwhile()
        while numbers := schedule.take(32):
            table = np.random.default_rng(0).random((len(numbers), len(EPISODE_METRICS)))
            schedule.record(numbers, Outcomes(EPISODE_METRICS, table, {}))
        self.overlapped += time.perf_counter() - began
        return schedule.collect()[1]

    def ranks(self):
        return []


def _serial_seconds():
    """Of the real trainer, in one generation."""
    flags = {
        "population": RANKS,
        "episodes": EPISODES_A_RANK,
        "max_generations": 40,
        "replay": 0,
        "eval_every": 1000,
        "test_episodes": 0,
    }
    plan, evaluator = plan_for("car_racing", **flags), _Instant()
    with tempfile.TemporaryDirectory() as folder:
        seconds = Trainer(plan, RunFolder(Path(folder)), evaluator, Console(quiet=True), 0).train()["seconds"]
    return (seconds - evaluator.overlapped) / flags["max_generations"]


def _lap_seconds():
    """With the building of its track, as each rank meets every track once."""
    saved, play = read_policy("car_racing"), car_player("car_racing")
    began = time.process_time()
    play(Batch.of_one(Purpose.TRAINING, saved.params, saved.normaliser, range(10**8, 10**8 + 500)))
    return (time.process_time() - began) / 500


def model(options):
    """The network is taken as free."""
    per_worker = {}
    for ranks in (8, 16, 32, 64):
        messages, seconds = _mail(ranks)
        per_worker[ranks] = messages / len(groups_among(ranks))
        print(f"{ranks} ranks: {messages:.0f} messages and {seconds * 1e3:.1f} ms of rank 0 a generation", flush=True)
    message, lap, serial = seconds / messages, _lap_seconds(), _serial_seconds()
    groups = groups_among(RANKS)
    work, members = EPISODES_A_RANK * lap, len(groups[0])
    of_rank_0, of_a_leader = len(groups) * per_worker[64] * message, members * per_worker[16] * message
    parts = {
        "rank 0's serial part": serial,
        "the first jobs' way out, for the average rank": (len(groups) + members) / 2 * message,
        "the leaders' mail, which their groups make up for": of_a_leader / members,
        "waiting for mail that takes longer than the episodes": max(of_rank_0 - work, of_a_leader - work, 0),
        "the last episode and its way back": lap + 2 * ANSWER_SECONDS + len(groups) * message,
    }
    share = work / (work + sum(parts.values()))
    print(f"A model of {RANKS:,} ranks with {EPISODES_A_RANK} laps each: {work * 1e3:.0f} ms of work, and besides:")
    for name, seconds in parts.items():
        print(f"  {seconds * 1e3:4.1f} ms  {name}")
    print(f"Rank 0's mail takes {of_rank_0 * 1e3:.0f} ms. Busy: {share:.0%} (80%: {verdict(share >= 0.8)})")
