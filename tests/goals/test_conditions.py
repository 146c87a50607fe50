"""--randomize, delay, noise and a fixed episode."""

import csv
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import scipy
from helpers import TWO, outcome, summary

import es_controller as es
from es_controller.cli import evaluate, report
from es_controller.config.options import read_options
from es_controller.tasks.conditions import draw

MIRROR, DERIVED = "goal_envs:Mirror", "goal_envs:Derived"
ALL = {
    "randomize": {"mass": "0.5:2", "gears": "1:3"},
    "action_delay": "0:3",
    "observation_noise": 0.1,
    "action_noise": 0.2,
}
COPIES = [[0.25, 0, 0]]  # as its action, a quarter of the step's number


def trace(episodes=1, **conditions):
    policy = es.linear_policy(MIRROR, COPIES[0][:2])
    es.evaluate(policy, episodes=episodes, trace="t.csv", quiet=True, **conditions)
    with open("t.csv") as file:
        rows = list(csv.DictReader(file))
    return {name: np.array([float(row[name]) for row in rows]) for name in rows[0]}


def test_a_delayed_action_arrives_so_many_steps_later_and_zero_comes_first():
    steps = trace(action_delay=3)
    assert steps["got"].tolist() == [0, 0, 0, *steps["action_0"][:-3]] and steps["action_0"][0] == 0.25


def test_noise_is_normal_with_its_deviation_and_independent():
    steps = trace(10, observation_noise=0.5, action_noise=2)
    noises = [(steps["observation_0"] - steps["step"] - 1) / 0.5, steps["observation_1"] / 0.5]
    noises += [(steps["got"] - steps["action_0"]) / 2, np.roll(noises[1], 1), np.roll(noises[1], 200)]
    assert min(scipy.stats.kstest(each, "norm").pvalue for each in noises) > 0.01
    assert np.abs(np.corrcoef(noises) - np.eye(5)).max() < 0.07


@pytest.mark.parametrize(
    ("how", "is_as_it_should_be"),
    [
        ("0.5:2.0", lambda x: scipy.stats.kstest(x, "uniform", (0.5, 1.5)).pvalue > 0.01),
        ("0.1:10.0:log", lambda x: scipy.stats.kstest(x, "loguniform", (0.1, 10)).pvalue > 0.01),
        ("0:3", lambda x: np.abs(np.bincount(x) - 1000).max() < 100),
        ("'a','b'", lambda x: 1900 < (x == "a").sum() == 4000 - (x == "b").sum() < 2100),
        ("0.0:1.0", lambda x: abs(np.corrcoef(x, draw("other", "0.0:1.0", range(4000)))[0, 1]) < 0.05),
    ],
)
def test_draws_follow_their_distribution(how, is_as_it_should_be):
    assert is_as_it_should_be(draw("mass", how, range(4000)))


@pytest.mark.parametrize(("task", "randomize"), [(MIRROR, ALL["randomize"]), (DERIVED, {"mass": "1:2"})])
def test_the_compiled_loop_plays_what_gymnasium_plays_and_all_candidates_meet_the_same_draws(task, randomize):
    results = []
    for simulator in ("fast", "gymnasium"):
        with es.Scorer(task, simulator=simulator, raw=True, quiet=True, **ALL | {"randomize": randomize}) as score:
            results.append(score([*COPIES, [0, 1, 1]], episodes=20).metrics)
    np.testing.assert_equal(*results)
    masses, twice = results[0]["mass"], results[0]["twice"]
    assert (masses[0] == masses[1]).all() and len(set(masses[0])) == 20
    assert (twice == (2 * masses if task == DERIVED else 2)).all()


def test_a_preset_stays_on_its_simulator_and_agrees_with_gymnasium(es_train):
    conditions = "--randomize g=5:15 --action-delay 0,2 --observation-noise 0.02 --action-noise 0.1"
    said = es_train(f"pendulum {conditions} --max-generations 2 --test-episodes 6 --out run")
    test = summary("run")["test"]
    assert "on the fast simulator" in said and "g 5 to 15, action delay 0 or 2" in said
    assert test["simulator_returns"] == pytest.approx(test["returns"], rel=0.01)


