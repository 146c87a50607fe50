"""The default search: a race of starts that adapt."""

import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from helpers import TESTS, TWO, history, outcome, search_state, summary
from race_envs import Ledge

import es_controller as es
from es_controller.cli import report
from es_controller.config.settings import ADAPTED
from es_controller.errors import UsageError
from es_controller.search import race
from es_controller.search.race import Standing
from es_controller.training import stopping

LEDGE = "race_envs:Ledge --reuse-env yes --test-episodes 0"


def config(folder):
    return tomllib.loads(Path(folder, "config.toml").read_text())


def episodes_of_each_generation(folder):
    return np.diff([0, *(int(row["episodes"]) for row in history(folder))])


def test_with_no_flag_it_swings_a_pendulum_up_and_says_how(es_train):
    said = es_train("pendulum --no-preset --simulator fast --max-env-steps 2e6 --out run")
    result = summary("run")
    winner = result["starts"][result["winner"] - 1]
    assert result["test"]["mean"] > -250  # a linear policy gets about -850
    assert "MLP 3-16-1 or recurrent" in said and f"Winner     start {winner['number']} of" in said
    assert es.load_policy("run").params.size > 4
    assert not ADAPTED & config("run").keys()
    rows = [row["start"] for row in history("run")]
    assert [rows.count(str(each["number"])) for each in result["starts"]] == [
        each["generations"] for each in result["starts"]
    ]

    directly = next(line for line in said.splitlines() if line.startswith("Directly")).split("es-train ")[1]
    es_train(f"{directly} --out direct")
    assert summary("direct")["test"]["mean"] > -400 and "start" not in history("direct")[0]

    es_train("run", main=report.main)
    page = Path("run/report.html").read_text()
    assert "The race" in page and f"{winner['number']} (the winner)" in page


def test_it_gives_the_same_bytes_on_two_workers_and_across_resumes(es_train):
    es_train(f"{LEDGE} --max-generations 330 --out whole")
    assert len(summary("whole")["starts"]) > 3 and len(set(episodes_of_each_generation("whole"))) > 1
    for generations in (1, 17, 64, 65, 200):
        es_train(f"{LEDGE} --max-generations {generations} --out parts --resume")
    es_train(f"{LEDGE} --max-generations 330 --out parts --resume {TWO}")
    assert outcome("parts")[1] == outcome("whole")[1] and search_state("parts") == search_state("whole")
    assert summary("parts")["best_eval_return"] >= summary("whole")["best_eval_return"]


def test_validation_adds_at_most_a_fifth_and_a_budget_of_episodes_is_kept(es_train, monkeypatch):
    es_train(f"{LEDGE} --dry-run")
    monkeypatch.setattr(Ledge, "steps_taken", 0)
    es_train(f"{LEDGE} --max-episodes 5000 --out run")
    result = summary("run")
    assert 4900 < result["episodes"] <= 5000 and 1.1 < Ledge.steps_taken / result["env_steps"] <= 1.2
    assert any(each["settings"]["reward_shift"] > 0 for each in result["starts"])


def test_with_no_stop_rule_it_ends_early_and_plays_a_deterministic_task_once(es_train, monkeypatch):
    monkeypatch.setattr(stopping, "_LEAST_SHARE_OF_THE_BUDGET", 0.02)  # a fifth takes long
    plan = es_train(f"{LEDGE} --env-arg spread=0 --population 6 --sigma 0.3 --hidden 0 --out run")
    assert "5,000,000 training steps" in plan and summary("run")["stop_reason"] == "plateau"
    assert set(episodes_of_each_generation("run")) == {6}


def test_a_given_flag_is_fixed_and_an_open_one_cannot_be_given_later(es_train):
    flags = "--hidden 3 --optimizer openes --episodes 2 --population 8 --reward-shift 0.5 --eval-every 5"
    es_train(f"{LEDGE} {flags} --max-generations 120 --out run")
    starts = summary("run")["starts"]
    assert len({each["settings"]["sigma"] for each in starts}) == len(starts) > 1
    assert all(each["label"].startswith("MLP 1-3-1") and "shift" not in each["label"] for each in starts)
    assert set(episodes_of_each_generation("run")) == {16} and config("run")["hidden"] == [3]
    assert [int(row["generation"]) for row in history("run") if row["eval_return"]] == list(range(5, 121, 5))
    assert "the run leaves it open" in es_train("--out run --resume --sigma 0.1", expected=2)


def test_it_serves_a_model_and_its_config_repeats_it(es_train):
    shutil.copy(TESTS.parent / "examples/tank.py", ".")
    said = es_train("tank.py:Tank --model tank.py:Pid --env-arg leak=0.04 --max-generations 60 --out run")
    assert len(summary("run")["starts"]) > 1 and summary("run")["test"]["mean"] > -4
    assert {"tank.py:Pid", "leak=0.04"} <= {word.rpartition("/")[2] for word in shlex.split(said.splitlines()[-1])}
    es_train("--config run/config.toml --out again")
    assert search_state("again") == search_state("run")


def test_a_config_of_an_earlier_release_gives_a_plain_search(es_train):
    Path("old.toml").write_text('format_version = 1\ntask = "race_envs:Ledge"')
    said = es_train("--config old.toml --dry-run")
    assert "Race" not in said and "300 generations" in said


def standing(number, rounds, *highs, **more):
    return Standing(number, (), ({},), rounds=rounds, highs=highs, **more)


def test_a_rising_start_is_put_before_one_that_has_settled_higher():
    standing_still, walking = standing(1, 400, (20, 1000)), standing(2, 100, (50, 300), (100, 700))
    assert race.by_promise([standing_still, walking]) == [walking, standing_still]
    assert race.next_turn([standing_still, walking]) is walking


@pytest.mark.parametrize(("plateaus", "turn"), [(0, 1), (4, 2)])
def test_a_leader_yields_after_some_plateaus(plateaus, turn):
    assert race.next_turn([standing(1, 300, (20, 9), plateaus=plateaus), standing(2, 100, (20, 1))]).number == turn


def test_the_winners_flags_do_not_cut_the_test_of_an_endless_task(es_train):
    said = es_train("race_envs:Climb --hidden 0 --max-generations 45 --test-episodes 0 --out run")
    assert summary("run")["starts"][summary("run")["winner"] - 1]["settings"]["max_steps"] < 1000
    assert "Directly" in said and "--max-steps" not in said.splitlines()[-1]


def test_minimize_has_no_race():
    with pytest.raises(UsageError, match="but not adapt"):
        es.minimize(sum, [1.0], adapt=True)
