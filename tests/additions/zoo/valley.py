"""A new back end with its preset, for test_extending.py: a simulator of MountainCarContinuous-v0."""

import functools
import math
import sys

import numpy as np

from es_controller.core.backend import Backend
from es_controller.core.environment import Environment
from es_controller.kernels.jit import kernel
from es_controller.tasks.backends.comparison import compare_with_gymnasium
from es_controller.zoo.preset import FAST, Preset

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


class Valley(Environment):
    kernels = sys.modules[__name__]
    time_limit = 999

    def __init__(self, task, aids): ...

    def start(self, episodes):
        self.world = np.array([(np.random.default_rng(episodes[0].seed).uniform(-0.6, -0.4), 0)], CART)


SIMULATOR = Backend(FAST, Valley, functools.partial(compare_with_gymnasium, tolerance=1e-5), arguments=())
SETTINGS = {"sigma": 2.0, "eval_every": 2, "max_generations": 6}
PRESETS = [Preset("valley", "MountainCarContinuous-v0", SETTINGS, simulator=SIMULATOR)]
