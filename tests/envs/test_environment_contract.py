"""The contract of every environment: Gymnasium, each preset's simulator with and without its aids, and a dream."""

import dataclasses
import functools

import numpy as np
import pytest
from samples import random_controller, random_model

from es_controller.tasks.aids import NO_AIDS
from es_controller.core.environment import STEP_RESULT, Environment, EpisodeStart
from es_controller.tasks.backends.plain import on_gymnasium
from es_controller.zoo.registry import preset_for
from es_controller.tasks.backends.choice import with_simulators
from es_controller.tasks.task import Task
from es_controller.policies.architecture import Spaces
from es_controller.policies.network import NetworkArchitecture
from es_controller.world_models.family import dream_for

STEPS = 30


def from_simulator(preset, aids):
    architecture = NetworkArchitecture(*Spaces.of(Task(preset.env_id).make()))
    return architecture.lanes_on(dataclasses.replace(preset.simulator, aids=aids)), architecture


def through_a_world_model(dreamed):
    architecture = random_controller(random_model()[0]).architecture
    simulator = preset_for("car_racing").simulator
    return dream_for(architecture, 1.0, STEPS) if dreamed else architecture.lanes_on(simulator), architecture


def from_gymnasium(env_id):
    return on_gymnasium(Task(env_id)).build(), NetworkArchitecture(*Spaces.of(Task(env_id).make()))


BUILDERS = {
    "reused": functools.partial(from_gymnasium, "Pendulum-v1"),
    "rebuilt": functools.partial(from_gymnasium, "BipedalWalker-v3"),
    "encoded": functools.partial(through_a_world_model, False),
    "dream": functools.partial(through_a_world_model, True),
}
for each in with_simulators():
    BUILDERS[each.name] = functools.partial(from_simulator, each, NO_AIDS)
    BUILDERS[f"{each.name}-training"] = functools.partial(from_simulator, each, each.simulator.aids)
every_environment = pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)


def play(environment, architecture, seeds, action_seed=0):
    """For each seed: a row a step, of the observation, the reward and the end. An episode's end is not acted on."""
    actions = np.random.default_rng(action_seed).uniform(0, 1, (STEPS, architecture.sizes[-1])).astype("f")
    rows = []
    if isinstance(environment, Environment):
        environment.start(*seeds)
        rows = [[[*environment.observe(), *environment.advance(action)]] for action in actions]
        assert environment.finish() is not None
        return np.swapaxes(rows, 0, 1)
    features, results = np.zeros((len(seeds), architecture.feature_count), "f"), np.zeros(len(seeds), STEP_RESULT)
    environment.start([EpisodeStart(seed, STEPS) for seed in seeds])
    for action in actions:
        environment.observe(features)
        environment.advance(np.tile(action, (len(seeds), 1)), results)
        rows.append(np.c_[features, results["reward"], results["ended"]])
    assert environment.finish(0) is not None
    return np.swapaxes(rows, 0, 1)


@every_environment
def test_an_episode_depends_on_its_seed_and_actions_and_on_nothing_before_it(build):
    environment, architecture = build()
    first = play(environment, architecture, [5])
    assert np.isfinite(first).all()
    assert not np.array_equal(play(environment, architecture, [6]), first)
    assert not np.array_equal(play(environment, architecture, [5], action_seed=1), first)
    np.testing.assert_array_equal(play(environment, architecture, [5]), first)
    np.testing.assert_array_equal(play(*build(), [5]), first)


@every_environment
def test_an_episode_does_not_depend_on_the_other_lanes(build):
    environment, architecture = build()
    seeds = list(range(3, 3 + getattr(environment, "lanes", 1)))
    together = play(environment, architecture, seeds)
    assert len(together) == len(seeds)
    np.testing.assert_array_equal(play(*build(), seeds[-1:])[0], together[-1])


@pytest.mark.parametrize("preset", with_simulators(), ids=lambda preset: preset.name)
def test_a_simulator_agrees_with_gymnasium_and_ignores_no_unknown_argument(preset):
    assert preset.simulator.disagreement() is None
    if preset.simulator.uncovered_arguments({"unheard_of": 1}) != ["unheard_of"]:
        with pytest.raises(Exception, match="unheard_of"):  # then it must hand the argument to Gymnasium
            preset.simulator.for_task(Task(preset.env_id, {"unheard_of": 1})).features()
