"""The contract of every model: our networks, one on a world model, and each named model in policies/."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from random_models import random_controller, random_model

from es_controller.config.settings import PolicySettings
from es_controller.formats.policy_file import SavedPolicy, read_policy
from es_controller.policies.family import NetworkHints
from es_controller.policies.named import named_models
from es_controller.policies.normaliser import identity_table
from es_controller.policies.registry import family_asked_for
from es_controller.tasks.task import Task

SETTINGS = {
    "linear": {},
    "mlp": {"hidden": (5, 3)},
    "recurrent": {"hidden": (4,), "recurrent": True},
    **{name: {"model": name} for name in named_models()},
}


@pytest.fixture(params=[*SETTINGS, "latent"])
def case(request):
    """A saved policy with random parameters, its action space, and some observations."""
    env = gymnasium.make("es_controller/FastCarRacing-v0" if request.param == "latent" else "Pendulum-v1")
    if request.param == "latent":
        architecture = random_controller(random_model()[0]).architecture
    else:
        values = SETTINGS[request.param]
        policy = PolicySettings.of(values)
        architecture = family_asked_for(values).create(env, policy, policy, NetworkHints())
    params = np.random.default_rng(0).normal(0, 0.3, architecture.parameter_count).astype("f")
    env.observation_space.seed(0)
    observations = [env.observation_space.sample() for _ in range(6)]
    saved = SavedPolicy(Task(env.spec.id), architecture, params, identity_table(architecture.feature_count))
    return saved, env.action_space, observations


def actions(policy, observations):
    policy.reset()
    return np.array([policy.act(observation) for observation in observations])


def test_it_starts_from_as_many_finite_parameters_as_it_says(case):
    architecture = case[0].architecture
    first, again = (architecture.build().initial(np.random.default_rng(1)) for _ in range(2))
    assert first.shape == (architecture.build().size,) == (architecture.parameter_count,)
    assert np.isfinite(first).all()
    np.testing.assert_array_equal(first, again)


def test_its_actions_are_valid_and_follow_the_parameters_and_the_observation(case):
    saved, action_space, observations = case
    model, before = saved.architecture.build(), copy.deepcopy((saved.params, observations))
    played = []
    for params in (saved.params, -saved.params):
        model.reset()
        played.append([model.act(params, observation) for observation in observations])
    assert all(map(action_space.contains, played[0]))
    assert not np.array_equal(played[0], played[1])
    assert not np.array_equal(played[0][0], played[0][1])
    np.testing.assert_equal((saved.params, observations), before)


def test_a_reset_leaves_nothing_of_the_last_episode(case):
    saved, _, observations = case
    used = saved.ready()
    actions(used, observations[::-1])
    np.testing.assert_array_equal(actions(used, observations), actions(saved.ready(), observations))


def test_it_acts_alike_on_another_rank_and_from_its_file(case, tmp_path):
    saved, _, observations = case
    saved.write(tmp_path / "policy.h5")
    for twin in (pickle.loads(pickle.dumps(saved)), read_policy(tmp_path / "policy.h5")):
        np.testing.assert_array_equal(actions(twin.ready(), observations), actions(saved.ready(), observations))
