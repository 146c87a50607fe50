"""A new compiled environment, for test_extending.py: a stand-in for MountainCarContinuous-v0."""

import math
import sys

import gymnasium
import numpy as np

from es_controller.core.environment import STEP_RESULT, CompiledEnvironment, EpisodeStart
from es_controller.kernels.jit import kernel
from es_controller.core.backend import Simulator
from es_controller.zoo.preset import Preset

ENV_ID = "MountainCarContinuous-v0"
CART = np.dtype([("place", "f8"), ("speed", "f8")])


@kernel
def observe(world, features):
    features[0, 0], features[0, 1] = world[0].place, world[0].speed


@kernel
def advance(world, outputs, results):
    cart, result, force = world[0], results[0], outputs[0, 0]
    cart.speed = min(max(cart.speed + 0.0015 * force - 0.0025 * math.cos(3 * cart.place), -0.07), 0.07)
    cart.place = min(max(cart.place + cart.speed, -1.2), 0.6)
    if cart.place == -1.2:
        cart.speed = max(cart.speed, 0.0)
    result.ended = cart.place >= 0.45 and cart.speed >= 0
    result.reward = (100.0 if result.ended else 0.0) - 0.1 * force**2


class Valley(CompiledEnvironment):
    kernels = sys.modules[__name__]
    step_limit = 999

    def start(self, episodes):
        self.world = np.array([(np.random.default_rng(episodes[0].seed).uniform(-0.6, -0.4), 0)], CART)


class ValleySimulator(Simulator):
    def features(self):
        return Valley()

    def disagreement(self):
        ours, theirs, seen = Valley(), gymnasium.make(ENV_ID), np.zeros((1, 2), np.float32)
        ours.start([EpisodeStart(0, 20)])
        theirs.reset(seed=0)
        for action in np.linspace(-1, 1, 20, dtype=np.float32).reshape(-1, 1, 1):
            ours.advance(action, np.zeros(1, STEP_RESULT))
            ours.observe(seen)
            if not np.allclose(seen, theirs.step(action[0])[0], atol=1e-5):
                return "Gymnasium's cart moves differently."
        return None


PRESETS = [Preset("valley", ENV_ID, {"sigma": 2.0, "eval_every": 2, "max_generations": 6}, simulator=ValleySimulator())]
