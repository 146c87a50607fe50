"""The cost of a step."""

import functools
import os
import tempfile
import time
from unittest import mock

import gymnasium
import numpy as np

from benchmarks.common import (
    ES_SWEEP,
    ES_TRAIN,
    ask_peer,
    micros_a_step,
    plan_for,
    player,
    verdict,
    wall_seconds,
)
from benchmarks.peers import INSIDE, added_by
from es_controller.core.metrics import STEPS
from es_controller.core.problem import Batch, Purpose
from es_controller.formats.plain_json import export_json
from es_controller.formats.policy_file import read_policy
from es_controller.policies.architecture import Spaces
from es_controller.policies.network import NetworkArchitecture
from es_controller.problems.episodes import EpisodeProblem, Venue
from es_controller.tasks.task import Task
from es_controller.zoo.car_racing.names import ENV_ID, FAST_ENV_ID
from es_controller.zoo.registry import presets


def car_player(policy):
    """On the simulator."""
    return player(plan_for("car_racing", init=policy, info="lap_finished").problem())


def training_step(saved):
    """Generations of the preset's size around the shipped policy, tracks and all."""
    preset, rng, play = presets()["car_racing"].settings, np.random.default_rng(0), car_player("car_racing")
    vectors = dict(enumerate(rng.normal(saved.params, 0.02, (preset["population"], len(saved.params))).astype("f")))
    steps, began = 0, time.process_time()
    for seeds in rng.integers(10**8, 10**9, (15, 6)).tolist():
        batch = Batch(Purpose.TRAINING, len(vectors), vectors, seeds, saved.normaliser)
        steps += play(batch)[STEPS].sum()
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
    env = gymnasium.make(FAST_ENV_ID)
    laps = [lap(policy, env, seed) for seed in range(20)]
    began = time.process_time()
    for seed, actions in enumerate(laps):
        env.reset(seed=seed)
        for action in actions:
            env.step(action)
    return (time.process_time() - began) / sum(map(len, laps)) * 1e6


def pixel_error(policy):
    ours, errors = gymnasium.make(FAST_ENV_ID), []
    for seed in range(3):
        actions, theirs = lap(policy, ours, seed)[:150], gymnasium.make(ENV_ID)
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
        ("Full frame", frame_step(saved.ready()), (300, 20)),
    ):
        ratios = (
            f"{theirs / micros:,.0f}x {peer} ({target}x: {verdict(theirs / micros >= target)})"
            for (peer, theirs), target in zip(peers.items(), targets, strict=True)
        )
        print(f"{name}: {micros:.2f} us, {', '.join(ratios)}")
    error = pixel_error(saved.ready())
    print(f"Mean absolute pixel error: {error:.2f} of 255 (1: {verdict(error <= 1)})")


def _around(task, saved):
    """A function that plays a generation of training around this policy, and returns its steps."""
    plan = plan_for(task, init=task)
    rng, played, episodes = np.random.default_rng(0), player(plan.problem()), plan.settings.episodes
    shape = plan.settings.optimizer.population, len(saved.params)
    vectors = dict(enumerate(rng.normal(saved.params, 0.02, shape).astype("f")))

    def play():
        seeds = rng.integers(10**8, 10**9, episodes.episodes).tolist()
        batch = Batch(Purpose.TRAINING, len(vectors), vectors, seeds, saved.normaliser, 10**6, plan.step_limit(10**6))
        return played(batch)[STEPS].sum()

    return play


def rigid_body_steps(options):
    for task in ("lunar_lander", "lunar_lander_continuous", "bipedal_walker", "bipedal_walker_hardcore"):
        saved = read_policy(task)
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(export_json(saved))
            peers = ask_peer(options, "steps", presets()[task].env_id, file.name)
        play = _around(task, saved)
        play()  # it compiles
        began, steps = time.process_time(), sum(play() for _ in range(15))
        ours = (time.process_time() - began) / steps * 1e6
        ratios = (
            f"{peer} {theirs:.0f}: {theirs / ours:.0f}x ({target}x: {verdict(theirs / ours >= target)})"
            for (peer, theirs), target in zip(peers.items(), (50 if "lander" in task else 60, 15), strict=True)
        )
        print(f"{task}: {ours:.2f} us a step; {'; '.join(ratios)}", flush=True)


def first_run(options):
    """With an empty cache, and then again."""

    def seconds(program):
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
            command = [program, "car_racing", "--max-generations=1", "--test-episodes=0"]
            return [wall_seconds([*command, f"--out={folder}/{turn}"]) for turn in range(2)]

    programs = [ES_TRAIN, *([options.release / "bin/es-train"] if options.release else [])]
    (first, later), *earlier = np.median([list(map(seconds, programs)) for _ in range(3)], axis=0)
    print(f"One generation: {first:.1f} s, and {later:.1f} s once it is compiled")
    for theirs, _ in earlier:
        print(f"The earlier release: {theirs:.1f} s; {first / theirs:.0%} (60%: {verdict(first <= 0.6 * theirs)})")


