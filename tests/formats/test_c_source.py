"""The C export, compiled with every warning as an error."""

import dataclasses
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from c_library import Compiled
from helpers import TESTS
from hypothesis import given, settings
from samples import IMAGES, LEAVES, by_name, nested, random_policy

from es_controller import load_policy
from es_controller.cli.convert import main
from es_controller.formats.c_source import export_c
from es_controller.tasks.task import Task

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@pytest.mark.parametrize(
    ("source", "env_id"),
    [
        ("car_racing", "es_controller/FastCarRacing-v0"),
        (TESTS / "released/walker-policy-1.h5", "BipedalWalker-v3"),
        (TESTS / "released/run-1-cma", "Pendulum-v1"),  # recurrent
    ],
    ids=["pixels", "mlp", "recurrent"],
)
def test_it_matches_over_whole_episodes(source, env_id, es_train):
    es_train(f"{source} --out policy.c", main=main)
    compiled, policy, env = Compiled(Path("policy.c").read_bytes()), load_policy(source), gymnasium.make(env_id)
    for seed in range(2):
        observation, ended = env.reset(seed=seed)[0], False
        policy.reset(), compiled.library.policy_reset()
        while not ended:
            action = policy.act(observation)
            np.testing.assert_allclose(compiled.act(observation, len(action)), action, atol=1e-5, rtol=0)
            observation, _, terminated, truncated, _ = env.step(action)
            ended = terminated or truncated


@settings(max_examples=20)
@given(nested(LEAVES + IMAGES), nested(LEAVES))
def test_it_covers_every_space_and_any_name(observations, actions):
    def flat(description, value):
        return np.concatenate([part.ravel() for part in by_name("", description, value).values()])

    saved = random_policy(observations, actions, (5,), scale=0.01)
    compiled = Compiled(export_c(dataclasses.replace(saved, task=Task("*/ #error ??/ \u00e9/*"))))
    observations.seed(0)
    observation = observations.sample()
    expected = flat(saved.architecture.actions, saved.ready().act(observation))
    found = compiled.act(flat(saved.architecture.observations, observation), len(expected))
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nan_gives_an_error_code_and_a_neutral_action_and_leaves_the_memory_alone(value):
    saved = random_policy(LEAVES[0], gymnasium.spaces.Box(-2, 2, (1,)), (3,), recurrent=True)
    compiled, policy = Compiled(export_c(saved)), saved.ready()
    for observation in ([1, 0, 0], [0, 1, 0]):
        assert compiled.act(observation, 1) == pytest.approx(policy.act(observation), abs=1e-5) and not compiled.code
        assert compiled.act([0, value, 0], 1) == 0 and compiled.code
