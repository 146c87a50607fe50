"""A controller of the user's: its speed, maps and the `Scorer`, known controllers, and integers."""

import functools
import importlib
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import scipy.linalg

import es_controller as es
from benchmarks.common import ES_TRAIN, NO_VALIDATION, ask_peer, throwaway_run, verdict, wall_seconds
from es_controller.search.pycma import import_cma
from examples.quadrotor import Cascade

EXAMPLE = Path(__file__).parent.parent / "examples/quadrotor.py"
QUADROTOR, CASCADE = f"{EXAMPLE}:Quadrotor", f"{EXAMPLE}:Cascade"
ROUNDS = 5  # taken in turns, as the machine's speed wanders
TARGET, MOST_CALLS = 1e-10, 20_000


class PlainCascade(es.Model):
    parameters = Cascade.parameters

    def reset(self):
        self.memory = [0.0]

    def act(self, p, observation):
        Cascade.control(p, self.memory, observation.tolist(), action := [0.0, 0.0])
        return np.float32(action)


def _nanoseconds(policy, population, episodes, generations=40, stretch=10):
    """For a step, in the quickest stretch of whole generations."""
    flags = f"--optimizer cma --population {population} --episodes {episodes} --max-generations {generations}"
    rows = throwaway_run(f"{QUADROTOR} {policy} {flags} --workers 1 {NO_VALIDATION}")["history"]
    seconds, steps = (np.array([float(row[name]) for row in rows]) for name in ("seconds", "env_steps"))
    return ((seconds[stretch:] - seconds[:-stretch]) / (steps[stretch:] - steps[:-stretch])).min() * 1e9


def _through_a_scorer(population, episodes, calls=10):
    with es.Scorer(QUADROTOR, model=CASCADE, workers=1) as score:
        params, seconds = score.start * np.random.default_rng(0).uniform(0.8, 1.2, (population, score.size)), []
        for _ in range(4):
            began = time.monotonic()
            steps = sum(score(params, episodes, round).metrics["steps"].sum() for round in range(calls))
            seconds.append((time.monotonic() - began) / steps)
    return min(seconds) * 1e9


def speed(options):
    plain = _nanoseconds("--model benchmarks.own_controllers:PlainCascade", 32, 8, generations=3, stretch=1)
    for size in (32, 8), (128, 32):
        ways = [functools.partial(_nanoseconds, policy) for policy in (f"--model {CASCADE}", "--hidden 0")]
        pid, linear, served = np.min(
            [[way(*size) for way in (*ways, _through_a_scorer)] for _ in range(ROUNDS)], axis=0
        )
        print(
            f"{size[0]} candidates on {size[1]} episodes, ns a step: Model {plain:,.0f}, CompiledModel {pid:.1f}, "
            f"linear {linear:.1f}, Scorer {served:.1f}\n"
            f"  {plain / pid:.0f}x the Model's speed (80: {verdict(plain / pid >= 80)}), "
            f"{pid / linear:.2f}x the linear policy's time (1.2: {verdict(pid / linear <= 1.2)}), "
            f"the Scorer {served / pid:.2f}x (1.3: {verdict(served / pid <= 1.3)})"
        )


def score_map(options):
    with tempfile.TemporaryDirectory() as folder:
        es.train(QUADROTOR, model=CASCADE, max_generations=50, out=folder, quiet=True)
        command = [str(Path(ES_TRAIN).with_name("es-eval")), folder, "--episodes"]
        grid = ["10", "--vary", "mass=0.7:1.3:20", "--vary", "arm=0.1:0.3:20", "--out", f"{folder}/map"]
        one, all_cells = np.min([[wall_seconds(command + x) for x in (["1"], grid)] for _ in range(ROUNDS)], axis=0)
    ratio = all_cells / one
    print(f"One episode {one:.1f} s, the map {all_cells:.1f} s: {ratio:.2f}x (2: {verdict(ratio <= 2)})")


