"""Fronts and grids."""

import csv
import json
from pathlib import Path

import moocore
import numpy as np
import pytest
from helpers import CASCADE, QUADROTOR, TESTS, Command, history, outcome, repeat, summary

import es_controller as es
from es_controller.cli import convert, evaluate, report

FRONT = "goal_envs:Bet --minimize near --minimize far"
GRID = "goal_envs:Bet --diversity x=-1:1:8 --diversity y=-1:1:5"


def members(folder, *columns):
    with open(f"{folder}/members.csv") as file:
        rows = list(csv.DictReader(file))
    assert [row["member"] for row in rows] == list(map(str, range(len(rows))))
    return np.array([[float(row[name]) for name in columns] for row in rows])


def test_a_front_is_the_true_one_and_each_member_can_be_scored_and_exported(es_train):
    said = es_train(f"{FRONT} --max-generations 60 --out run")
    costs, (x, y) = members("run", "near", "far"), members("run", "x", "y").T
    assert len(costs) > 50 and moocore.is_nondominated(costs).all() and f"Members    {len(costs)} in" in said
    assert x.min() < -0.47 and x.max() > 0.47 and np.diff(np.sort(x)).max() < 0.06 and np.median(np.abs(y)) < 0.04

    info = json.loads(es_train("run --member 7 --json", main=evaluate.main))["info"]
    assert [info["near"], info["far"]] == pytest.approx(costs[7], rel=1e-12)
    es_train("run --member 7 --out seven.h5", main=convert.main)
    assert es.load_policy("seven.h5").params.tolist() == es.load_policy("run", member=7).params.tolist()
    best = summary("run")["members"]["best"]
    assert es.load_policy("run").params.tolist() == es.load_policy("run", member=best).params.tolist()
    assert "There is no member 999" in es_train("run --member 999", expected=2, main=evaluate.main)
    es_train("run", main=report.main)
    assert "The front: " in (page := Path("run/report.html").read_text()) and "Score against" in page


def test_a_grid_has_the_best_policy_of_each_cell(es_train):
    es_train(f"{GRID} --max-generations 150 --out run")
    returns, x, y = members("run", "return", "x", "y").T
    assert sorted(zip(np.minimum((x + 1) * 4, 7) // 1, np.minimum((y + 1) * 2.5, 4) // 1, strict=True)) == list(
        np.ndindex(8, 5)
    )
    assert summary("run")["members"]["coverage"] == 1 and summary("run")["test"]["mean"] > returns.max() - 0.1
    assert np.median(np.abs(y) - np.repeat([[0.6, 0.2, 0, 0.2, 0.6]], 8, axis=0).ravel()) < 0.08
    es_train("run", main=report.main)
    assert "The grid: " in Path("run/report.html").read_text()


def test_members_keep_the_requirements_and_may_be_judged_by_a_tail(es_train):
    es_train(f"{FRONT} --maximize return --require load<=1.2 --cvar 0.5 --max-generations 40 --out run")
    x, tail, mean = members("run", "x", "cvar_near", "near").T
    assert len(x) > 30 and 0.15 < x.max() < 0.22 and (tail > mean).all()
    es_train("run", main=report.main)


def test_named_parameters_make_a_front_whose_members_export_to_c(es_train):
    aims = "--minimize effort --maximize return"
    es_train(f"{QUADROTOR} --model {CASCADE} {aims} --max-generations 6 --test-episodes 8 --out run")
    es_train("run --member 1 --out one.c", main=convert.main)
    gain = es.load_policy("run", model=CASCADE, member=1).parameters["x_p"]
    assert repr(gain) in Path("one.c").read_text() and len(members("run", "effort")) > 2


@pytest.mark.parametrize(("line", "workers"), [repeat(FRONT, 2), (GRID, 3), repeat(FRONT, 3), repeat(GRID, 2)])
def test_they_are_the_same_bytes_on_more_workers_and_across_a_kill(line, workers, es_train):
    line += " --max-generations 220"
    es_train(f"{line} --out whole")
    command = Command(f"es-train {line} --out parts --workers {workers} --oversubscribe")
    command.wait_for_generation("parts")
    command.kill_everything()
    assert len(history("parts")) < 220
    es_train("--out parts --resume")
    assert outcome("parts") == outcome("whole")
    for name in ("members.csv", "members.h5"):
        assert Path("parts", name).read_bytes() == Path("whole", name).read_bytes()


def test_the_lander_has_the_same_two_metrics_on_its_simulator_and_on_gymnasium():
    results = []
    params = np.random.default_rng(0).normal(size=(12, 36))
    for simulator in ("fast", "gymnasium"):
        flags = {"info": ["touch_x", "touch_speed"], "hidden": 0, "fixed_episode": 52, "simulator": simulator}
        with es.Scorer("lunar_lander", quiet=True, **flags) as score:
            results.append([score(params, episodes=1).metrics[key].ravel() for key in flags["info"]])
    assert np.median(np.abs(np.subtract(*results))) < 1e-3 and np.ptp(results[0], axis=1).min() > 0.5


def test_the_members_of_a_released_run_open():
    folder = TESTS / "released/run-4-front"
    info = es.evaluate(folder, member=2, trust=True, quiet=True).info
    assert [info["near"], info["far"]] == pytest.approx(members(folder, "near", "far")[2], rel=1e-4)
