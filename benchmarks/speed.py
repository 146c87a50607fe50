"""The cost of a step."""

import os
import tempfile
import time
from unittest import mock

import gymnasium
import numpy as np

from benchmarks.common import ask_peer, throwaway_run, verdict
from benchmarks.peers import INSIDE, added_by
from es_controller.formats.plain_json import export_json
from es_controller.policies.actions import describe_actions
from es_controller.policies.architecture import Architecture
from es_controller.policies.observations import describe_observations
from es_controller.policy_file import read_policy
from es_controller.pool.board import Board
from es_controller.pool.messages import Alone
from es_controller.pool.pool import Pool
from es_controller.presets import CAR_RACING, FAST_CAR_RACING, PRESETS
from es_controller.tasks.base import STEPS, Batch
from es_controller.tasks.environments import Environment
from es_controller.tasks.spec import TaskSpec


def started_pool(spec):
    pool = Pool(Alone(), Board(None), lambda: 0)
    pool.start(spec, None, print)
    return pool


def training_step(saved):
    """Generations of the preset's size around the shipped policy, through the pool: tracks and all."""
    preset, rng = PRESETS["car_racing"].settings, np.random.default_rng(0)
    pool = started_pool(TaskSpec(saved.environment, saved.architecture, fast=True))
    vectors = dict(enumerate(rng.normal(saved.params, 0.02, (preset["population"], len(saved.params))).astype("f")))
    steps, began = 0, time.process_time()
    for seeds in rng.integers(10**8, 10**9, (15, preset["episodes"])).tolist():
        steps += pool.run(Batch(len(vectors), seeds, saved.normaliser, vectors, training=True)).table[:, STEPS].sum()
    pool.close()
    return (time.process_time() - began) / steps * 1e6


def lap(policy, env, seed):
    """The actions of one episode."""
    actions, observation, ended = [], env.reset(seed=seed)[0], False
    while not ended:
        actions.append(policy.act(observation))
        observation, _, terminated, truncated, _ = env.step(actions[-1])
        ended = terminated or truncated
    return actions


def frame_step(policy):
    """Real laps through `gymnasium.make`, resets included."""
    env = gymnasium.make(FAST_CAR_RACING)
    laps = [lap(policy, env, seed) for seed in range(20)]
    began = time.process_time()
    for seed, actions in enumerate(laps):
        env.reset(seed=seed)
        for action in actions:
            env.step(action)
    return (time.process_time() - began) / sum(map(len, laps)) * 1e6


def pixel_error(policy):
    ours, errors = gymnasium.make(FAST_CAR_RACING), []
    for seed in range(3):
        actions, theirs = lap(policy, ours, seed)[:150], gymnasium.make(CAR_RACING)
        ours.reset(seed=seed), theirs.reset(seed=seed)
        errors += [np.abs(ours.step(action)[0].astype(int) - theirs.step(action)[0]).mean() for action in actions]
    return np.mean(errors)


def car_racing_steps(options):
    saved = read_policy("car_racing")
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(export_json(saved))
        peers = ask_peer(options, "car_racing", file.name)
    for name, micros in peers.items():
        print(f"{name}: {micros:,.0f} us a step")
    for name, micros, targets in (
        ("Training step", training_step(saved), (2500, 300)),
        ("Full frame", frame_step(saved.ready()), (150, 20)),
    ):
        ratios = (
            f"{theirs / micros:,.0f}x {peer} ({target}x: {verdict(theirs / micros >= target)})"
            for (peer, theirs), target in zip(peers.items(), targets, strict=True)
        )
        print(f"{name}: {micros:.2f} us, {', '.join(ratios)}")
    error = pixel_error(saved.ready())
    print(f"Mean absolute pixel error: {error:.2f} of 255 (1: {verdict(error <= 1)})")


def first_run(options):
    seconds = []
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        for _ in range(2):
            began = time.monotonic()
            throwaway_run("car_racing --max-generations 1 --eval-episodes 1")
            seconds.append(time.monotonic() - began)
    added = seconds[0] - seconds[1]
    print(f"One generation: {seconds[1]:.0f} s; compiling adds {added:.0f} s (30 s: {verdict(added <= 30)})")


def bare_loop(env):
    action = env.action_space.sample()
    env.reset(seed=0)
    for _ in range(3000):
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()


def overhead(options):
    """All time outside the environment's own step and reset, less what a bare loop spends there.

    It includes making a new environment for each episode.
    """
    for env_id, episodes in (("CartPole-v1", 2000), ("LunarLander-v3", 300), ("BipedalWalker-v3", 40)):
        timed_id = f"Timed{env_id}"
        timer = gymnasium.envs.registration.WrapperSpec("Timed", "benchmarks.peers:Timed", {})
        spec = gymnasium.spec(env_id)
        gymnasium.register(
            timed_id, spec.entry_point, max_episode_steps=spec.max_episode_steps, additional_wrappers=(timer,)
        )
        env = Environment(timed_id).maker()()
        architecture = Architecture(describe_observations(env.observation_space), describe_actions(env.action_space))
        vectors = np.random.default_rng(0).normal(0, 0.5, (episodes, architecture.parameter_count)).astype("f")
        normaliser = np.repeat([[0], [1]], architecture.sizes[0], axis=1).astype("f")
        pool = started_pool(TaskSpec(Environment(timed_id), architecture))
        batch = Batch(episodes, [10**8], normaliser, dict(enumerate(vectors)), training=True, observed=episodes // 8)
        ours = added_by(lambda: pool.run(batch))  # noqa: B023
        pool.close()
        bare = INSIDE.seconds / INSIDE.steps * 1e6
        ours -= added_by(lambda: bare_loop(env))  # noqa: B023
        peers = ", ".join(f"{name} adds {micros:.0f}" for name, micros in ask_peer(options, "overhead", env_id).items())
        print(f"{env_id}: bare {bare:.0f} us a step; we add {ours:.1f} (10: {verdict(ours <= 10)}), {peers}")