def test_conditions_are_stored_and_es_eval_can_change_or_drop_them(es_train):
    es.train(MIRROR, max_generations=3, test_episodes=12, out="run", quiet=True, **ALL)
    test = summary("run")["test"]
    assert es.evaluate("run", episodes=12, quiet=True).returns == test["returns"]
    assert test["info"]["mass"] == pytest.approx(np.mean(test["draws"]["mass"])) and set(test["draws"]["gears"]) == {
        1,
        2,
        3,
    }
    assert es.evaluate("run", episodes=3, nominal=True, quiet=True).std == 0
    fixed = es.evaluate("run", episodes=12, env_arg={"mass": 7}, action_delay=0, quiet=True)
    assert fixed.info["mass"] == 7 and list(fixed.draws) == ["gears"]
    cells = es.evaluate("run", episodes=12, vary={"mass": [7], "action_delay": [0, 9]}, quiet=True).cells
    assert cells[0]["mean"] == fixed.mean != cells[1]["mean"]

    said = es_train("run --episodes 12 --randomize mass=3:4 --action-delay 1,5", main=evaluate.main)
    worst = said.partition("Worst seeds: ")[2].partition("(")[2].partition(")")[0]
    replay = shlex.split(said.partition("Replay: es-eval ")[2])
    assert f": {worst} +/- " in es_train(shlex.join(replay), main=evaluate.main)
    es_train("run", main=report.main)
    page = Path("run/report.html").read_text()
    assert "against what each episode drew" in page and f"--seed {np.argmin(test['returns'])} " in page


def test_with_nominal_they_are_for_training_alone():
    run = es.train(MIRROR, nominal=True, max_generations=2, test_episodes=3, out="run", quiet=True, **ALL)
    assert run.summary["test"]["std"] == 0 and {row["info_mass"] for row in outcome("run")[1]}.isdisjoint({"1.0"})


def test_an_ordinary_environment_gives_the_same_bytes_on_two_workers_and_across_a_resume(es_train):
    line = "goal_envs:Till --randomize price=1:9:log --action-delay 0,1 --observation-noise 0.5 --test-episodes 5"
    es_train(f"{line} --max-generations 12 --out whole")
    es_train(f"{line} --max-generations 5 --out parts")
    es_train(f"{line} --max-generations 12 --out parts --resume {TWO}")
    assert outcome("parts")[1] == outcome("whole")[1] and len(set(summary("whole")["test"]["draws"]["price"])) == 5
    assert "another --randomize" in es_train("--out parts --resume --randomize price=1:8", expected=2)


def test_a_fixed_episode_is_played_everywhere(es_train):
    es_train("Pendulum-v1 --no-preset --fixed-episode 52 --max-generations 3 --out run")
    result = summary("run")
    same = es.evaluate("run", episodes=1, seed=52, nominal=True, quiet=True).returns
    assert result["test"]["returns"] == same == [result["best_eval_return"]]
    assert json.loads(es_train("run --episodes 2 --json", main=evaluate.main))["returns"] == same * 2


def test_a_sweep_keeps_a_set_in_brackets_together_and_does_not_rank_other_conditions():
    vary = ["action_delay=0,[1,2]", "randomize.mass=[0.9:1.1],[1:3]"]
    result = es.sweep(MIRROR, seeds=[1], vary=vary, max_generations=1, test_episodes=2, quiet=True)
    assert [(row["action_delay"], row["randomize.mass"]) for row in result.runs[::3]] == [
        (0, "0.9:1.1"),
        ("1,2", "1:3"),
    ]
    assert result.best is None and all(row["test_mean"] for row in result.runs)


@pytest.mark.parametrize("given", [" mass = 0.5 : 2 : LOG", "mass=[0.5:2:log]", {"mass": (0.5, 2, "log")}])
def test_a_range_may_be_typed_in_several_ways(given):
    assert read_options({"randomize": given}) == {"randomize": {"mass": "0.5:2:log"}}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{MIRROR} --randomize mass=2:1", "empty range"),
        (f"{MIRROR} --randomize mass=0:1:log", "must begin above 0"),
        (f"{MIRROR} --randomize mass=1:2:7", "a range such as"),
        (f"{MIRROR} --randomize mass", "must look like"),
        (f"{MIRROR} --randomize mass=1,,2", "empty value"),
        (f"{MIRROR} --randomize mas=1:2", "Did you mean mass"),
        (f"{MIRROR} --randomize table=1:2", "is an array"),
        (f"{MIRROR} --action-delay 0.5", "whole number"),
        (f"{MIRROR} --observation-noise=-1", "at least 0"),
        (f"{MIRROR} --nominal", "there are none"),
        ("goal_envs:Till --randomize size=1,2", "changes the spaces"),
        ("cartpole --action-noise 0.1", "needs a Box"),
        ("pendulum --randomize gravity=1:2", "unexpected keyword"),
    ],
)
def test_what_cannot_work_is_refused_before_training(line, message, es_train):
    assert message in es_train(line, expected=2) and not Path("runs").exists()
