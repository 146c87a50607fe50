"""World models on car_racing. What is already in --runs is not made again."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import ES_TRAIN, throwaway_run, verdict
from benchmarks.scores import on_the_simulator, trained
from es_controller import evaluate
from es_controller.formats.policy_file import SavedPolicy, read_policy

ES_WORLD_MODEL = str(Path(ES_TRAIN).with_name("es-world-model"))
PUBLISHED = 906
_BRIEF_TEST = 20  # episodes, for the controllers that have no close target


def _model(options):
    """The file, and the seconds that it took."""
    model, timing = options.runs / "world.h5", options.runs / "world.json"
    if not timing.exists():
        options.runs.mkdir(parents=True, exist_ok=True)
        began = time.monotonic()
        subprocess.run([ES_WORLD_MODEL, "car_racing", "--out", model], check=True)
        timing.write_text(json.dumps(time.monotonic() - began))
    return model, json.loads(timing.read_text())


def _controller(options, name, *flags):
    """The mean on Gymnasium, and the seconds of all stages."""
    model, making = _model(options)
    folder = options.runs / f"world-{name}"
    run = trained(folder, "car_racing", "--world-model", model, *flags)
    returns, laps = on_the_simulator(folder)
    test = run["test"]
    print(
        f"{name}: model {making:.0f} s; {run['generations']} generations in {run['seconds']:.0f} s, "
        f"{run['wall']:.0f} s with the test; {test['episodes']} episodes of Gymnasium: {test['mean']:.1f} +/- "
        f"{test['std']:.1f}; 1,000 tracks of the simulator: {returns.mean():.1f} +/- {returns.std():.1f}, "
        f"{laps:.1%} laps",
        flush=True,
    )
    return test["mean"], making + run["wall"]


def with_memory(options):
    mean, seconds = _controller(options, "zh", "--test-episodes", "100")
    print(f"{PUBLISHED} within an hour: {verdict(mean >= PUBLISHED and seconds <= 3600)}")


def latent_alone(options):
    _controller(
        options, "z", "--controller-input", "z", "--max-generations", "300", "--test-episodes", str(_BRIEF_TEST)
    )


def dream(options):
    _controller(options, "dream", "--dream_mode", "1", "--test-episodes", str(_BRIEF_TEST))
    saved, untrained = read_policy(options.runs / "world-dream"), options.runs / "world-untrained.h5"
    SavedPolicy(saved.task, saved.architecture, np.zeros_like(saved.params), saved.normaliser).write(untrained)
    score = evaluate(untrained, episodes=_BRIEF_TEST, quiet=True)
    print(f"untrained: {score.mean:.1f} +/- {score.std:.1f}")


def paper_size(options):
    """Speed does not depend on what the weights have learned, so the model is barely trained."""
    with tempfile.TemporaryDirectory() as folder:
        brief = "--size paper --frames 100 --vae-epochs 1 --rnn-epochs 1 --quiet"
        subprocess.run([ES_WORLD_MODEL, "car_racing", *brief.split(), "--out", f"{folder}/paper.h5"], check=True)
        run = throwaway_run(
            f"car_racing --world-model {folder}/paper.h5 --max-generations 12 --eval-episodes 1 --workers 2"
        )
    rate = run["env_steps"] / run["seconds"] / run["workers"]
    peaks = [rank["peak_memory_mb"] for rank in run["ranks"]]
    print(
        f"{rate:.0f} steps a second a core, {rate / 7:.0f} times the published run's (1,000: {verdict(rate >= 1000)})"
    )
    print(f"peaks of {peaks} MB (400: {verdict(max(peaks) < 400)})")
