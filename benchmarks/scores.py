"""What training reaches, and when. A run that is already in --runs is not trained again."""

import json
import subprocess
import time

import numpy as np

from benchmarks.common import ES_TRAIN, read_run, verdict
from benchmarks.speed import car_player
from es_controller import evaluate, sweep
from es_controller.core.metrics import RETURN
from es_controller.core.problem import Batch, Purpose
from es_controller.formats.policy_file import read_policy

BEST_PUBLISHED, TRACKS = 914, 2000
# The median test score to reach, and the minutes for it.
TARGETS = {
    "cartpole": (485, 0.05),
    "pendulum": (-147, 0.05),
    "acrobot": (-89, 0.05),
    "mountain_car": (-103, 0.05),
    "mountain_car_continuous": (90, 0.05),
    "lunar_lander": (285, 0.5),
    "lunar_lander_continuous": (285, 0.5),
    "bipedal_walker": (335, 3),
    "bipedal_walker_hardcore": (300, 60),
    "swimmer": (360, 0.5),
    "hopper": (3400, 2),
    "half_cheetah": (5300, 3),
    "walker2d": (4000, 15),
    "ant": (3500, 15),
    "humanoid": (6000, 45),
}


def trained(folder, *flags):
    """The run, with "wall" seconds and "validations": pairs of seconds since the command started and mean."""
    curve = folder / "timing.json"
    if not curve.exists():
        points, began = [], time.monotonic()
        with subprocess.Popen([ES_TRAIN, *flags, "--out", folder], stdout=subprocess.PIPE, text=True) as process:
            for words in map(str.split, process.stdout):
                if words[:1] == ["generation"] and "validation" in words:
                    points.append((time.monotonic() - began, float(words[words.index("validation") + 1].rstrip("*"))))
        if process.returncode:
            raise SystemExit(f"es-train failed: see {folder}/train.log")
        curve.write_text(json.dumps({"validations": points, "wall": time.monotonic() - began}))
    return read_run(folder) | json.loads(curve.read_text())


def on_the_simulator(folder):
    saved = read_policy(folder)
    metrics = car_player(folder)(Batch.of_one(Purpose.VALIDATION, saved.params, saved.normaliser, range(TRACKS)))
    return metrics[RETURN], metrics["info_lap_finished"].mean()


def _passed(run, score):
    return next((seconds for seconds, mean in run["validations"] if mean > score), np.inf)


def car_default(options):
    for seed in options.seeds:
        folder = options.runs / f"car-{seed}"
        run = trained(folder, "car_racing", "--seed", str(seed), "--test-episodes", "0")
        returns, laps = on_the_simulator(folder)
        print(
            f"seed {seed}: past {BEST_PUBLISHED} at {_passed(run, BEST_PUBLISHED):.1f} s; {run['generations']} "
            f"generations in {run['seconds']:.0f} s; {TRACKS:,} tracks of the simulator: {returns.mean():.1f} +/- "
            f"{returns.std():.1f}, {laps:.2%} laps ({verdict(returns.mean() >= 934 and laps >= 0.998)})",
            flush=True,
        )
    for seed in options.seeds[: 2 if options.gymnasium_episodes else 0]:
        folder = options.runs / f"car-{seed}"
        score = evaluate(folder, episodes=options.gymnasium_episodes, quiet=True)
        simulated = on_the_simulator(folder)[0][: score.episodes].mean()
        print(
            f"seed {seed}, {score.episodes} episodes of Gymnasium: {score.mean:.1f} +/- {score.std:.1f}; "
            f"the simulator on those seeds: {simulated:.1f} ({verdict(abs(score.mean - simulated) <= 3)})",
            flush=True,
        )


def _swept(options, task):
    """A seed that is already in --runs is not trained again."""
    return sweep(task, seeds=options.seeds, out=options.runs / task, resume=True, quiet=True)


def presets(options):
    """Rows of a Markdown table. Each run has one core, so its seconds may be twice the minutes of the target."""
    for task in options.tasks:
        least, minutes = TARGETS[task]
        runs = _swept(options, task).runs
        met = _median(runs) >= least and max(run["seconds"] for run in runs) <= 2 * 60 * minutes
        print(_row(f"`{task}`", runs), f"{least} in {minutes} min: {verdict(met)}", flush=True)


def tuning(options):
    """Whether 30 trials beat the defaults of a plain search, at the same budget and on fresh training seeds."""
    flags = {"no_preset": True, "adapt": False, "max_env_steps": 1_000_000, "seeds": "1-5"}
    flags |= {"resume": True, "quiet": True}
    vary = {"sigma": "0.03:3:log", "hidden": [0, 8, 16], "population": "8:64:log", "episodes": "1:8"}
    plain = sweep("Pendulum-v1", out=options.runs / "untuned", **flags).results[0]
    tuned = sweep("Pendulum-v1", vary=vary, trials=30, out=options.runs / "tuned", **flags)
    print(
        f"Defaults: median {plain['median']:.0f}, worst {plain['worst']:.0f}. With {tuned.best}: median "
        f"{tuned.results[0]['median']:.0f}, worst {tuned.results[0]['worst']:.0f} "
        f"({verdict(tuned.results[0]['median'] > plain['median'])})"
    )


def _median(runs):
    return np.median([run["test_mean"] for run in runs])


def _row(name, runs):
    scores, steps, seconds = ([run[column] for run in runs] for column in ("test_mean", "env_steps", "seconds"))
    cells = (
        f"{np.median(scores):.1f}",
        f"{min(scores):.1f}",
        f"{np.median(steps) / 1e6:.2f}",
        f"{np.median(seconds):.0f}",
    )
    return f"| {name} | {' | '.join(cells)} |"
