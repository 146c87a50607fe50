"""More ranks, larger populations and longer runs."""

import concurrent.futures
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import ES_TRAIN, read_run, throwaway_run, verdict
from es_controller.core.problem import Batch, Purpose
from es_controller.evaluators.mpi.schedule import Schedule
from es_controller.launcher.resources import free_memory
from es_controller.optimizers.registry import build_optimizer
from es_controller.training.planning import make_plan
from es_controller.training.request import Request

NO_VALIDATION = "--eval-every 1000000 --eval-episodes 1"


def two_ranks(options):
    """Two one-rank runs side by side show what the machine itself gives for its second core."""
    for task, generations in (
        ("car_racing --init car_racing --sigma 0.02 --episodes 6", 15),
        ("BipedalWalker-v3 --simulator gymnasium --episodes 4", 4),
    ):
        line = f"{task} --max-generations {generations} {NO_VALIDATION} --workers"
        one, two = np.min([[throwaway_run(f"{line} {n}")["seconds"] for n in (1, 2)] for _ in range(3)], axis=0)
        with concurrent.futures.ThreadPoolExecutor() as threads:
            both = np.mean([run["seconds"] for run in threads.map(throwaway_run, [f"{line} 1"] * 2)])
        print(
            f"{task.split()[0]}: {one:.1f} s on one rank, {two:.1f} s on two: {one / two:.2f}x "
            f"(1.85x: {verdict(one / two >= 1.85)}); the machine gives {2 * one / both:.2f}x"
        )


def sleepers(options):
    line = (
        f"benchmarks.sleeper:Sleeper-v0 --population 128 --episodes 4 -o sep-cma {NO_VALIDATION} --max-generations 20"
    )
    run = throwaway_run(f"{line} --workers 32 --oversubscribe")
    shares = [rank["busy_share"] for rank in run["ranks"]]
    print(
        f"{len(shares)} ranks: {np.mean(shares):.1%} busy, the least {min(shares):.1%} "
        f"(90%: {verdict(min(shares) >= 0.9)})"
    )
    _model()


def _seconds_each(task, counter):
    run = throwaway_run(f"{task} --max-generations 3 {NO_VALIDATION} --workers 1")
    return run["seconds"] / run[counter]


def _model():
    """Busy share = work / (rank 0's serial part + the longer of work and dispatch + half an episode at the end)."""
    per_job = float(subprocess.check_output([sys.executable, "-m", "benchmarks.job_cost"]))
    print(f"Model, with {per_job * 1e6:.0f} us of rank 0 for each job:")
    lap = _seconds_each("car_racing --init car_racing --sigma 0.02 --episodes 6", "episodes")
    walk = 1000 * _seconds_each("BipedalWalker-v3 --simulator gymnasium --population 8", "env_steps")  # a course
    for task, population, episodes, episode in (
        ("car_racing", 40, 6, lap),
        ("car_racing", 256, 64, lap),
        ("BipedalWalker-v3", 256, 16, walk),
    ):
        plan = make_plan(Request.read({"task": task, "population": population}), None, free_memory)
        optimizer = build_optimizer(plan.settings.optimizer, np.zeros(plan.architecture.parameter_count))
        began = time.perf_counter()
        candidates = optimizer.ask(np.random.default_rng(0))
        optimizer.tell(np.arange(population, dtype=float))
        serial = time.perf_counter() - began
        shares = []
        for ranks in (256, 1024):
            sent = dict(enumerate(candidates.astype("f"))) if isinstance(candidates, np.ndarray) else candidates
            normaliser = np.zeros((2, plan.architecture.feature_count), "f")
            batch = Batch(Purpose.TRAINING, population, sent, range(episodes), normaliser)
            schedule, jobs, traffic = Schedule(batch, ranks), 0, 0
            while schedule.unassigned:
                traffic += len(pickle.dumps(schedule.order_for(jobs % ranks)))
                jobs += 1
            work = batch.episodes * episode / ranks
            share = work / (serial + max(work, jobs * per_job) + episode / 2)
            shares.append(f"{share:.0%} at {ranks} ({jobs:,} jobs, {traffic / 1e6:.1f} MB)")
        print(
            f"  {task}, {population} x {episodes} episodes of {episode:.2g} s, "
            f"serial {serial * 1e3:.0f} ms: {', '.join(shares)}"
        )


def growth(options):
    """With a near-still search, so that episodes keep their length."""
    line = "car_racing --init car_racing --sigma 0.02 --episodes 1 --eval-every 10 --eval-episodes 10"
    base, wide, long = (
        throwaway_run(f"{line} --population {p} --max-generations {g}") for p, g in ((48, 30), (480, 30), (48, 300))
    )
    for name, run in (("10x the population", wide), ("10x the generations", long)):
        steps, seconds = (run[key] / base[key] for key in ("env_steps", "seconds"))
        peak = run["ranks"][0]["peak_memory_mb"] / base["ranks"][0]["peak_memory_mb"]
        print(f"{name}: {steps:.1f}x the steps, {seconds:.1f}x the time, {peak:.2f}x rank 0's peak memory")


def large_policy(options):
    for optimizer in ("sep-cma", "openes"):
        line = (
            f"LunarLander-v3 --hidden 310,310 -o {optimizer} --population 32 --episodes 1 --max-steps 50 --sigma 0.02"
        )
        run = throwaway_run(f"{line} --max-generations 10 {NO_VALIDATION} --workers 2")
        peaks = [rank["peak_memory_mb"] for rank in run["ranks"]]
        print(f"{optimizer}, 100,444 parameters: peaks of {peaks} MB (1 GB: {verdict(max(peaks) < 1000)})")


def long_report(options):
    with tempfile.TemporaryDirectory() as folder:
        flags = "car_racing --population 2 --episodes 1 --max-steps 5 --eval-episodes 1 --max-generations 10000 -n 1"
        subprocess.run(
            [ES_TRAIN, *flags.split(), "--workers=1", "--test-episodes=0", "--quiet", "--out", folder], check=True
        )
        began = time.monotonic()
        subprocess.run([Path(ES_TRAIN).with_name("es-report"), folder], check=True, stdout=subprocess.DEVNULL)
        seconds, size = time.monotonic() - began, Path(folder, "report.html").stat().st_size / 1e6
    print(f"10,000 generations: {seconds:.1f} s, {size:.1f} MB (10 s and 5 MB: {verdict(seconds < 10 and size < 5)})")


def memory(options):
    """Resident memory of each rank when generations 100 and 1,000 are announced."""
    seen = {}
    with tempfile.TemporaryDirectory() as folder:
        flags = "car_racing --population 16 --episodes 1 --eval-every 100 --eval-episodes 50 --test-episodes 2"
        command = [ES_TRAIN, *flags.split(), "--max-generations", "1100", "--out", folder]
        with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as trainer:
            for words in map(str.split, trainer.stdout):
                if words[0] == "generation" and words[1] in ("100", "1000"):
                    ranks = [child for child in trainer.children(recursive=True) if "-m" in child.cmdline()[:4]]
                    seen[words[1]] = np.array(
                        [rank.memory_info().rss / 1e6 for rank in sorted(ranks, key=lambda p: p.pid)]
                    )
        peaks = [rank["peak_memory_mb"] for rank in read_run(folder)["ranks"]]
    grown = max(seen["1000"] / seen["100"]) - 1
    print(f"MB by rank at generation 100: {seen['100'].round()}, at 1,000: {seen['1000'].round()}")
    print(f"Growth {grown:.1%} (5%: {verdict(grown < 0.05)}); peaks {peaks} (300 MB: {verdict(max(peaks) < 300)})")
