"""Conditions, tails, requirements, fronts and grids. The sweeps in --runs resume."""

import csv
import dataclasses
import tempfile
import time
import warnings

import numpy as np
import scipy

import es_controller as es
from benchmarks.common import ES_TRAIN, ask_peer, micros_a_step, plan_for, player, verdict, wall_seconds
from benchmarks.defaults import FIRST_SEED
from benchmarks.goal_plants import CEC_2006, OVERSHOOT, TILT, A, B
from es_controller.config.settings import ConditionSettings
from es_controller.core.metrics import INFO_PREFIX, RETURN, STEPS
from es_controller.core.problem import Batch, Purpose
from es_controller.formats.policy_file import read_policy
from es_controller.problems.episodes import EpisodeProblem, Venue
from es_controller.search.pycma import import_cma
from es_controller.tasks.backends.fast_forms import COMPILED

QUADROTOR, PENALISED, SPRING = (
    "examples.quadrotor:Quadrotor",
    *(f"benchmarks.goal_plants:{x}" for x in ("Penalised", "Spring")),
)
CONDITIONS = {"randomize": {"mass": "0.7:1.3"}, "action_delay": "0:3", "observation_noise": 0.01, "action_noise": 0.05}
_WEIGHTS = [30.0, 100.0, 300.0, 1000.0, 3000.0]
_LANDER_EPISODES = 45_000


def _tests(options, name, task, seeds, conditions=None, **flags):
    """For each training seed, the metrics of 1,000 unseen episodes on the plant's compiled code."""
    flags |= {"test_episodes": 0, "resume": True, "quiet": True, "out": options.runs / name}
    for row in es.sweep(task, seeds=range(FIRST_SEED, FIRST_SEED + seeds), **flags).runs:
        policy = read_policy(row["path"])
        tested = dataclasses.replace(policy.task, conditions=ConditionSettings(**conditions or {}))
        play = player(EpisodeProblem(policy.architecture, {Purpose.TEST: Venue(tested, COMPILED)}))
        yield play(Batch.of_one(Purpose.TEST, policy.params, policy.normaliser, range(1000)))


def robustness(options):
    ways = {"nominal": {}, "mean": CONDITIONS, "cvar": CONDITIONS | {"cvar": 0.1}}
    tails = {}
    for name, flags in ways.items():
        returns = np.sort(
            [each[RETURN] for each in _tests(options, f"robust-{name}", QUADROTOR, 5, CONDITIONS, **flags)]
        )
        tails[name] = returns[:, :100].mean(axis=1)
        print(f"| {name} | {np.median(returns.mean(axis=1)):.4g} | {tails[name].round(3).tolist()} |", flush=True)
    print(verdict((tails["cvar"] > tails["mean"]).all() and (tails["mean"] > tails["nominal"]).all()))


def cost_of_conditions(options):
    def playing(candidates, episodes, **flags):
        plan = plan_for(QUADROTOR, adapt=0, **flags)
        play, (start, normaliser) = player(plan.problem()), plan.start()
        params = 1e-3 * np.random.default_rng(0).standard_normal((candidates, len(start)), np.float32)
        return lambda: play(Batch(Purpose.TRAINING, candidates, params, range(episodes), normaliser))[STEPS].sum()

    for size in ((16, 4), (128, 32)):
        ways = {}, {"randomize": CONDITIONS["randomize"]}, CONDITIONS
        plain, drawn, every = 1000 * micros_a_step(*(playing(*size, **flags) for flags in ways))
        print(f"| {size} | {plain:.1f} | {drawn:.1f} | {every:.1f} | 20%: {verdict(drawn <= 1.2 * plain)}")


def requirements(options):
    def judged(tests, key):
        pairs = [
            (each[key].mean(), max((each["info_tilt"] > TILT).mean(), (each["info_overshoot"] > OVERSHOOT).mean()))
            for each in tests
        ]
        returns, shares = np.transpose(pairs)
        print(
            f"{np.count_nonzero(shares <= 0.01)} of {len(shares)} | {np.median(returns):.4g} | {returns.min():.4g} |",
            flush=True,
        )
        return returns, shares <= 0.01

    print("| --require | ", end="")
    rules = [f"tilt<={TILT}", f"overshoot<={OVERSHOOT}"]
    ours, kept = judged(_tests(options, "require", QUADROTOR, 20, require=rules), RETURN)
    best, of_all = -np.inf, -np.inf
    for weight in _WEIGHTS:
        print(f"| a penalty of {weight:g} | ", end="")
        tests = _tests(options, f"penalty-{weight:g}", PENALISED, 2, env_arg={"weight": weight})
        theirs, keep = judged(tests, "info_earned")
        best, of_all = max([best, *theirs[keep]]), max(of_all, *theirs)
    best = best if np.isfinite(best) else of_all
    print(
        f"The best penalised run (of those that keep them, if any does): {best:.4g}",
        verdict(kept.sum() >= 19 and np.median(ours) >= 1.03 * best),
    )


