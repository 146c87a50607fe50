"""The compiled lander against Gymnasium's."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.box2d import lunar_lander
from helpers import repeat, summary

WINDY = {"enable_wind": True, "wind_power": 8.0, "turbulence_power": 1.0, "gravity": -8.0}


def flown_by_the_heuristic(env, seed):
    """A row a step: the observation and the reward."""
    observation, rows, ended = env.reset(seed=seed)[0], [], False
    while not ended:
        observation, reward, terminated, truncated, _ = env.step(lunar_lander.heuristic(env, observation))
        rows.append([*observation, reward])
        ended = terminated or truncated
    return np.array(rows)


@pytest.mark.parametrize("arguments", [{}, {"continuous": True}, WINDY, WINDY | {"continuous": True}], ids=str)
def test_gymnasiums_heuristic_flies_and_scores_alike(arguments):
    ours, theirs = (
        [flown_by_the_heuristic(env, seed) for seed in range(20)]
        for env in (
            gymnasium.make(name, **arguments) for name in ("es_controller/FastLunarLander-v0", "LunarLander-v3")
        )
    )
    pairs = list(zip(ours, theirs, strict=True))
    assert np.median([np.abs(a[:40] - b[:40])[:, :-1].max() for a, b in pairs]) < 0.005
    assert np.median([abs(a[:, -1].sum() - b[:, -1].sum()) for a, b in pairs]) < 2
    assert np.median([abs(len(a) - len(b)) for a, b in pairs]) < 8  # it comes to rest at the same time
    assert sum(flight[-1, -1] == 100 for flight in ours) > 10


def test_it_crashes_when_no_engine_fires():
    ends = []
    for name in ("es_controller/FastLunarLander-v0", "LunarLander-v3"):
        env = gymnasium.make(name)
        env.reset(seed=3)
        ends.append(next((step, result[1]) for step in range(200) if (result := env.step(0))[2]))
    assert ends[0] == ends[1] and ends[0][1] == -100


@pytest.mark.parametrize("task", ["lunar_lander", repeat("lunar_lander_continuous")])
def test_the_preset_learns_to_land(task, es_train):
    es_train(f"{task} --max-generations 160 --test-episodes 10 --workers 1 --out run")
    assert np.median(summary("run")["test"]["returns"]) > 230


def test_the_simulator_follows_the_tasks_arguments(es_train):
    line = "lunar_lander --env-arg enable_wind=true --env-arg gravity=-4 --max-generations 1 --test-episodes 5"
    assert "on the fast simulator" in es_train(f"{line} --workers 1 --out run")
    test = summary("run")["test"]
    assert np.median(np.abs(np.subtract(test["returns"], test["simulator_returns"]))) < 5
    assert "does not cover max_episode_steps" in es_train("lunar_lander --env-arg max_episode_steps=50 --dry-run")


def test_with_another_lander_in_gymnasium_it_trains_there(monkeypatch, es_train):
    monkeypatch.setattr(lunar_lander, "SIDE_ENGINE_POWER", 0.9)
    printed = " ".join(es_train("lunar_lander --dry-run").split())
    assert "differs from the fast simulator" in printed and "Training on Gymnasium" in printed
