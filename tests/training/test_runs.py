"""Real runs: what they learn, when they stop, and what they leave."""

import json
import os
import shutil
import tomllib
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import ECHO, TWO, history, outcome, repeat, run, search_state, summary

from es_controller import load_policy
from es_controller.cli import evaluate
from es_controller.formats.policy_file import read_policy
from es_controller.search.optimizers.registry import optimizers
from es_controller.store.run_folder import CHECKPOINT
from es_controller.support import seeds

SMALL = "--population 6 --episodes 2 --eval-every 4 --eval-episodes 3 --test-episodes 0"
FORTY = f"{ECHO} --max-generations 40 --workers 1 --out run"
OLD_LINE = "car_racing --num_worker 16 --num_worker_trial 2 --num_episode 4 --max_length 1000 --eval_steps 25"


@pytest.mark.parametrize(
    "task",
    [
        "car_racing",
        repeat("bipedal_walker"),
        repeat("bipedal_walker --simulator gymnasium --env-arg max_episode_steps=60 --optimizer sep-cma"),
    ],
)
def test_one_seed_gives_the_same_bytes_on_any_ranks_and_across_a_resume(task, es_train):
    line = f"{task} {SMALL} --seed 3"
    es_train(f"{line} --max-generations 10 --workers 1 --out one")
    run(f"es-train {line} --max-generations 10 --out three", ranks=3)
    es_train(f"{line} --max-generations 5 --workers 1 --out halves")
    es_train(f"{line} --max-generations 10 {TWO} --out halves --resume")
    assert outcome("one") == outcome("three")
    # A stop validates its last generation out of turn, and best.h5 keeps that policy if none beats it.
    assert search_state("halves") == search_state("one") and outcome("halves")[1] == outcome("one")[1]
    kept = read_policy("halves").origin
    if kept["generation"] == 5:
        assert kept["eval_return"] > summary("one")["best_eval_return"]
    else:
        assert outcome("halves") == outcome("one")
    assert load_policy("one").params.any()
    assert [summary(name)["workers"] for name in ("one", "halves", "three")] == [1, 2, 3]
    assert all(rank["episodes"] for rank in summary("three")["ranks"])


def test_a_reused_environment_carries_nothing_over(es_train):
    es_train(
        "LunarLander-v3 --env-arg enable_wind=true --max-generations 2 --eval-episodes 1 "
        "--test-episodes 12 --workers 1 --out run"
    )
    alone = json.loads(es_train("run --episodes 1 --seed 11 --json", main=evaluate.main))
    assert alone["returns"] == summary("run")["test"]["returns"][-1:]


def test_another_seed_gives_another_policy(es_train, undisturbed):
    es_train(f"{ECHO} --max-generations 40 --workers 1 --seed 1 --out run")
    assert outcome("run")[0] != undisturbed[0]


def test_car_racing_learns_from_the_line_that_users_type_today(es_train):
    os.environ["DISPLAY"] = "nonsense"
    printed = es_train(f"{OLD_LINE} --max-generations 25 --eval-episodes 20 --test-episodes 0")
    result = summary("runs/car_racing-1")
    assert (result["population"], result["episodes"]) == (32, 25 * 32 * 4)
    assert result["best_eval_return"] > 400
    assert result["workers"] == 16 or f"{result['workers']}, not 16, as " in printed
    assert printed.index("Stops at") < printed.index("generation    25") < printed.index("Stopped")


def test_car_racing_trains_on_gymnasium_when_the_simulator_does_not_cover_an_argument(es_train):
    line = "car_racing --env-arg domain_randomize=true --env-arg max_episode_steps=5 --population 4 --eval-episodes 1"
    printed = es_train(f"{line} --max-generations 1 --test-episodes 1 --workers 1 --out run")
    assert "does not cover domain_randomize" in printed
    assert tomllib.loads(Path("run/config.toml").read_text())["simulator"] == "gymnasium"
    assert summary("run")["env_steps"] == 4 * 5


