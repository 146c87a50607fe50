"""The engine against Box2D, and what its four tasks have in common."""

import contextlib
import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from samples import run_whole, simulated

from es_controller import evaluate, load_policy
from es_controller.core.metrics import RETURN, STEPS
from es_controller.core.problem import Batch, Job, Purpose, Watcher
from es_controller.formats.policy_file import read_policy
from es_controller.policies.architecture import Spaces
from es_controller.policies.network import NetworkArchitecture
from es_controller.policies.normaliser import identity_table
from es_controller.tasks.task import Task
from es_controller.zoo.registry import preset_for
from es_controller.zoo.rigid_bodies.agreement import ground_gap, step_gaps

FAST = {
    "lunar_lander": "FastLunarLander",
    "lunar_lander_continuous": "FastLunarLanderContinuous",
    "bipedal_walker": "FastBipedalWalker",
    "bipedal_walker_hardcore": "FastBipedalWalkerHardcore",
}
every_task = pytest.mark.parametrize("task", FAST)


def fast(task, **arguments):
    return gymnasium.make(f"es_controller/{FAST[task]}-v0", **arguments)


def original(task):
    return contextlib.closing(gymnasium.make(preset_for(task).env_id))


def unaided(task):
    return preset_for(task).simulator.build(Task(preset_for(task).env_id), None)


def episode(env, policy, seed):
    observation, earned = env.reset(seed=seed)[0], 0.0
    policy.reset()
    for steps in itertools.count(1):
        observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
        earned += reward
        if terminated or truncated:
            return earned, steps


@every_task
def test_the_parts_weigh_what_box2d_finds(task):
    with original(task) as env:
        env.reset(seed=0)
        theirs = [
            (body.mass, body.inertia - body.mass * body.localCenter.lengthSquared, *-body.localCenter)
            for body in env.unwrapped.world.bodies
            if body.mass
        ]
    ours = fast(task).unwrapped
    ours.reset(seed=0)
    parts = ours._simulator.world.engine["parts"][0]
    np.testing.assert_allclose(parts[["mass", "inertia", "origin_x", "origin_y"]].tolist(), theirs, 1e-4, 1e-6)


@every_task
def test_a_seed_has_gymnasiums_ground_and_start(task):
    simulator, ours = unaided(task), fast(task)
    for seed in (*range(12), 10**9):
        with original(task) as env:
            np.testing.assert_allclose(ours.reset(seed=seed)[0], env.reset(seed=seed)[0], atol=0.005)
            assert ground_gap(env, simulator, seed) < 1e-4 < 0.01 < ground_gap(env, simulator, seed + 1)


@every_task
def test_the_shipped_policy_steps_as_on_gymnasium(task):
    model = load_policy(task)

    def outputs(observation):
        action = model.act(observation)
        return action if np.ndim(action) else np.eye(4)[action]

    gaps = []
    for seed in range(2):
        model.reset()
        with original(task) as env:
            gaps += list(step_gaps(env, unaided(task), seed, outputs))[:-1]  # the end may come a step apart
    assert len(gaps) > 200
    assert np.all(np.median(gaps, axis=0) < [0.005, 0.005])
    assert np.all(np.mean(gaps, axis=0) < [0.05, 0.15 if "lander" in task else 0.005])


@pytest.mark.parametrize("task", list(FAST)[:3])  # on Hardcore, chance falls decide the score
def test_the_shipped_policy_scores_as_on_gymnasium(task):
    saved = read_policy(task)
    batch = Batch.of_one(Purpose.VALIDATION, saved.params, saved.normaliser, range(10))
    ours = run_whole(simulated(task, saved.architecture), batch).metrics[RETURN]
    theirs = evaluate(task, episodes=10, workers=1, quiet=True).returns
    faced = [episode(fast(task), saved.ready(), seed)[0] for seed in range(10)]
    assert np.median(theirs) > 270
    assert np.median(np.abs(ours - theirs)) < 1.5 and np.median(np.abs(ours - faced)) < 1.5


@every_task
@pytest.mark.parametrize("recurrent", [False, True])
def test_an_episode_is_the_same_alone_as_among_others_that_end_before_it(task, recurrent):
    architecture = NetworkArchitecture(*Spaces.of(fast(task)), (7, 5), recurrent)
    vectors = np.random.default_rng(0).normal(0, 0.5, (25, architecture.parameter_count)).astype("f")
    vectors[3] = np.nan
    normaliser = identity_table(architecture.feature_count)
    batch = Batch(Purpose.TRAINING, 25, dict(enumerate(vectors)), [1, 2, 3], normaliser, max_steps=150, observed=25)
    problem = simulated(task, architecture)
    together = run_whole(problem, batch)
    assert len(set(together.metrics[STEPS])) > 10 and np.isnan(together.metrics[RETURN]).sum() == 3
    for number in range(batch.episodes):
        alone = problem.run(Job(batch, range(number, number + 1)), Watcher())
        np.testing.assert_array_equal(alone.table[0], together.table[number])
        np.testing.assert_array_equal(alone.extras.get(number), together.extras.get(number))


@pytest.mark.parametrize(("hidden", "recurrent"), [((), False), ((18, 5), False), ((6,), True)])
def test_sixteen_networks_at_once_act_as_each_does_alone(hidden, recurrent):
    task, rng = "lunar_lander_continuous", np.random.default_rng(1)
    architecture = NetworkArchitecture(*Spaces.of(fast(task)), hidden, recurrent)
    vectors = rng.normal(0, 0.4, (20, architecture.parameter_count)).astype("f")
    normaliser = rng.uniform(0.2, 1, (2, 8)).astype("f")
    batch = Batch(Purpose.VALIDATION, 20, dict(enumerate(vectors)), [4], normaliser, max_steps=30)
    alone = []
    for params in vectors:
        network, env = architecture.build(), fast(task, max_episode_steps=30)
        network.use_normaliser(normaliser)
        network.act = lambda observation, act=network.act, params=params: act(params, observation)
        alone.append(episode(env, network, 4)[0])
    assert np.std(alone) > 5
    np.testing.assert_allclose(run_whole(simulated(task, architecture), batch).metrics[RETURN], alone, atol=0.01)


@every_task
def test_it_is_a_gymnasium_environment_like_the_original(task):
    env = fast(task, render_mode="rgb_array")
    check_env(env.unwrapped)
    with original(task) as theirs:
        assert (env.observation_space, env.action_space) == (theirs.observation_space, theirs.action_space)
        assert env.spec.max_episode_steps == theirs.spec.max_episode_steps
    env.reset(seed=0)
    first = env.render()
    for _ in range(20):
        env.step(env.action_space.sample())
    assert first.shape == (400, 600, 3) and 0 < (first != env.render()).mean() < 0.1
    for action in (7, [np.nan] * 4, [0.0] * 3):
        with pytest.raises(gymnasium.error.InvalidAction):
            env.step(action)
