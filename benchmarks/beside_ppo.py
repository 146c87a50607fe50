"""The default search beside SB3's PPO, for the same CPU time. It needs `pip install shimmy dm_control`.

Results are kept in --runs, so it resumes.
"""

import functools
import json
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil

import es_controller as es
from benchmarks.common import ask_peer, verdict
from benchmarks.defaults import FIRST_SEED

CPU_SECONDS, TEST_EPISODES, CLEAR_LEAD = 120, 30, 0.05
# Our presets' scores, the most that the next two allow, and TD-MPC2's published ones.
BEST_KNOWN = {
    "Pendulum-v1": -144,
    "MountainCar-v0": -97,
    "LunarLander-v3": 288,
    "BipedalWalker-v3": 340,
    "Hopper-v5": 3429,
    "InvertedDoublePendulum-v5": 9360,
    "Reacher-v5": -3.5,
    "shimmy:dm_control/cartpole-swingup-v0": 877,
    "shimmy:dm_control/ball_in_cup-catch-v0": 984,
    "shimmy:dm_control/finger-spin-v0": 991,
}


def _ours(options, task, seed):
    def is_over(row):
        return sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children(recursive=True)) >= CPU_SECONDS

    flags = {"no_preset": True, "simulator": "gymnasium", "max_time": "1h", "workers": 1, "quiet": True}
    with tempfile.TemporaryDirectory() as folder:
        run = es.train(task, seed=seed, callback=is_over, test_episodes=TEST_EPISODES, out=folder, **flags)
    return run.summary["test"]["mean"]


def _ppo(options, task, seed):
    return ask_peer(options, "ppo", task, seed, CPU_SECONDS, TEST_EPISODES)


def _random(options, task, seed):
    return ask_peer(options, "random_policy", task, TEST_EPISODES)


def _kept(options, method, task, seed):
    file = options.runs / "ppo" / f"{method.__name__[1:]}-{task.rpartition('/')[2]}-{seed}.json"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(method(options, task, seed)))
    return json.loads(file.read_text())


def compare(options):
    leads, seeds = [], (FIRST_SEED, FIRST_SEED + 1)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        start = functools.partial(pool.submit, _kept, options)
        ways = (_random, seeds[:1]), (_ours, seeds), (_ppo, seeds)
        jobs = {task: [[start(way, task, seed) for seed in own] for way, own in ways] for task in BEST_KNOWN}
        for task, best in BEST_KNOWN.items():
            (random,), ours, theirs = ([job.result() for job in each] for each in jobs[task])
            leads.append((np.mean(ours) - np.mean(theirs)) / (best - random))
            cells = " | ".join(" and ".join(f"{score:.4g}" for score in each) for each in ([random], ours, theirs))
            print(f"| {task} | {cells} | {leads[-1]:+.0%} |", flush=True)
    ahead, behind = sum(lead >= CLEAR_LEAD for lead in leads), sum(lead <= -CLEAR_LEAD for lead in leads)
    print(f"Clearly ahead on {ahead} and behind on {behind} (6 and 0: {verdict(ahead >= 6 and not behind)})")
