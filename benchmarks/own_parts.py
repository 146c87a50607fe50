"""What the user's own model costs, and how `minimize` compares with pycma."""

import functools
import tempfile
import time
from pathlib import Path

import numpy as np

import es_controller as es
from benchmarks.common import micros_a_step, plan_for, player, verdict
from es_controller.core.problem import Batch, Purpose
from es_controller.support.code import Code

TANK = Path(__file__).parent.parent / "examples/tank.py"
PRECISION, BUDGET = 1e-8, 30_000


def model_overhead(options):
    """The PID of examples/ on its tank, whose episodes have only 50 steps."""
    plan = plan_for(f"{TANK}:Tank", model=f"{TANK}:Pid")
    play, params, seeds = player(plan.problem()), np.float32([3, 0.5, 0]), range(400)
    batch, steps = Batch.of_one(Purpose.TRAINING, params, np.zeros((2, 0)), seeds), 50 * len(seeds)
    env = Code.of(f"{TANK}:Tank").load()()
    pid = Code.of(f"{TANK}:Pid").load()(env.observation_space, env.action_space)

    def bare():
        for seed in seeds:
            observation, ended, earned = env.reset(seed=seed)[0], False, 0.0
            pid.reset()
            while not ended:
                observation, reward, terminated, truncated, _ = env.step(pid.act(params, observation))
                ended, earned = terminated or truncated, earned + reward
        return steps

    def ours():
        play(batch)
        return steps

    theirs, total = micros_a_step(bare, ours)
    print(f"A bare loop: {theirs:.1f} us a step; we add {total - theirs:.1f} (5: {verdict(total - theirs <= 5)})")


@functools.cache
def _bbob(function, instance):
    import ioh

    return ioh.get_problem(function, instance, 10)


def _gap(function, instance, x):
    problem = _bbob(function, instance)
    return problem(x) - problem.optimum.y


def _ours(f, x0, seed):
    """The best value after each generation. Each axis is rescaled by up to a million, and only the bounds tell."""
    values, scale = [], 10 ** np.random.default_rng(seed).uniform(-6, 6, len(x0))
    with tempfile.TemporaryDirectory() as out:
        flags = {"max_episodes": BUDGET, "target_return": -PRECISION, "workers": 1, "quiet": True, "out": out}
        flags |= {"bounds": (-5 * scale, 5 * scale), "seed": seed, "callback": lambda row: values.append(row["fun"])}
        es.minimize(lambda x: f(x / scale), x0 * scale, **flags)
    return np.minimum.accumulate(values)


def _pycmas(f, x0, seed):
    import cma

    search, values = cma.CMAEvolutionStrategy(x0, 2, {"seed": seed, "verbose": -9, "ftarget": PRECISION}), []
    while not search.stop() and search.countevals < BUDGET:
        candidates = search.ask()
        search.tell(candidates, [f(x) for x in candidates])
        values.append(search.best.f)
    return np.array(values)


def bbob(options):
    """Needs `pip install ioh`. Instances 1 to 15, from the same starts, with pycma's default population of 10."""
    for function, precision in ((1, PRECISION), (8, PRECISION), (10, PRECISION)):
        medians = []
        for search in (_ours, _pycmas):
            calls = []
            for instance in range(1, 16):
                x0 = np.random.default_rng(instance).uniform(-4, 4, 10)
                reached = search(functools.partial(_gap, function, instance), x0, instance) <= precision
                calls.append(10 * (reached.argmax() + 1) if reached.any() else np.inf)
            medians.append(np.median(calls))
            who = search.__name__.strip("_")
            print(f"f{function} to {precision:g}, {who}: median {medians[-1]:,.0f}, {np.isfinite(calls).sum()} of 15")
        print(f"  {medians[0] / medians[1]:.2f} times pycma's calls (1.2: {verdict(medians[0] <= 1.2 * medians[1])})")


def _slow_sphere(x):
    deadline = time.process_time() + 0.05
    while time.process_time() < deadline:
        pass
    return float(x @ x)


def two_workers(options):
    """The whole call, start-up included, on 1,000 evaluations of 50 ms."""
    seconds = []
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as out:
            began = time.monotonic()
            es.minimize(_slow_sphere, np.ones(10), max_generations=100, workers=workers, quiet=True, out=out)
            seconds.append(time.monotonic() - began)
    ratio = seconds[0] / seconds[1]
    print(f"{seconds[0]:.1f} s on one worker, {seconds[1]:.1f} s on two: {ratio:.2f} (1.8: {verdict(ratio >= 1.8)})")