def known_controllers(options):
    a, b = np.eye(6, k=3), np.zeros((6, 2))
    a[3, 2], b[4], b[5] = -9.81, [1, 1], [-10, 10]
    for effort in (1, 0.01):
        cost = scipy.linalg.solve_continuous_are(a, b, np.diag([1, 1, 1, 0, 0, 0.02]), effort * np.eye(2))
        lqr = es.linear_policy(QUADROTOR, -b.T @ cost / effort, 9.81 / 2)
        with tempfile.TemporaryDirectory() as folder:
            swept = es.sweep(QUADROTOR, init=lqr, seeds="101-105", max_env_steps=2e7, out=folder, quiet=True).results[0]
        before = es.evaluate(lqr, quiet=True).mean
        print(f"LQR with R = {effort}: {before:.4f}; trained, median {swept['median']:.4f}, worst {swept['worst']:.4f}")
    with tempfile.TemporaryDirectory() as folder:
        theirs = ask_peer(options, "ppo_actor", "Pendulum-v1", weights := f"{folder}/actor.pt")
        small = {"population": 4, "episodes": 1, "eval_episodes": 1, "max_generations": 2, "out": f"{folder}/run"}
        run = es.train(
            "Pendulum-v1", model=functools.partial(_actor, weights), raw=True, sigma=1e-9, quiet=True, **small
        )
    print(f"A PPO actor: {theirs:.3f} in SB3, and {run.summary['test']['mean']:.3f} here")


def _actor(weights, observation_space, action_space):
    import torch
    from torch.nn import Linear, Sequential, Tanh

    actor = Sequential(
        Linear(*observation_space.shape, 64), Tanh(), Linear(64, 64), Tanh(), Linear(64, *action_space.shape)
    )
    actor.load_state_dict(torch.load(weights))
    return actor


def _ours(f, start, seed):
    declared = {"x": es.Real(start=start[:5], scale=1), "n": es.Integer(-10, 10, start=np.rint(start[5:]), scale=1)}
    with tempfile.TemporaryDirectory() as folder:
        flags = {"target_return": -TARGET, "maxfev": MOST_CALLS, "seed": seed, "workers": 1, "out": folder}
        best = es.minimize(lambda p: f(np.r_[p.x, p.n]), declared, quiet=True, **flags)
    return best.nfev if best.fun <= TARGET else np.inf


def _calls_of(generation):
    calls = 0
    while calls < MOST_CALLS:
        calls += len(values := generation())
        if min(values) <= TARGET:
            return calls
    return np.inf


def _pycma(f, start, seed):
    bounds = [[None] * 5 + [side] * 5 for side in (-10, 10)]
    options = {"integer_variables": list(range(5, 10)), "bounds": bounds, "seed": seed, "verbose": -9}
    search = import_cma().CMAEvolutionStrategy(start, 1, options)

    def generation():
        search.tell(points := search.ask(), values := [f(np.r_[x[:5], np.rint(x[5:])]) for x in points])
        return values

    return _calls_of(generation)


def _with_margin(f, start, seed):
    bounds = np.array([[-np.inf, np.inf]] * 5 + [[-10, 10]] * 5)
    search = importlib.import_module("cmaes").CMAwM(start, 1.0, bounds, np.repeat([0, 1], 5), seed=seed)

    def generation():
        pairs = [search.ask() for _ in range(search.population_size)]
        search.tell(told := [(x, f(rounded)) for rounded, x in pairs])
        return [value for _, value in told]

    return _calls_of(generation)


def integers(options):
    """It needs `pip install cmaes`."""
    rising = 1000 ** np.linspace(0, 1, 10)
    for name, weights in {"sphere": 1, "ellipsoid": rising, "reversed ellipsoid": rising[::-1]}.items():
        medians = []
        for search in (_ours, _pycma, _with_margin):
            starts = {seed: np.random.default_rng(seed).uniform(1, 3, 10) for seed in range(101, 116)}
            with warnings.catch_warnings(action="ignore"):
                calls = [search(lambda x, w=weights: float(np.sum((w * x) ** 2)), x0, s) for s, x0 in starts.items()]
            print(f"{name}, {search.__name__[1:]}: median {np.median(calls):,.0f}, worst {max(calls):,.0f}")
            medians.append(np.median(calls))
        ratio = medians[0] / min(medians[1:])
        print(f"  {ratio:.2f}x the better peer (1.3: {verdict(ratio <= 1.3)})", flush=True)
