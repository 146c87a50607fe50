"""Traces, maps of scores, the report of a controller, and the `Scorer`."""

import base64
import csv
import json
import os
import re
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import CASCADE, ECHO, EXAMPLE, QUADROTOR, TWO, Command, ranks_among, run, summary, wait_until
from PIL import Image

import es_controller as es
from es_controller.cli import evaluate, report
from es_controller.support.seeds import training_seeds

PID = {"env": QUADROTOR, "model": CASCADE}
UNTRAINED = f"--env {QUADROTOR} --model {CASCADE}"


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_a_trace_has_every_step_under_the_tasks_names(es_train):
    line = f"{UNTRAINED} --param x_p=0.2 --episodes 2 --seed 5 --trace t.csv --plot t.png --json"
    score, rows = json.loads(es_train(line, main=evaluate.main).splitlines()[0]), table("t.csv")
    assert ",".join(rows[0]) == "episode,step,reward,x,height,angle,x_speed,climb,spin,left,right,tilt,overshoot,effort"
    assert [sum(float(row["reward"]) for row in rows if row["episode"] == each) for each in "01"] == pytest.approx(
        score["returns"]
    )
    assert (float(rows[299]["tilt"]) + float(rows[-1]["tilt"])) / 2 == pytest.approx(score["info"]["tilt"])
    first = {name: float(cell) for name, cell in rows[0].items()}
    assert first["right"] - first["left"] == pytest.approx(2 * 0.2 * first["x"], abs=1e-5)
    assert Image.open("t.png").width > 800


def test_a_trace_numbers_what_has_no_names_and_replaces_no_other_table(es_train):
    es_train("lunar_lander --trace t.csv --max-steps 3", main=evaluate.main)
    assert len(table("t.csv")) == 3 and list(table("t.csv")[0])[-2:] == ["observation_7", "action_0"]
    Path("mine.csv").write_text("my,own\n")
    assert "is no trace" in es_train("lunar_lander --trace mine.csv", 2, main=evaluate.main)


def test_each_cell_of_a_map_is_what_a_single_score_gives(es_train):
    es_train(f"{UNTRAINED} --vary mass=0.7:1.3:3 --vary x_p=0.1,0.2 --episodes 3 --out map", main=evaluate.main)
    rows = table("map/scores.csv")
    assert list(rows[0]) == ["mass", "x_p", "mean", "worst", "tilt", "overshoot", "effort"]
    assert [row["mass"] for row in rows[::2]] == ["0.7", "1.0", "1.3"] and Image.open("map/map.png").width > 800
    for row in rows[1], rows[4]:
        alone = es.evaluate(**PID, env_arg={"mass": float(row["mass"])}, param={"x_p": float(row["x_p"])}, episodes=3)
        assert [float(row[name]) for name in ("mean", "worst", "tilt")] == [
            alone.mean,
            min(alone.returns),
            alone.info["tilt"],
        ]


@pytest.mark.slow
def test_a_map_runs_a_plant_that_numba_refuses():
    Path("own.py").write_text(EXAMPLE.read_text().replace("thrust = (", "thrust = float(str(1)) * ("))
    cells = es.evaluate(env="own.py:Quadrotor", model=CASCADE, vary={"mass": [1, 1.2]}, episodes=1).cells
    assert cells[0]["mean"] == pytest.approx(es.evaluate(**PID, episodes=1).mean)