@pytest.mark.parametrize("workers", ["--workers 1", repeat(TWO)])
@pytest.mark.parametrize("optimizer", optimizers())
def test_every_optimizer_solves_cartpole(optimizer, workers, es_train):
    es_train(f"CartPole-v1 -o {optimizer} {workers} --eval-episodes 20 --test-episodes 20 --out run")
    assert summary("run")["test"]["mean"] >= 475


@pytest.mark.parametrize(
    ("rule", "reason", "holds"),
    [
        ("--max-generations 4", "max_generations", lambda result: result["generations"] == 4),
        ("--max-episodes 79", "max_episodes", lambda result: result["episodes"] == 64),
        ("--max-env-steps 500", "max_env_steps", lambda result: 500 <= result["env_steps"] < 500 + 160),
        ("--max-time 1s", "max_time", lambda result: result["seconds"] >= 1),
        ("--target-return -0.3", "target_return", lambda result: result["best_eval_return"] >= -0.3),
        ("--patience 2 --env-arg reward=1", "patience", lambda result: result["generations"] == 9),
    ],
)
def test_each_stop_rule_ends_a_run(rule, reason, holds, es_train):
    assert f"Stopped    {reason}" in es_train(f"{ECHO} {rule} --workers 1 --out run")
    assert summary("run")["stop_reason"] == reason
    assert holds(summary("run"))


def test_a_collapsed_step_size_ends_a_run(es_train):
    es_train("toy_envs:Bowl-v0 --adapt 0 --population 8 --episodes 1 --workers 1 --max-generations 2000 --out run")
    assert summary("run")["stop_reason"] == "converged"
    assert summary("run")["test"]["mean"] > -1e-4


def test_a_target_must_hold_on_fresh_episodes(es_train):
    es_train("toy_envs:Lucky-v0 --target-return 1 --max-generations 4 --eval-every 1 --workers 1 --out run")
    assert (summary("run")["stop_reason"], summary("run")["best_eval_return"]) == ("max_generations", 1)


def test_training_and_validation_never_draw_a_test_seed():
    drawn = [seeds.training_seeds(seed, 3, 1000) for seed in range(20)]
    blocks = [seeds.validation_seeds(seed, 10**6) for seed in range(200)] + [seeds.confirmation_seeds(0, 1, 10**6)]
    assert np.min(drawn) > max(block[-1] for block in blocks)
    assert min(block[0] for block in blocks) >= 10_000_000


def test_the_run_folder_describes_and_repeats_the_run(finished_run, undisturbed, es_train):
    names = {"config.toml", "history.csv", "checkpoint.h5", "best.h5", "summary.json", "train.log"}
    assert names <= set(os.listdir(finished_run))
    keys = "stop_reason generations population episodes env_steps seconds workers restarts best_eval_return test"
    assert {*keys.split(), "ranks", "versions"} <= summary(finished_run).keys()
    assert "Stopped    max_generations" in (finished_run / "train.log").read_text()
    rows = history(finished_run)
    assert float(rows[-1]["return_mean"]) > float(rows[0]["return_mean"]) / 5
    es_train(f"--config {finished_run}/config.toml")
    assert outcome("runs/toy_envs_Echo-v0-1") == undisturbed


def test_resume_without_out_continues_the_latest_run_and_a_plain_start_takes_the_next_number(es_train):
    line = f"{ECHO} --workers 1"
    es_train(f"{line} --max-generations 1 --resume")
    assert es_train(f"{line} --max-generations 1 --quiet") == ""
    es_train(f"{line} --max-generations 2 --resume")
    assert [len(history(f"runs/toy_envs_Echo-v0-{number}")) for number in (1, 2, 3)] == [1, 2, 0]


