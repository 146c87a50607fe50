"""Whether a policy scores on the rigid-body engine as it does on Gymnasium."""

import subprocess
import tempfile
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.envs.box2d.lunar_lander import heuristic

from benchmarks.common import ES_TRAIN, verdict
from es_controller import load_policy
from es_controller.zoo.registry import presets


def _returns(env_id, arguments, act, episodes):
    for seed in range(episodes):
        env = gymnasium.make(env_id, **arguments)  # a used BipedalWalker differs from a new one
        observation, earned, ended = env.reset(seed=seed)[0], 0.0, False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(act(env, observation))
            earned, ended = earned + float(reward), terminated or truncated
        yield earned


def _compare(name, env_id, act, episodes, **arguments):
    theirs, ours = (
        np.fromiter(_returns(each, arguments, act, episodes), float)
        for each in (env_id, f"es_controller/Fast{env_id.removesuffix('-v3')}-v0")
    )
    gap, error = abs(ours.mean() - theirs.mean()), np.std(ours - theirs) / episodes**0.5
    print(
        f"| {name} | {env_id} | {theirs.mean():.1f} ± {theirs.std():.0f} | {ours.mean():.1f} ± {ours.std():.0f} | "
        f"3% or two standard errors ({2 * error:.1f}): {verdict(gap <= max(0.03 * abs(theirs.mean()), 2 * error))}",
        flush=True,
    )


def _acting(policy):
    act = load_policy(policy).act
    return lambda _env, observation: act(observation)


def transfer(options):
    episodes = options.gymnasium_episodes
    _compare("the heuristic", "LunarLander-v3", heuristic, 3 * episodes)
    _compare("the heuristic, in wind", "LunarLander-v3", heuristic, 3 * episodes, enable_wind=True)
    _compare("the heuristic", "LunarLanderContinuous-v3", heuristic, 3 * episodes)
    for file in options.estool:
        with tempfile.TemporaryDirectory() as folder:
            flags = ["--from=estool", "--env=BipedalWalker-v3", "--hidden=40,40", f"--out={folder}/policy.h5"]
            subprocess.run([Path(ES_TRAIN).with_name("es-convert"), file, *flags], check=True, capture_output=True)
            _compare(file.name, "BipedalWalker-v3", _acting(f"{folder}/policy.h5"), episodes)
    for task in ("lunar_lander", "lunar_lander_continuous", "bipedal_walker", "bipedal_walker_hardcore"):
        _compare(f"`{task}`", presets()[task].env_id, _acting(task), episodes)