def constraints(options):
    """Both start at the same point with the same steps, and stop by their own rules."""
    cma = import_cma()
    for name, (f, g, (low, high), optimum) in CEC_2006.items():
        ours, theirs, misses, bounds = [], [], 0, scipy.optimize.Bounds(low, high)
        for seed in range(FIRST_SEED, FIRST_SEED + 15):
            x0, steps = np.random.default_rng(seed).uniform(low, high), np.subtract(high, low) / 5
            with tempfile.TemporaryDirectory() as out:
                flags = {"seed": seed, "workers": 1, "quiet": True, "out": out}
                found = es.minimize(f, x0, bounds=bounds, constraints=[g], sigma=steps, **flags)
            misses += max(g(found.x)) > 0 or abs(found.fun / optimum - 1) > 1e-4
            with warnings.catch_warnings(action="ignore"):
                settings = {"bounds": [low, high], "CMA_stds": steps, "seed": seed, "verbose": -9, "tolstagnation": 0}
                lagrangian = cma.ConstrainedFitnessAL(f, g, logging=0, archives=False)
                search = cma.CMAEvolutionStrategy(x0, 1, settings).optimize(lagrangian, callback=lagrangian.update)
            ours.append(found.nfev)
            theirs.append(search.countevals)
        met = verdict(not misses and np.median(ours) <= 1.2 * np.median(theirs))
        print(
            f"| `{name}` | {15 - misses} of 15 | {np.median(ours):,.0f} | {np.median(theirs):,.0f} | {met}", flush=True
        )


def _members(folder, *columns):
    with open(f"{folder}/members.csv") as file:
        return np.array([[float(row[name]) for name in columns] for row in csv.DictReader(file)])


def front(options, seeds=3, **flags):
    """It needs `pip install pymoo`. NSGA-II searches the two gains within bounds that hold all LQR gains."""
    import moocore
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize

    plan = plan_for(SPRING, raw=True, adapt=0)
    play, identity = player(plan.problem()), np.array([[0, 0], [1, 1]], np.float32)

    def figures(gains, episodes):
        params = np.c_[-gains, np.zeros(len(gains))].astype(np.float32)
        metrics = play(Batch(Purpose.VALIDATION, len(gains), params, episodes, identity))
        return np.transpose(
            [metrics[INFO_PREFIX + key].reshape(len(gains), -1).mean(axis=1) for key in ("error", "effort")]
        )

    class Gains(Problem):
        def _evaluate(self, x, out):
            out["F"] = figures(x, range(10**7, 10**7 + 16))

    riccati = [(r, scipy.linalg.solve_discrete_are(A, B, np.eye(2), r)) for r in np.geomspace(0.01, 100, 2000)]
    exact = figures(np.array([(B.T @ p @ A)[0] / (r + B.T @ p @ B).item() for r, p in riccati]), range(100))
    ideal, nadir = exact.min(axis=0), exact.max(axis=0)

    def share(points):
        return moocore.hypervolume(np.maximum(points, ideal), ref=nadir) / moocore.hypervolume(exact, ref=nadir)

    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        with tempfile.TemporaryDirectory() as out:
            run = es.train(SPRING, minimize=["error", "effort"], seed=seed, out=out, quiet=True, **flags)
            ours, episodes = share(_members(out, "error", "effort")), run.summary["env_steps"] // 200
        found = minimize(Gains(2, 2, xl=-10, xu=10), NSGA2(100), ("n_eval", episodes // 16), seed=seed)
        theirs = share(figures(found.X, range(100)))
        met = verdict(ours >= max(0.99, theirs))
        print(
            f"| {seed} | {episodes:,} | {run.summary['seconds']:.0f} s | {ours:.2%} | {theirs:.2%} | {met}", flush=True
        )


def grid(options):
    line = "lunar_lander --fixed-episode 52 --diversity touch_x=-1:1:50 --diversity touch_speed=-3:0:50 --quiet"
    began, (coverage, score) = time.monotonic(), ask_peer(options, "lander_grid", _LANDER_EPISODES)
    print(f"| pyribs | {coverage:.2%} | {score:,.0f} | {time.monotonic() - began:.0f} s |", flush=True)
    for way, seeds in (("fast", 3), ("fast --raw --hidden 0", 5), ("gymnasium --raw --hidden 0", 1)):
        for seed in range(FIRST_SEED, FIRST_SEED + seeds):
            with tempfile.TemporaryDirectory() as out:
                more = f"--simulator {way} --seed {seed} --max-episodes {_LANDER_EPISODES} --out {out}"
                seconds, returns = wall_seconds([ES_TRAIN, *line.split(), *more.split()]), _members(out, "return")
            print(
                f"| {way} | {len(returns) / 2500:.2%} | {(returns + 600).sum():,.0f} | {seconds:.1f} s |",
                flush=True,
            )
