"""Small environments for the tests, some of which misbehave on request. Use them as `toy_envs:Id`."""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


def own_rank():
    return int(os.environ.get("OMPI_COMM_WORLD_RANK") or os.environ.get("PMI_RANK") or 0)


def is_a_forked_rank():
    return "es_controller.launcher.forked:main" in sys.argv


def misbehave(fault, message):
    if fault == "raise":
        raise ZeroDivisionError(message)
    if fault == "segfault":
        ctypes.string_at(0)
    if fault == "hang":
        time.sleep(1000)
    if fault == "hang_with_gil":
        ctypes.PyDLL(None).sleep(1000)
    if fault == "exit":
        os._exit(0)
    if fault == "hog":
        np.ones(10**10 // 8)
    if fault.startswith("SIG"):
        os.kill(os.getpid(), getattr(signal, fault))


def is_the_check():
    """Faults that come after some episodes are meant for the ranks, and not for the check before training."""
    return "es_controller.tasks.probe:main" in sys.argv


class Echo(gymnasium.Env):
    """Pays for repeating half of the observation as the action.

    `fault` strikes on `rank` (-1: any) in that process' episode number `after`, or in every episode with `on_seed`.
    With `once`, the name of a file, it strikes one time in all. `luck` adds a reward that no policy can steer.
    """

    episodes_here = 0

    def __init__(self, steps=10, pause=0.0, reward=None, nan_share=0.0, nan_in="reward", size=2, **trouble):
        self.observation_space = spaces.Box(-1, 1, (size,), np.float32)
        self.action_space = spaces.Box(-1, 1, (2,), np.float32)
        self.steps, self.pause, self.reward, self.nan_share, self.nan_in = steps, pause, reward, nan_share, nan_in
        self.trouble = {"fault": "", "rank": -1, "after": 0, "on_seed": None, "once": "", "in_setup": False}
        self.trouble |= {"message": "the toy broke", "luck": 0} | trouble
        if self.trouble["in_setup"] and (is_a_forked_rank() or "es_controller.sweeps.worker:main" in sys.argv):
            self.strike()

    def strike(self):
        if self.trouble["rank"] in (-1, own_rank()):
            if self.trouble["once"]:
                try:
                    Path(self.trouble["once"]).touch(exist_ok=False)
                except FileExistsError:
                    return
            misbehave(self.trouble["fault"], self.trouble["message"])

    def observe(self):
        self.seen = self.np_random.uniform(-1, 1, self.observation_space.shape).astype(np.float32)
        return self.seen

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        Echo.episodes_here += not is_the_check()
        on_seed = self.trouble["on_seed"]
        if self.trouble["fault"] and (seed == on_seed if on_seed else Echo.episodes_here > self.trouble["after"]):
            self.strike()
        self.left = self.steps
        return self.observe(), {}

    def step(self, action):
        if self.pause:
            time.sleep(self.pause)
        self.left -= 1
        reward = -float(np.sum((action - self.seen[:2] / 2) ** 2)) if self.reward is None else float(self.reward)
        reward += self.trouble["luck"] * np.sin(1e6 * float(action[0]))
        observation = self.observe()
        if self.left == self.steps - 1 and abs(float(action[0])) * 1e4 % 1 < self.nan_share:
            reward, observation = (np.inf, observation) if self.nan_in == "reward" else (reward, observation * np.nan)
        return observation, reward, self.left == 0, False, {}


class Bowl(gymnasium.Env):
    """One step, the same on every seed, with a sharp best action."""

    observation_space = spaces.Box(-1, 1, (1,), np.float32)
    action_space = spaces.Box(-np.inf, np.inf, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        self.sign = 1
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.sign -= 2
        return -np.ones(1, np.float32), -abs(float(action[0]) - 0.001), self.sign < -1, False, {}


class Lucky(Bowl):
    """Pays 1 on validation seeds only."""

    def reset(self, *, seed=None, options=None):
        self.pay = float(10_000_000 <= seed < 100_000_000)
        return super().reset()

    def step(self, action):
        return np.ones(1, np.float32), self.pay, True, False, {}


class Recall(gymnasium.Env):
    """Shows a bit, then nothing, and pays for naming the bit at the end: it needs memory."""

    observation_space = spaces.Discrete(3)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bit, self.left = int(self.np_random.integers(2)), 3
        return self.bit, {}

    def step(self, action):
        self.left -= 1
        return 2, float(self.left == 0 and action == self.bit), self.left == 0, False, {}


class Words(Bowl):
    observation_space = spaces.Text(5)


class Glider(gymnasium.Env):
    """A bar with momentum, seen as a picture. It pays to hold it in the middle, and the edges end the episode."""

    metadata = {"render_modes": ["rgb_array"]}
    observation_space = spaces.Box(0, 255, (20, 40), np.uint8)
    action_space = spaces.Discrete(2)

    def __init__(self, render_mode=None, fault=""):
        self.render_mode, self.fault = render_mode, fault

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.speed = self.np_random.uniform(-0.6, 0.6), 0.0
        return self.picture(), {}

    def step(self, action):
        misbehave(self.fault, "the glider broke")
        self.speed = 0.5 * self.speed + 0.1 * (action - 0.5)
        self.place += self.speed
        return self.picture(), 1 - abs(self.place), abs(self.place) > 1, False, {}

    def picture(self):
        return np.tile(255 * np.exp(-(((np.linspace(-1, 1, 40) - self.place) * 4) ** 2)), (20, 1)).astype(np.uint8)

    def render(self):
        return np.dstack([self.picture()] * 3)


gymnasium.register("Glider-v0", Glider, max_episode_steps=40)
for env in (Echo, Bowl, Lucky, Recall, Words):
    gymnasium.register(f"{env.__name__}-v0", env, max_episode_steps=100_000)
gymnasium.register("Endless-v0", Echo, kwargs={"steps": -1})


def distance_to_three(x):
    return float(np.sum((x - 3) ** 2))
