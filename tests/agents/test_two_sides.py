"""Opponents, and plants for two players."""

import dataclasses
import os
import shutil

import games
import numpy as np
import pettingzoo
import pytest
from helpers import TESTS, repeat, summary
from pettingzoo.test import parallel_api_test
from PIL import Image

import es_controller as es
from benchmarks.common import plan_for, player
from es_controller.cli import evaluate
from es_controller.core.problem import Batch, Purpose
from es_controller.zoo.slime_volley import SlimeVolley, game

TIC_TAC_TOE, CYCLE = "pettingzoo:classic/tictactoe-v3", f"{TESTS.parent}/examples/rock_paper_scissors.py"
SHORT = "--max-generations 3 --workers 1"


def tic_tac_toe_by_hand(policy, side):
    (board := pettingzoo.make("aec", "classic/tictactoe-v3")).reset()
    policy.reset()
    for name in board.agent_iter():
        seen, reward, has_ended, *_ = board.last()
        if is_ours := name == board.possible_agents[side]:
            earned = reward
        move = None if has_ended else policy.act(seen) if is_ours else int(seen["action_mask"].argmax())
        assert has_ended or seen["action_mask"][move]
        board.step(move)
    return earned


def test_a_game_of_wins_and_losses_is_learned_by_self_play_and_tested_on_both_sides(es_train):
    said = es_train(f"{TIC_TAC_TOE} {SHORT} --population 8 --test-episodes 40 --out run")
    assert "self-play on both sides" in said and "lost against random" in said
    test = summary("run")["test"]
    assert list(test["matches"].values()) == [test["returns"].count(each) for each in (1, 0, -1)]
    assert len({*test["returns"][::2]}) > 1  # `random` follows the seed
    score = es.evaluate("run", opponent=games.FirstFree, episodes=2, workers=1, quiet=True)
    assert score.returns == [tic_tac_toe_by_hand(es.load_policy("run"), side) for side in (0, 1)]
    assert score.changed == ["the opponent FirstFree"]
    es_train("run --opponent games:FirstFree --video match.gif --workers 1", main=evaluate.main)
    assert 6 <= Image.open("match.gif").n_frames <= 10  # the empty board, and each move of both


def test_the_sides_of_many_agents_follow_their_names():
    flags = {"env_arg": {"names": ["cat_0", "mouse_0", "cat_1"]}, "opponent": "random", "workers": 1, "quiet": True}
    with es.Scorer("games:Relay", **flags) as score:
        assert set(score(np.zeros((1, score.size))).metrics["steps"].ravel()) == {4, 6}


def test_training_against_a_model_learns_its_weakness(es_train):
    line = f"{CYCLE}:RockPaperScissors --opponent '{CYCLE}:Repeater(move=1)' --max-generations 10 --test-episodes 10"
    assert "does not cover this opponent" in es_train(f"{line} --workers 1 --out run")
    assert summary("run")["test"]["matches"] == {"wins": 10, "draws": 0, "losses": 0}


def test_a_run_keeps_the_policy_that_it_plays_against_and_runs_its_code_only_if_it_is_trusted(es_train):
    es_train(f"games:Tug --model games:Steady --opponent random {SHORT} --test-episodes 0 --out first")
    es_train(f"games:Tug --opponent first {SHORT} --test-episodes 4 --out run")
    shutil.rmtree("first")
    assert es.evaluate("run", episodes=4, workers=1, quiet=True).returns == summary("run")["test"]["returns"]
    assert "on its compiled code" in es_train("--out run --resume --max-generations 4 --workers 1")
    os.environ["XDG_DATA_HOME"] = os.path.abspath("another account")
    assert "games:Steady" in es_train("run --env games:Tug", 2, main=evaluate.main)
    assert "games:Steady" in es_train("games:Tug --opponent run/opponent.h5", 2)


@pytest.mark.parametrize("plant", [games.Tug, SlimeVolley])
def test_the_python_form_is_a_parallel_environment(plant):
    assert isinstance(plant(), pettingzoo.ParallelEnv)
    parallel_api_test(plant(), num_cycles=50)


@pytest.mark.parametrize(
    ("task", "flags"),
    [
        (
            "games:Tug",
            {"action_delay": "0:2", "observation_noise": 0.1, "randomize": {"gust": "0:1"}, "stall_steps": 9},
        ),
        (f"{CYCLE}:RockPaperScissors", {}),
        ("games:Tug", {"opponent": "games:Steady"}),
        repeat("games:Tug", {"opponent": "random"}),
        repeat("slime_volley", {}),
    ],
)
def test_the_compiled_loop_plays_the_same_matches_as_the_python_form(task, flags):
    plans, rng = [plan_for(task, simulator=way, **flags) for way in ("fast", "gymnasium")], np.random.default_rng(0)

    def drawn(shape):
        sizes = plans[0].shapes[shape].parameter_count, (2, plans[0].architecture.feature_count)
        return shape, rng.standard_normal(sizes[0], np.float32), rng.random(sizes[1], np.float32)

    batch = Batch(Purpose.TRAINING, 3, np.array([drawn(2)[1] for _ in range(3)]), range(24), drawn(2)[2], shape=2)
    if "opponent" not in flags:
        champions = {number: drawn(number % 3) for number in range(5)}
        batch = dataclasses.replace(batch, champions=champions, lineup=[0, 1, 2, 3, 4, 0], game_length=30)
    fast, python = (player(plan.problem())(batch) for plan in plans)
    assert fast.keys() == python.keys() and len(np.unique(fast["return"])) > 3
    for name, values in fast.items():
        np.testing.assert_allclose(values, python[name], atol=1e-12, err_msg=name)


def test_slimes_see_mirrored_courts_and_a_ball_on_the_ground_is_a_point_for_the_other_side():
    (court := SlimeVolley()).reset(seed=0)
    forward = {"player_0": [1, 0, 1], "player_1": [1, 0, 1]}
    right, left = court.step(forward)[0].values()
    assert right[:4] == pytest.approx([(12 - 17.5 / 30) / 10, (1.5 + 13.5 / 30) / 10, -1.75, 1.35])
    assert (left == right * ([1] * 4 + [-1, 1, -1, 1] + [1] * 4)).all()
    court.state()[game.BALL : game.POINTS + 1] = -20, 2.1, 0, -9, 0, 4
    _, rewards, terminated, *_ = court.step(forward)
    assert list(rewards.values()) == [1, -1] and terminated["player_1"] and not court.agents
    assert court.render().shape == (250, 600, 3)
