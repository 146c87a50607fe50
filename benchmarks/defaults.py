"""What the default search reaches on tasks that it knows nothing about. The sweeps in --runs resume."""

import numpy as np

from benchmarks.common import plan_for, player, verdict
from benchmarks.everyday_plants import FOR_TUNING, KEPT_OUT
from es_controller import sweep
from es_controller.core.metrics import RETURN
from es_controller.core.problem import Batch, Purpose

FIRST_SEED = 101  # tuning uses those below
# Million steps, seeds, and the median and the worst test score to reach.
TARGETS = {
    "pendulum": (15, 10, -155, -180),
    "mountain_car": (15, 10, -101, -110),
    "mountain_car_continuous": (15, 10, 94, 90),
    "lunar_lander": (100, 5, 285, 270),
    "bipedal_walker": (300, 3, 310, 280),
    "swimmer": (10, 3, 350, 300),
    "hopper": (15, 3, 3000, 2400),
    "half_cheetah": (15, 3, 4500, 3500),
}
# CleanRL's training returns of PPO after 8 million steps.
PPO_ON_DM_CONTROL = {
    "acrobot-swingup": 27,
    "ball_in_cup-catch": 935,
    "cartpole-balance": 790,
    "cartpole-balance_sparse": 986,
    "cartpole-swingup": 590,
    "cartpole-swingup_sparse": 240,
    "cheetah-run": 472,
    "finger-spin": 630,
    "finger-turn_easy": 238,
    "finger-turn_hard": 84,
    "hopper-hop": 6,
    "hopper-stand": 3,
    "pendulum-swingup": 472,
    "reacher-easy": 773,
    "reacher-hard": 638,
    "walker-run": 128,
    "walker-stand": 439,
    "walker-walk": 306,
}
_RANGES = {
    "optimizer": ["cma", "mirrored-cma", "openes"],
    "sigma": "0.02:3:log",
    "hidden": [0, 8, 16],
    "population": "16:128:log",
    "episodes": "1:16:log",
}


def _scores(options, name, task, seeds, **flags):
    seeds = range(FIRST_SEED, FIRST_SEED + seeds)
    result = sweep(task, seeds=list(seeds), out=options.runs / name, resume=True, quiet=True, **flags)
    return result.results[0]["median"], result.results[0]["worst"]


def without_presets(options):
    for task in filter(TARGETS.__contains__, options.tasks):
        millions, seeds, *targets = TARGETS[task]
        flags = {"no_preset": True, "simulator": "fast", "max_env_steps": millions * 10**6}
        median, worst = scores = _scores(options, f"no-preset-{task}", task, seeds, **flags)
        met = verdict(np.greater_equal(scores, targets).all())
        print(f"| `{task}` | {millions} | {seeds} | {median:.1f} | {worst:.1f} | {targets}: {met}", flush=True)


def everyday(options):
    """The share of the way from the zero policy to the best of 30 trials of a plain search."""
    for plant in (*FOR_TUNING, *KEPT_OUT):
        name, task = plant.__name__, f"benchmarks.everyday_plants:{plant.__name__}"
        plan = plan_for(task)
        zero = player(plan.problem())(Batch.of_one(Purpose.VALIDATION, *plan.start(), range(100)))[RETURN].mean()
        tuned, _ = _scores(options, f"tuned-{name}", task, 1, adapt=0, vary=_RANGES, trials=30, max_env_steps=3 * 10**7)
        median, worst = _scores(options, f"everyday-{name}", task, 3, max_env_steps=10**8)
        share = (median - zero) / (tuned - zero)
        cells = " | ".join(f"{score:.1f}" for score in (zero, tuned, median, worst))
        print(f"| {name} | {cells} | {share:.0%} | 90%: {verdict(share >= 0.9)}", flush=True)


def dm_control(options):
    """It needs `pip install shimmy dm_control`."""
    tasks = {f"shimmy:dm_control/{name}-v0": name for name in PPO_ON_DM_CONTROL}
    flags = {"seeds": [FIRST_SEED], "vary": {"task": list(tasks)}, "max_env_steps": 5 * 10**6}
    rows = sweep(out=options.runs / "dm-control", resume=True, quiet=True, **flags).results
    ours = {tasks[row["task"]]: row["median"] for row in rows}
    for name, theirs in PPO_ON_DM_CONTROL.items():
        print(f"| {name} | {ours[name]:.0f} | {theirs} |")
    mean, target = (np.mean(list(each.values())) for each in (ours, PPO_ON_DM_CONTROL))
    print(f"| Mean | {mean:.0f} | {target:.0f} | {verdict(mean >= target)}")


def small_budgets(options):
    """The steps that a slow environment gets in a minute. The race has fewer, as it validates more."""
    tasks = [f"benchmarks.everyday_plants:{plant.__name__}" for plant in (*FOR_TUNING, *KEPT_OUT)]
    flags = {"seeds": range(FIRST_SEED, FIRST_SEED + 5), "vary": {"task": tasks}, "test_episodes": 30, "quiet": True}
    for steps in (20_000, 200_000):
        race, plain = (
            sweep(adapt=adapt, max_env_steps=budget, out=options.runs / f"small-{budget}", resume=True, **flags).results
            for adapt, budget in ((True, steps * 9 // 10), (False, steps))
        )
        for task, ours, theirs in zip(tasks, race, plain, strict=True):
            print(f"| {task.partition(':')[2]} | {steps:,} | {ours['median']:.4g} | {theirs['median']:.4g} |")
