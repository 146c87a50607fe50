"""What training reaches, and when. A run that is already in --runs is not trained again."""

import json
import subprocess
import time

import numpy as np

from benchmarks.common import ES_TRAIN, ask_peer, read_run, verdict
from benchmarks.speed import car_evaluator
from es_controller import evaluate
from es_controller.core.problem import FIRST_INFO, RETURN, Batch, Purpose
from es_controller.envs.registry import presets as all_presets
from es_controller.formats.policy_file import read_policy

BEST_PUBLISHED = 914
# The median test score to reach, and the minutes for it.
TARGETS = {
    "cartpole": (475, 1),
    "pendulum": (-170, 1),
    "acrobot": (-100, 1),
    "mountain_car": (-110, 1),
    "lunar_lander": (270, 3),
    "bipedal_walker": (300, 15),
    "swimmer": (350, 2),
    "hopper": (3000, 10),
    "half_cheetah": (4800, 10),
}


def trained(folder, *flags):
    """The run, with "wall" seconds and "validations": pairs of seconds since the command started and mean."""
    curve = folder / "timing.json"
    if not curve.exists():
        points, began = [], time.monotonic()
        with subprocess.Popen([ES_TRAIN, *flags, "--out", folder], stdout=subprocess.PIPE, text=True) as trainer:
            for words in map(str.split, trainer.stdout):
                if words[:1] == ["generation"] and "validation" in words:
                    points.append((time.monotonic() - began, float(words[words.index("validation") + 1].rstrip("*"))))
        if trainer.returncode:
            raise SystemExit(f"es-train failed: see {folder}/train.log")
        curve.write_text(json.dumps({"validations": points, "wall": time.monotonic() - began}))
    return read_run(folder) | json.loads(curve.read_text())


def on_the_simulator(folder):
    saved = read_policy(folder)
    table, _ = car_evaluator(folder).evaluate(
        Batch.of_one(Purpose.VALIDATION, saved.params, saved.normaliser, range(1000))
    )
    return table[:, RETURN], table[:, FIRST_INFO].mean()


def _car(options, name, flags, least_mean, least_laps):
    for seed in options.seeds:
        folder = options.runs / f"{name}-{seed}"
        run = trained(folder, "car_racing", "--seed", str(seed), "--test-episodes", "0", *flags)
        passed = next((seconds for seconds, score in run["validations"] if score > BEST_PUBLISHED), np.inf)
        returns, laps = on_the_simulator(folder)
        print(
            f"seed {seed}: past {BEST_PUBLISHED} at {passed:.0f} s (30 s: {verdict(passed <= 30)}); "
            f"{run['generations']} generations in {run['seconds']:.0f} s; 1,000 tracks of the simulator: "
            f"{returns.mean():.1f} +/- {returns.std():.1f}, {laps:.1%} laps "
            f"({verdict(returns.mean() >= least_mean and laps >= least_laps)})",
            flush=True,
        )
    if options.gymnasium_episodes:
        folder = options.runs / f"{name}-{options.seeds[0]}"
        score = evaluate(folder, episodes=options.gymnasium_episodes, quiet=True)
        simulated = on_the_simulator(folder)[0][: score.episodes].mean()
        print(
            f"seed {options.seeds[0]}, {score.episodes} episodes of Gymnasium: "
            f"{score.mean:.1f} +/- {score.std:.1f}; "
            f"the simulator on those seeds: {simulated:.1f} "
            f"({verdict(score.mean >= 920 and abs(score.mean - simulated) <= 3)})"
        )


def car_default(options):
    _car(options, "car-default", [], 928, 0)


def car_ten_minutes(options):
    _car(options, "car-10m", ["--max-time", "10m"], 935, 0.995)


def presets(options):
    """Rows of a Markdown table. Time is the whole command's, test included."""
    for task in options.tasks:
        least, minutes = TARGETS[task]
        runs = [trained(options.runs / f"{task}-{seed}", task, "--seed", str(seed)) for seed in options.seeds]
        met = _median(runs) >= least and max(run["wall"] for run in runs) <= 60 * minutes
        print(_row(f"`{task}`", runs), f"{least} in {minutes} min: {verdict(met)}", flush=True)


def peer_ars(options):
    """More rows of that table. Each seed trains for as long as our command with that seed took."""
    for task in sorted(set(options.tasks) & {"lunar_lander", "bipedal_walker"}):
        runs = []
        for seed in options.seeds:
            wall = trained(options.runs / f"{task}-{seed}", task, "--seed", str(seed))["wall"]
            theirs = ask_peer(options, "ars", all_presets()[task].env_id, wall, seed)
            runs.append({"test": theirs, "env_steps": theirs["env_steps"], "wall": wall})
        print(_row(f"SB3's ARS on `{task}`", runs), flush=True)


def _median(runs):
    return np.median([run["test"]["mean"] for run in runs])


def _row(name, runs):
    cells = (
        ", ".join(f"{run['test']['mean']:.1f} ± {run['test']['std']:.0f}" for run in runs),
        ", ".join(f"{run['env_steps'] / 1e6:.2f}" for run in runs),
        ", ".join(f"{run['wall']:.0f}" for run in runs),
    )
    return f"| {name} | {_median(runs):.1f} | {' | '.join(cells)} |"


def plot(options):
    from matplotlib.figure import Figure

    figure = Figure((7, 3.6), layout="constrained")
    axes = figure.subplots()
    for seed in options.seeds:
        axes.plot(
            *zip(*json.loads((options.runs / f"car-10m-{seed}/timing.json").read_text())["validations"], strict=True),
            label=f"seed {seed}",
        )
    axes.axhline(BEST_PUBLISHED, color="grey", linestyle="--", label="best published (CarRacing-v0)")
    axes.set(
        xscale="log",
        ylim=(860, 945),
        xlabel="seconds since the command started",
        ylabel="validation mean (fast simulator)",
    )
    axes.set_xticks([10, 30, 60, 120, 300, 600], ["10", "30", "60", "120", "300", "600"])
    axes.legend(loc="lower right")
    figure.savefig("docs/score-against-time.png", dpi=110)
    print("Wrote docs/score-against-time.png")
