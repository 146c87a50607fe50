"""PettingZoo's environments, with our policy in every seat."""

import csv
from pathlib import Path

import games
import numpy as np
import pytest
from helpers import summary
from mpe2 import simple_speaker_listener_v4

import es_controller as es
from es_controller.cli import convert, evaluate

SMALL = {"adapt": 0, "population": 8, "episodes": 2, "max_generations": 4, "sigma": 1, "workers": 1, "quiet": True}
SMALL |= {"eval_episodes": 2, "test_episodes": 4, "out": "run"}


def by_hand(game, act, seed):
    (seen, infos), earned = game.reset(seed=seed), dict.fromkeys(game.possible_agents, 0.0)
    while game.agents:
        seen, rewards, *_, infos = game.step({name: act(name, seen[name], infos[name]) for name in game.agents})
        earned = {name: so_far + rewards.get(name, 0) for name, so_far in earned.items()}
    return np.mean(list(earned.values()))


@pytest.mark.parametrize(("task", "steps"), [("games:Relay", 6), ("games:relay_in_turns", 12)])
def test_the_return_is_the_mean_of_agents_that_end_apart_keep_to_their_masks_and_have_their_own_memories(task, steps):
    test = es.train(task, recurrent=True, info="lap", **SMALL).summary["test"]
    policy, apart = es.load_policy("run"), {name: es.load_policy("run") for name in games.Relay().possible_agents}
    for seed, earned in enumerate(test["returns"]):
        for each in (policy, *apart.values()):
            each.reset()
        together = by_hand(
            games.Relay(), lambda name, x, info: policy.act(x, mask=info["action_mask"], agent=name), seed
        )
        alone = by_hand(games.Relay(), lambda name, x, info: apart[name].act(x, mask=info["action_mask"]), seed)
        assert earned == pytest.approx(together) and together == alone
    assert (test["episode_length"], test["info"]["lap"]) == (steps, 4)


def test_a_team_learns_and_its_normaliser_counts_every_agent_once():
    run = es.train("games:Relay", **SMALL | {"max_generations": 25, "population": 16, "test_episodes": 30})
    assert run.summary["test"]["mean"] > 1.5  # the untrained policy has -1.5
    assert run.policy.saved.normaliser.ravel() == pytest.approx([1.5, 1 / np.std(range(4))], rel=0.1)


def test_a_wrapper_goes_around_the_game_and_conditions_and_traces_hold_for_all_agents():
    es.train("games:Relay", **SMALL)
    plain, doubled = (es.evaluate("run", episodes=3, quiet=True, workers=1, wrapper=x) for x in (None, "games:Doubled"))
    drawn = es.evaluate("run", episodes=3, quiet=True, workers=1, randomize={"pay": "3,3.0"}, trace="trace.csv")
    assert np.array([doubled.returns, drawn.returns]) == pytest.approx(np.outer([2, 3], plain.returns))
    rows = [row for row in csv.DictReader(Path("trace.csv").read_text().splitlines()) if row["episode"] == "0"]
    assert [int(float(row["agent"])) for row in rows] == [0, 1, 2, 0, 1, 2, 1, 2, 1, 2, 2, 2]


def test_agents_that_differ_in_their_spaces_get_a_network_each(es_train):
    es_train("mpe2:mpe/simple_speaker_listener-v4 --max-generations 3 --test-episodes 2 --workers 1 --out run")
    game, whole = simple_speaker_listener_v4.parallel_env(), es.load_policy("run")
    parts = {name: es.load_policy("run", agent=name) for name in game.possible_agents}
    assert [len(each.params) for each in parts.values()] == [3 * 4, 5 * 12]
    for act in (lambda name, x, _: parts[name].act(x), lambda name, x, _: whole.act(x, agent=name)):
        assert by_hand(game, act, 1) == pytest.approx(summary("run")["test"]["returns"][1])
    assert "linear 11-5" in es_train("run --agent listener_0 --out listener.c", main=convert.main)
    assert "speaker_0 or listener_0" in es_train("run --out both.c", 2, main=convert.main)
    assert "one trace cannot hold" in es_train("run --trace t.csv --workers 1", 2, main=evaluate.main)
    with pytest.raises(ValueError, match="no agent 'talker'"):
        es.load_policy("run", agent="talker")
    es_train("--out run --resume --max-generations 4 --workers 1")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("games:Relay --self-play", "need two sides"),
        ("cartpole --opponent random", "need two sides"),
        ("games:Relay --action-delay 1", "its mask may no longer allow"),
        ("games:Relay --champions 4", "so it needs that"),
        ("games:Tug --cvar 0.1", "takes no --cvar"),
        ("games:Tug --opponent nobody", "There is no opponent"),
        ("games:Crowd", "players may be 1, or 2"),
        ("mpe2:mpe/simple_speaker_listener-v4 --model games:FirstFree", "only our own networks"),
    ],
)
def test_what_makes_no_sense_is_refused(line, message, es_train):
    assert message in es_train(f"{line} --out run", 2) and not Path("run").exists()
