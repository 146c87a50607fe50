"""More ranks, larger populations and longer runs."""

import concurrent.futures
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import ES_TRAIN, NO_VALIDATION, read_run, throwaway_run, verdict


def two_ranks(options):
    """Two one-rank runs side by side show what the machine itself gives for its second core."""
    for task, generations in (
        ("car_racing --init car_racing --sigma 0.02 --episodes 1", 100),
        ("car_racing --init car_racing --sigma 0.02 --episodes 4", 25),
        ("BipedalWalker-v3 --simulator gymnasium --episodes 4", 3),
    ):
        line, shares = f"{task} --max-generations {generations} {NO_VALIDATION} --workers", []
        for _ in range(3):
            with concurrent.futures.ThreadPoolExecutor() as threads:
                apart = sum(1 / run["seconds"] for run in threads.map(throwaway_run, [f"{line} 1"] * 2))
            shares.append(1 / throwaway_run(f"{line} 2")["seconds"] / apart)
        share = np.median(shares)
        print(f"{task}: two ranks have {share:.1%} of the throughput of two runs (95%: {verdict(share >= 0.95)})")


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
