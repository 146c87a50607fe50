"""The compiled walker against Gymnasium's."""

import contextlib

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.box2d import bipedal_walker
from helpers import summary

from es_controller import doctor, load_policy
from es_controller.policy_file import read_policy
from es_controller.tasks.base import FAILED, FITNESS, RETURN, STEPS, Batch
from es_controller.tasks.spec import UNWATCHED, TaskSpec
from es_controller.tasks.walker import agreement, terrain

BRIEF = "--max-generations 2 --population 4 --eval-episodes 1 --test-episodes 0 --workers 1"


@contextlib.contextmanager
def original(seed):
    with contextlib.closing(gymnasium.make("BipedalWalker-v3")) as env:
        yield env, env.reset(seed=seed)[0]


@pytest.mark.parametrize("seed", [0, 1, 10**9])
def test_a_seed_has_gymnasiums_hills(seed):
    with original(seed) as (env, _):
        np.testing.assert_allclose(terrain.heights_of(seed), env.unwrapped.terrain_y, atol=1e-9)


def test_a_trained_gait_steps_and_scores_as_on_gymnasium(es_train):
    es_train("bipedal_walker --max-generations 200 --eval-episodes 10 --test-episodes 6 --workers 1 --out run")
    test = summary("run")["test"]
    assert max(test["returns"]) > 20  # standing earns less; a young gait may still fall on most courses
    assert max(test["simulator_returns"]) == pytest.approx(max(test["returns"]), abs=30)

    policy, edges, gaps = load_policy("run"), terrain.edges_of(terrain.heights_of(0)), []
    with original(0) as (env, observation):
        for _ in range(500):
            *gap, (observation, _, fell, *_) = agreement.step_gaps(env, edges, policy.act(observation))
            if fell:
                break
            gaps.append(gap)
    assert np.all(np.median(gaps, axis=0) < [0.005, 0.001])
    assert np.all(np.mean(gaps, axis=0) < [0.05, 0.005])


def test_only_training_ends_an_episode_before_the_hull_hits_the_ground(es_train):
    es_train(f"bipedal_walker {BRIEF} --out run")
    saved = read_policy("run")
    task = TaskSpec(saved.environment, saved.architecture, fast=True).build()
    batch = Batch.of_one(np.zeros_like(saved.params), saved.normaliser, [0])
    (limp,) = task.run(batch, range(1), UNWATCHED).table
    assert limp[FAILED]
    assert limp[FITNESS] == limp[RETURN] == pytest.approx(-92, abs=10)
    batch.training = True
    (cut,) = task.run(batch, range(1), UNWATCHED).table
    assert cut[STEPS] < limp[STEPS]
    assert cut[FITNESS] == pytest.approx(cut[RETURN] + 100 - 30 + 0.1 * cut[STEPS])
    batch.vectors[0][:] = np.nan
    assert np.isnan(task.run(batch, range(1), UNWATCHED).table[0, RETURN])


def test_what_the_simulator_lacks_is_trained_on_gymnasium(es_train):
    assert "does not cover hardcore" in es_train(f"bipedal_walker {BRIEF} --env-arg hardcore=True --out seeing")
    assert not read_policy("seeing").architecture.ignored
    assert "does not cover all that the --init policy reads" in es_train("bipedal_walker --init seeing --dry-run")
    assert "Leave out --simulator" in es_train("bipedal_walker --init seeing --simulator fast --dry-run", 2)

    es_train(f"bipedal_walker {BRIEF} --env-arg hardcore=False --out blind")
    assert "on the fast simulator" in es_train("bipedal_walker --init blind --dry-run")
    policy, observation = load_policy("blind"), np.zeros(24, np.float32)
    action = policy.act(observation)
    observation[[8, 13, *range(14, 24)]] = 1
    assert action.any()
    assert np.array_equal(policy.act(observation), action)


@pytest.mark.parametrize(
    ("constant", "value", "part"), [("TERRAIN_GRASS", 12, "ground"), ("SPEED_HIP", 5, "observation")]
)
def test_a_gymnasium_with_another_walker_is_found(constant, value, part, monkeypatch, es_train):
    assert agreement.disagreement() is None
    monkeypatch.setattr(bipedal_walker, constant, value)
    assert f"its {part} is" in es_train("bipedal_walker --dry-run", 2)
    assert doctor._simulator_check().detail.startswith("BipedalWalker-v3: Gymnasium")
