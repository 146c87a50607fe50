"""A user's plant beside JAX, the cost of an episode, and a second worker. All figures are of whole generations."""

import functools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.common import ES_TRAIN, NO_VALIDATION, ask_peer, throwaway_run, verdict

PLANTS = Path(__file__).with_name("plants.py")
POPULATION, EPISODES = 128, 32
ROUNDS = 3  # taken in turns, as the machine's speed wanders


def _history(plant, flags, generations, population=POPULATION, episodes=EPISODES, workers=1, command=ES_TRAIN):
    line = f"{PLANTS}:{plant} --optimizer openes --population {population} --episodes {episodes} {flags}"
    history = throwaway_run(f"{line} --max-generations {generations} --workers {workers} {NO_VALIDATION}", command)
    return (np.array([float(row[name]) for row in history["history"]]) for name in ("seconds", "env_steps"))


def _nanoseconds(plant, flags, generations=60, stretch=10, **more):
    """For a step, in the quickest stretch of generations."""
    seconds, steps = _history(plant, flags, generations, **more)
    return ((seconds[stretch:] - seconds[:-stretch]) / (steps[stretch:] - steps[:-stretch])).min() * 1e9


def beside_jax(options):
    for plant in ("SwingUp", "Hopper", "Drone"):
        for hidden in (0, 16):
            ours = functools.partial(_nanoseconds, plant, f"--hidden {hidden}")
            twin = functools.partial(ask_peer, options, plant, hidden, POPULATION, EPISODES, script="jax_twins.py")
            fast, *layouts = np.min([[ours(), *twin()] for _ in range(ROUNDS)], axis=0)
            target, ratio = 2 if hidden else 1.5 if plant == "SwingUp" else 1, min(layouts) / fast
            print(
                f"{plant}, {hidden} hidden: {fast:.1f} ns a step; JAX {layouts[0]:.1f} and {layouts[1]:.1f}: "
                f"{ratio:.2f}x ({target}x: {verdict(ratio >= target)})"
            )
            if options.release:
                earlier = ours(generations=4, stretch=1, command=options.release / "bin/es-train")
                print(f"  the earlier release {earlier:.0f}: {earlier / fast:.1f}x", flush=True)


def one_step_episodes(options):
    for population, episodes in ((POPULATION, EPISODES), (1024, 1), (32, 32)):
        micros = _nanoseconds("SwingUp", "--max-steps 1", 1000, 100, population=population, episodes=episodes) / 1000
        print(f"{population} candidates on {episodes} seeds: {micros:.2f} us an episode (2: {verdict(micros <= 2)})")


def _rate(generations, **more):
    seconds, steps = _history("SwingUp", "--hidden 0", generations, **more)
    return (steps[-1] - steps[4]) / (seconds[-1] - seconds[4]), (seconds[-1] - seconds[4]) / (generations - 5)


def second_worker(options):
    long = functools.partial(_rate, 100, episodes=96)
    short = functools.partial(_nanoseconds, "SwingUp", "--hidden 0", 3000, 300, population=16, episodes=8)
    shares, ratios = [], []
    for _ in range(2 * ROUNDS):
        with ThreadPoolExecutor(2) as pool:
            unconnected = [job.result() for job in [pool.submit(long), pool.submit(long)]]
        shares.append(long(workers=2)[0] / sum(rate for rate, _ in unconnected))
        ratios.append((alone := short()) / short(workers=2))
    share, ratio = np.median(shares), np.median(ratios)
    print(f"Generations of {unconnected[0][1] * 1e3:.0f} ms: {share:.0%} of two jobs (90%: {verdict(share >= 0.9)})")
    millis = alone * 16 * 8 * 400 / 1e6
    print(f"Generations of {millis:.1f} ms: {ratio:.2f} times one worker (1: {verdict(ratio >= 1)})")
