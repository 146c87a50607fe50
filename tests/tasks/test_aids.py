"""The general training aids as settings, and the simulator without any."""

import tomllib
from pathlib import Path

import pytest
from helpers import ECHO, history, outcome, summary

AIDS = "--reward-shift 0.5 --max-steps 7 --stall-steps 3 --train-action-noise 0.2 --replay 0.5"


def test_they_are_named_stored_and_kept_on_a_resume_and_enter_no_score(es_train):
    line = f"{ECHO} {AIDS} --test-episodes 3"
    plan = " ".join(es_train(f"{line} --max-generations 14 --out whole").split())
    assert (
        "training episodes cut at 7 steps, a cut-off after 3 steps without progress, a reward shift of +0.5 a step, "
        "action noise of 0.2, 50% of the seeds replayed from failures"
    ) in plan
    es_train(f"{line} --max-generations 12 --out parts")
    assert tomllib.loads(Path("parts/config.toml").read_text())["train_action_noise"] == 0.2
    es_train("--out parts --resume --max-generations 14")
    assert outcome("parts")[1] == outcome("whole")[1]
    assert "another --reward-shift" in es_train("--out parts --resume --reward-shift 1", 2)
    assert float(history("whole")[0]["episode_length"]) == 4 and summary("whole")["test"]["episode_length"] == 10
    assert all(float(row["return_max"]) < 0 for row in history("whole"))  # with the shift, it would be above


@pytest.mark.parametrize("failure", ["", "--replay-below 0"])
def test_replay_changes_the_seeds_of_any_task_once_it_has_looked_for_failures(failure, es_train):
    es_train(f"{ECHO} --max-generations 13 --out plain")
    es_train(f"{ECHO} --max-generations 13 --replay 1 {failure} --out replayed")
    plain, replayed = outcome("plain")[1], outcome("replayed")[1]
    assert plain[:10] == replayed[:10] and plain[10]["return_mean"] != replayed[10]["return_mean"]


def test_action_noise_is_refused_for_a_choice(es_train):
    assert "needs a Box of floats" in es_train("cartpole --train-action-noise 0.1", 2)


def test_without_its_preset_a_task_has_its_simulator_only_when_asked_and_then_no_aids(es_train):
    assert "fast simulator" not in es_train("lunar_lander --no-preset --dry-run")
    plan = " ".join(es_train("lunar_lander --no-preset --adapt 0 --simulator fast --dry-run").split())
    assert "linear 8-4" in plan and "Aids training on the fast simulator Validation" in plan
    line = "pendulum --no-preset --population 6 --max-generations 3 --eval-episodes 2 --test-episodes 0"
    es_train(f"{line} --simulator fast --out fast"), es_train(f"{line} --out plain")
    fast, plain = ([float(row["return_mean"]) for row in history(name)] for name in ("fast", "plain"))
    assert fast == pytest.approx(plain, rel=1e-3)
    assert "on the fast simulator" in es_train("--out fast --resume --max-generations 4")
