"""es-eval's figures, videos and window."""

import contextlib
import json
import shutil
import time
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
import pytest
from helpers import Command, run
from PIL import Image

from es_controller import train
from es_controller.cli import evaluate
from es_controller.search.scores import interval_of, worst_seeds

NO_DISPLAY = {"DISPLAY": "", "WAYLAND_DISPLAY": ""}


@pytest.fixture(scope="module")
def lander(tmp_path_factory):
    small = {"max_generations": 1, "population": 4, "eval_episodes": 1, "test_episodes": 0, "workers": 1}
    return train("LunarLander-v3", out=tmp_path_factory.mktemp("lander"), **small).path


@pytest.mark.parametrize(("count", "student"), [(2, 12.706), (4, 3.182), (5, 2.776), (10, 2.262), (100, 1.984)])
def test_the_interval_is_students(count, student):
    returns = np.random.default_rng(0).normal(5, 2, count)
    reach = student * returns.std(ddof=1) / count**0.5
    np.testing.assert_allclose(np.array(interval_of(returns)) - returns.mean(), [-reach, reach], rtol=1e-3)


def test_an_episode_that_is_not_finite_is_the_worst():
    assert worst_seeds(np.array([3, 1, np.nan, 2]), 10) == [12, 11, 13, 10]


def test_the_printed_command_replays_the_worst_episode(lander, es_train):
    line = f"{lander} --episodes 6 --seed 20 --workers 1"
    score = json.loads(es_train(f"{line} --json", main=evaluate.main))
    assert score["interval"][0] < score["mean"] < score["interval"][1]
    replay = es_train(line, main=evaluate.main).partition("Replay: ")[2]
    video = json.loads(run(f"{replay} --json", env=NO_DISPLAY))["video"]
    assert (video["seed"], video["return"]) == (score["worst_seeds"][0], min(score["returns"]))
    with imageio.get_reader("worst.mp4") as frames:
        assert frames.get_data(0).shape == (400, 600, 3)
        assert np.abs(frames.get_data(40).astype(int) - frames.get_data(0)).max() > 100


def test_a_pixel_policy_is_filmed_with_what_it_sees(es_train):
    line = "car_racing --env-arg max_episode_steps=90 --seed 3 --video lap.GIF --json"
    score = json.loads(es_train(line, main=evaluate.main))
    assert score["video"]["return"] == score["returns"][0] > 20
    with Image.open("lap.GIF") as gif:
        gif.seek(gif.n_frames - 1)
        picture = np.asarray(gif.convert("RGB")).astype(int)
    colourful = np.ptp(picture, axis=2) > 30
    assert picture.shape == (200, 500, 3) and colourful[:, :300].mean() > 0.4 and not colourful[:, 302:].any()
    assert picture[20:170, 302:].std() > 10  # the road is darker than the grass


def test_what_cannot_be_shown_is_refused_before_any_episode(lander, finished_run, es_train):
    assert ".gif or .mp4" in es_train(f"{lander} --video a.avi", 2, evaluate.main)
    assert "no folder none" in es_train(f"{lander} --video none/a.gif", 2, evaluate.main)
    assert "no render mode" in es_train(f"{finished_run} --video a.gif", 2, evaluate.main)
    assert "Use --video" in run(f"es-eval {lander} --render", 2, env=NO_DISPLAY)
    assert not Path("a.gif").exists()


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs xvfb-run")
def test_render_shows_the_episode_in_a_window(lander):
    # Xvfb keeps its screen in this file, and so we see what a person would.
    screen, seen = Path("Xvfb_screen0"), 0

    command = Command(
        f"es-eval {lander} --render", prefix=["xvfb-run", "-a", "-s", f"-screen 0 640x480x24 -fbdir {Path.cwd()}"]
    )
    while command.process.poll() is None:
        with contextlib.suppress(FileNotFoundError):
            seen = max(seen, screen.read_bytes().count(b"\xff\xff\xff"))
        time.sleep(0.05)
    command.finish()
    assert seen > 20_000  # the moon's white ground