def test_a_map_of_an_ordinary_environment_on_two_workers(es_train):
    es.linear_policy("Pendulum-v1", [0, 0, -1]).save("damper.h5")
    es_train(f"damper.h5 --vary g=2:10:2 --vary max_steps=5,9 --episodes 2 --out map {TWO[:11]}", main=evaluate.main)
    assert float(table("map/scores.csv")[3]["mean"]) == es.evaluate("damper.h5", max_steps=9, episodes=2).mean
    assert len({row["mean"] for row in es.evaluate("damper.h5", vary={"g": [1, 2]}, episodes=1, out="line").cells}) == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (f"{UNTRAINED} --vary mas=1,2", "Did you mean mass"),
        (f"{UNTRAINED} --vary mass=1:2", "needs a number of steps"),
        (f"{UNTRAINED} --vary mass=1:2:999 --vary arm=1:2:999", "The limits are"),
        (f"{UNTRAINED} --vary mass=1,2 --trace t.csv", "does not go with --vary"),
        (f"{UNTRAINED} --out map", "needs --vary"),
        (f"{UNTRAINED} --plot t.gif", "must end in .png"),
        (f"{UNTRAINED} --param kp=1", "--param names kp"),
        (f"--env {QUADROTOR}", "give both --env and --model"),
    ],
)
def test_bad_input_is_refused(flags, message, es_train):
    assert message in es_train(flags, 2, main=evaluate.main) and not os.listdir()


def test_the_report_has_the_parameters_their_course_and_a_trace(es_train):
    es_train(f"{QUADROTOR} --model {CASCADE} --max-generations 20 --test-episodes 2 --out run")
    es_train("run", main=report.main)
    page = Path("run/report.html").read_text()
    assert f"<dt>x_p</dt><dd>{summary('run')['parameters']['x_p']:.4g}</dd>" in page
    assert "The parameters during the search" in page and "the episode of seed 0" in page
    drawn = base64.b64decode(re.search(r'base64,([^"]*)" alt="The policy at work', page)[1]).decode()
    assert "with the starting policy" in drawn and "x_speed" in drawn


def test_a_watched_page_follows_the_run_and_then_stays():
    watcher, trainer = Command("es-report run --watch"), Command(f"es-train {ECHO} --max-time 1h --workers 1 --out run")
    page, seen = Path("run/report.html"), set()
    wait_until(lambda: page.exists() and (seen.add(page.read_text()) or len(seen) > 1))
    assert all('http-equiv="refresh"' in each for each in seen)
    trainer.process.terminate()
    trainer.finish(75), watcher.finish()
    assert "interrupted" in page.read_text() and "refresh" not in page.read_text()


def test_a_scorer_plays_training_seeds_without_a_normaliser():
    with es.Scorer(QUADROTOR, model=CASCADE, env_arg={"mass": 1.1}, seed=3) as score:
        params = score.start * [[1], [1.2]]
        first, again, later = (score(params, episodes=3, round=each) for each in (0, 0, 1))
        with pytest.raises(ValueError, match=r"shape \(candidates, 8\), not shape \(8,\)"):
            score(params[0])
        policy = score.policy(params[1])
    assert first.returns.shape == first.metrics["tilt"].shape == (2, 3) and (first.metrics["steps"] == 300).all()
    assert (first.returns == again.returns).all() and (first.returns != later.returns).all()
    assert es.evaluate(policy, seed=training_seeds(3, 0, 3)[2], episodes=1).mean == first.returns[1, 2]


@pytest.mark.launches
def test_a_scorer_outlives_a_dead_rank_and_leaves_no_process():
    with es.Scorer("Pendulum-v1", no_preset=True, workers=2, oversubscribe=True) as score:
        first = score(params := np.random.default_rng(0).normal(size=(6, score.size)), episodes=2)
        ranks_among(psutil.Process().children(recursive=True))[0].kill()
        assert (score(params, episodes=2).returns == first.returns).all()
    assert not psutil.Process().children()


def test_a_failure_reaches_the_scorers_caller():
    class Failing(es.Model):
        size = 1

        def act(self, params, observation):
            return [1 / int(params[0])]

    with es.Scorer("Pendulum-v1", model=Failing) as score:
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            score([[0]])
        with pytest.raises(RuntimeError, match="Make a new one"):
            score([[1]])


@pytest.mark.slow
def test_a_scorer_uses_the_ranks_of_the_users_mpirun():
    body = "    if score:\n        print('shape', score([score.start] * 5).returns.shape)\n"
    Path("script.py").write_text(f"import es_controller as es\nwith es.Scorer('Pendulum-v1') as score:\n{body}")
    assert run("python script.py", ranks=2).count("shape (5, 8)") == 1
