"""A tail, requirements, and a metric in place of the return."""

import numpy as np
import pytest
import scipy
from helpers import outcome, search_state, summary

import es_controller as es
from benchmarks.goal_plants import CEC_2006
from es_controller.cli import evaluate

BET = "goal_envs:Bet"


def stake(folder):
    (policy := es.load_policy(folder)).reset()
    return policy.act(np.zeros(1, "f"))[0]


@pytest.mark.parametrize("adapt", [0, 1])
def test_the_mean_stakes_all_and_the_tail_nothing(adapt):
    flags = {"adapt": adapt, "max_generations": 150, "quiet": True}
    es.train(BET, out="mean", episodes=16, test_episodes=0, **flags)
    test = es.train(BET, cvar=0.1, out="tail", **flags).summary["test"]
    assert stake("mean") > 0.9 and abs(stake("tail")) < 0.05
    assert test["episodes"] == 300 and test["cvar"] == pytest.approx(np.sort(test["returns"])[:30].mean())


@pytest.mark.parametrize(("rule", "best"), [("load<=0.8", -0.19), ("mean(load) <= 0.2", -0.3), ("return>=-0.5", 0.25)])
def test_from_a_start_that_breaks_a_rule_it_ends_just_inside(rule, best):
    start = es.linear_policy(BET, [[0], [0]], [0.9, 0])
    test = es.train(BET, require=rule, maximize="x", init=start, max_generations=300, out="run", quiet=True).summary[
        "test"
    ]
    assert best - 0.06 < stake("run") < best + 0.01
    assert test["episodes"] == 1000 and test["requirements"][0]["met"]
    assert test["requirements"][0]["rule"] == rule.replace(" ", "")


def test_a_requirement_gives_the_same_bytes_on_two_workers_and_across_resumes():
    flags = {"require": ["load<=1.5", "mean(x)<=0.3"], "cvar": 0.5, "test_episodes": 0, "resume": True, "quiet": True}
    es.train(BET, max_generations=90, out="whole", **flags)
    for generations, workers in ((7, 1), (41, 1), (90, 2)):
        es.train(BET, max_generations=generations, workers=workers, oversubscribe=True, out="parts", **flags)
    assert outcome("parts")[1] == outcome("whole")[1] and search_state("parts") == search_state("whole")


def test_if_none_keeps_the_rule_the_nearest_is_kept_and_the_run_says_so(es_train):
    said = es_train(f"{BET} --require load<=-0.5 --max-generations 150 --out run", expected=3)
    assert said.splitlines()[-1].startswith("NOT MET    load<=-0.5 holds in") and "this is the nearest" in said
    (result,) = summary("run")["test"]["requirements"]
    assert stake("run") < -0.95 and not result["met"] and 0.4 < result["share"] < 0.55
    assert "NOT MET" in es_train("run", main=evaluate.main)
    es_train("run --require load<=-0.5", expected=3, main=evaluate.main)
    es_train("run --require load<=0.5 --require x<0", main=evaluate.main)


def test_a_sweep_ranks_a_run_that_breaks_its_rule_last():
    vary = {"max_generations": [1, 60]}
    start = es.linear_policy(BET, [[0], [0]], [0.9, 0])
    result = es.sweep(BET, require="x<=0.5", init=start, sigma=0.05, vary=vary, seeds=[1], quiet=True)
    assert [row["requirements_met"] for row in result.runs] == [False, True]
    assert result.runs[0]["test_mean"] > result.runs[1]["test_mean"] and result.best == {"max_generations": 60}


def test_a_key_of_an_ordinary_environments_last_info_is_a_metric():
    flags = {"adapt": 0, "sigma": 0.5, "population": 8, "max_generations": 30, "test_episodes": 2, "quiet": True}
    assert es.train("goal_envs:Till", minimize="cost", **flags).summary["test"]["info"]["cost"] < 0.05


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{BET} --require lood<=1", "Did you mean load?"),
        ("goal_envs:Till --minimize costs", "Did you mean cost?"),
        ("pendulum --diversity speed=0:1:5", "no metric 'speed'"),
        (f"{BET} --require load=1", "must look like"),
        (f"{BET} --require load<=nan", "finite number"),
        (f"{BET} --cvar 0", "above 0"),
        (f"{BET} --minimize x --maximize x", "different metrics"),
        (f"{BET} --minimize x,y,near,far", "different metrics"),
        (f"{BET} --diversity x=1:1:5", "empty range"),
        (f"{BET} --diversity x=0:1:1000 --diversity y=0:1:1000", "the limit is 100,000"),
        (f"{BET} --diversity x=0:1:5 --minimize near,far", "one metric to optimise"),
        (f"{BET} --diversity x=0:1:5 --patience 3", "not of a front or a grid"),
    ],
)
def test_what_cannot_work_is_refused_before_training(line, message, es_train):
    assert message in es_train(line, expected=2)


@pytest.mark.parametrize("name", CEC_2006)
def test_minimize_reaches_the_optimum_from_outside_the_constraints(name):
    f, g, (low, high), optimum = CEC_2006[name]
    found = es.minimize(f, high, bounds=scipy.optimize.Bounds(low, high), constraints=[g], quiet=True)
    assert max(g(high)) > 0 >= max(g(found.x)) and found.fun == f(found.x) == pytest.approx(optimum, rel=1e-4)
    assert found.success and found.nfev < 6000


def test_minimize_resumes_exactly_but_not_under_other_constraints():
    f, g, _, _ = CEC_2006["g09"]
    flags = {"constraints": [g], "quiet": True, "resume": True}
    whole = es.minimize(f, [5] * 7, max_generations=60, out="whole", **flags)
    parts = [es.minimize(f, [5] * 7, max_generations=count, out="parts", **flags) for count in (1, 2, 31, 60)]
    assert parts[-1].x.tolist() == whole.x.tolist() and search_state("parts") == search_state("whole")
    for others in ([], [lambda x: np.add(g(x), 1)]):
        with pytest.raises(ValueError, match="other constraints"):
            es.minimize(f, [5] * 7, out="parts", **flags | {"constraints": others})


def test_minimize_says_when_no_point_keeps_the_constraints():
    found = es.minimize(lambda x: x[0], [3, 3], constraints=lambda x: x @ x + 1, max_generations=80, quiet=True)
    assert not found.success and found.maxcv == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("f", [lambda x: 0.0, lambda x: np.nan if x[0] > 1 else x @ x])
def test_minimize_finds_its_way_inside_where_the_function_gives_no_hint(f):
    assert es.minimize(f, [9, 9], sigma=1, constraints=lambda x: x[0] - 1, max_generations=60, quiet=True).x[0] <= 1


def test_scipys_constraints_keep_their_meaning():
    constraints = [{"type": "ineq", "fun": lambda x: x[0] - 1}, scipy.optimize.LinearConstraint([[0, 1]], 2, 9)]
    found = scipy.optimize.minimize(lambda x: x @ x, [5, 5], method=es.scipy_method, constraints=constraints)
    assert found.x == pytest.approx([1, 2], abs=1e-3)
    with pytest.raises(ValueError, match="equality"):
        scipy.optimize.minimize(sum, [5, 5], method=es.scipy_method, constraints={"type": "eq", "fun": sum})