def test_the_test_score_is_what_es_eval_and_a_plain_loop_give(es_train):
    es_train(
        "LunarLander-v3 --population 4 --max-generations 1 --max-steps 20 --eval-episodes 1 --test-episodes 5 --out run"
    )
    score = json.loads(es_train("run --episodes 3 --seed 2 --json", main=evaluate.main))
    assert (score["env_id"], score["episodes"], score["returns"]) == (
        "LunarLander-v3",
        3,
        summary("run")["test"]["returns"][2:],
    )
    policy, env = load_policy("run/best.h5"), gymnasium.make("LunarLander-v3")
    observation, earned, ended = env.reset(seed=2)[0], 0.0, False
    while not ended:
        observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
        earned, ended = earned + reward, terminated or truncated
    assert earned == score["returns"][0]
    assert (score["mean"], score["std"]) == (np.mean(score["returns"]), np.std(score["returns"]))


def test_init_starts_from_a_policy_and_init_opt_carries_on_a_search(finished_run, es_train):
    es_train(f"{ECHO} --init {finished_run} --sigma 0.001 --max-generations 1 --workers 1 --out tuned")
    np.testing.assert_allclose(load_policy("tuned").params, load_policy(finished_run).params, atol=0.01)
    shutil.copytree(finished_run, "old")
    es_train(f"{ECHO} --init_opt old --workers 1 --out new")
    assert outcome("old") == outcome(finished_run)
    es_train("--out old --resume --max-generations 80 --workers 1")
    assert outcome("new") == outcome("old")


def test_cap_time_and_an_environment_without_a_time_limit(es_train):
    printed = es_train("toy_envs:Endless-v0 --max-steps 7 --max-generations 2 --workers 1 --env-arg reward=1 --out run")
    assert "no time limit" in printed
    assert summary("run")["test"]["mean"] == 7
    line = "CartPole-v1 --max-generations 2 --workers 1 --test-episodes 0 --eval-episodes 1 --sigma 2"
    es_train(f"{line} --out free"), es_train(f"{line} --cap_time 1 --out capped")
    longest_allowed = 2 * float(history("capped")[0]["return_mean"]) + 1
    assert float(history("capped")[1]["return_max"]) <= longest_allowed < float(history("free")[1]["return_max"])


def test_retrain_goes_back_to_the_best_policy(es_train):
    Path("wild.toml").write_text("learning_rate = 2")
    line = f"{ECHO} -o openes --config wild.toml --max-generations 30 --eval-every 1 --workers 1"
    es_train(f"{line} --retrain 1 --out back"), es_train(f"{line} --out onward")
    back, onward = outcome("back")[1], outcome("onward")[1]
    scores = [float(row["eval_return"]) for row in onward]
    first_setback = next(place for place in range(1, 30) if scores[place] < max(scores[:place]))
    assert back[: first_setback + 1] == onward[: first_setback + 1]
    assert back[first_setback + 1]["return_mean"] != onward[first_setback + 1]["return_mean"]
    for name, at_the_best in (("back", True), ("onward", False)):
        arrays = CHECKPOINT.read(Path(name, "checkpoint.h5"))[1]
        assert np.allclose(arrays["optimizer.mean"], arrays["best_params"], rtol=1e-6) == at_the_best


def test_a_recurrent_policy_learns_what_needs_memory(es_train):
    es_train(
        "toy_envs:Recall-v0 --recurrent --hidden 4 --sigma 0.5 --episodes 8 --target-return 1 --workers 1 --out run"
    )
    assert summary("run")["test"]["mean"] == 1


@pytest.mark.parametrize("place", ["reward", "observation"])
def test_values_that_are_not_finite_are_counted_and_reach_no_state(place, es_train):
    printed = es_train(f"{FORTY} --env-arg nan_share=0.1 --env-arg nan_in={place}")
    assert "met NaN or infinity" in printed
    assert summary("run")["invalid_episodes"] == sum(int(row["invalid_episodes"]) for row in history("run")) > 20
    assert all(np.isfinite(array).all() for array in CHECKPOINT.read(Path("run/checkpoint.h5"))[1].values())
    assert float(history("run")[-1]["return_max"]) > float(history("run")[0]["return_max"])


def test_a_generation_with_no_valid_result_is_an_error(es_train):
    assert "No candidate of generation 1 has a valid result" in es_train(f"{FORTY} --env-arg nan_share=1", 1)