def start_up(options):
    with tempfile.TemporaryDirectory() as folder:
        command = [ES_TRAIN, "car_racing", "--max-generations=1", "--test-episodes=0"]
        seconds = [wall_seconds([*command, f"--out={folder}/{turn}"]) for turn in range(6)]  # the first compiles
    print(f"One generation: {np.median(seconds[1:]):.1f} s")


def sweep_of_short_runs(options):
    flags = ["cartpole", "--max-generations=5"]
    with tempfile.TemporaryDirectory() as folder:
        looped = sum(wall_seconds([ES_TRAIN, *flags, f"--seed={n}", f"--out={folder}/{n}"]) for n in range(1, 41))
        swept = wall_seconds([ES_SWEEP, *flags, "--seeds=1-40", f"--out={folder}/sweep"])
    print(f"40 runs: {swept:.1f} s as a sweep, {looped:.1f} s in a loop (a quarter: {verdict(swept <= looped / 4)})")


def _training(task, episodes, params=None, **flags):
    """A function that plays training episodes, with the policy, and returns their steps."""
    plan = plan_for(task, **flags)
    architecture, play = plan.architecture, player(plan.problem())
    params = np.zeros(architecture.parameter_count, "f") if params is None else np.array(params, "f")
    normaliser = np.repeat([[0], [1]], architecture.feature_count, axis=1).astype("f")
    batch = Batch(Purpose.TRAINING, episodes, dict.fromkeys(range(episodes), params), [10**8], normaliser, 10**6)
    return lambda: int(play(batch)[STEPS].sum())


def own_plant(options):
    balancing, file = [0.1, 0.3, 3, 1, 0], "tests/plants.py"
    plain, compiled, batched = micros_a_step(
        _training(f"{file}:PlainCart", 8, balancing),
        _training(f"{file}:Cart", 500, balancing),
        _training(f"{file}:Carts", 128, balancing),
    )
    for name, micros, target in (("Cart", compiled, 100), ("Carts", batched, 10)):
        met = verdict(plain / micros >= target)
        print(f"{name}: {micros:.2f} us a step against {plain:.1f}: {plain / micros:.0f}x ({target}x: {met})")
    for name in ("cartpole", "pendulum", "acrobot", "mountain_car"):
        fast, slow = micros_a_step(_training(name, 500), _training(name, 10, simulator="gymnasium"))
        pool = ask_peer(options, "steps", presets()[name].env_id)["EnvPool"]
        print(f"{name}: {fast:.2f} us a step, on Gymnasium {slow:.1f}, EnvPool {pool:.2f}")


def mujoco_steps(options):
    """On the true physics, with no action. The bare loop also pays for the same resets."""
    import mujoco

    def mj_step_alone(env, steps):
        env.reset(seed=10**8)
        mujoco.mj_step(env.model, env.data, nstep=steps * env.frame_skip)
        return steps

    for name in ("swimmer", "hopper", "half_cheetah", "walker2d", "ant", "humanoid"):
        compiled, env = _training(name, 1), gymnasium.make(presets()[name].env_id).unwrapped
        ours, bare, theirs = micros_a_step(
            compiled, functools.partial(mj_step_alone, env, compiled()), _training(name, 1, simulator="gymnasium")
        )
        pool = ask_peer(options, "steps", presets()[name].env_id)["EnvPool"]
        print(
            f"{name}: {ours:.0f} us, bare {bare:.0f}, on Gymnasium {theirs:.0f}, EnvPool {pool:.0f} "
            f"(1.1x bare: {verdict(ours <= 1.1 * bare)})"
        )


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
        env = Task(timed_id).make()
        architecture = NetworkArchitecture(*Spaces.of(env))
        vectors = np.random.default_rng(0).normal(0, 0.5, (episodes, architecture.parameter_count)).astype("f")
        normaliser = np.repeat([[0], [1]], architecture.sizes[0], axis=1).astype("f")
        play = player(EpisodeProblem(architecture, {Purpose.TRAINING: Venue(Task(timed_id))}))
        batch = Batch(Purpose.TRAINING, episodes, dict(enumerate(vectors)), [10**8], normaliser, observed=episodes // 8)
        ours = added_by(lambda: play(batch))  # noqa: B023
        bare = INSIDE.seconds / INSIDE.steps * 1e6
        ours -= added_by(lambda: bare_loop(env))  # noqa: B023
        peers = ", ".join(f"{name} adds {micros:.0f}" for name, micros in ask_peer(options, "overhead", env_id).items())
        print(f"{env_id}: bare {bare:.0f} us a step; we add {ours:.1f} (10: {verdict(ours <= 10)}), {peers}")
