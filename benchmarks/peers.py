"""Measurements of other tools. It runs in their venv, so it imports nothing of ours. Times are in microseconds."""

import json
import logging
import sys
import time
import warnings
from importlib.metadata import version

import gymnasium
import numpy as np

warnings.simplefilter("ignore")


def time_steps(env, steps, action, clock=time.process_time):
    """A step with this action, resets included."""
    env.reset()
    began = clock()
    for _ in range(steps):
        if any(env.step(action)[2:4]):
            env.reset()
    return (clock() - began) / steps * 1e6


def car_racing():
    import envpool

    action = np.array([0.0, 0.02, 0.0], np.float32)
    pool = envpool.make_gymnasium("CarRacing-v3", num_envs=1, num_threads=1)
    return {
        f"Gymnasium {version('gymnasium')}": time_steps(gymnasium.make("CarRacing-v3"), 400, action),
        f"EnvPool {version('envpool')}": time_steps(pool, 2000, action[None]),
    }


class Timed(gymnasium.Wrapper):
    """Adds up the time inside all environments, so that the rest is the tool's own."""

    seconds = 0.0
    steps = 0

    def step(self, action):
        began = time.perf_counter()
        result = self.env.step(action)
        Timed.seconds += time.perf_counter() - began
        Timed.steps += 1
        return result

    def reset(self, **arguments):
        began = time.perf_counter()
        result = self.env.reset(**arguments)
        Timed.seconds += time.perf_counter() - began
        return result


def added_by(work):
    Timed.seconds, Timed.steps, began = 0.0, 0, time.perf_counter()
    work()
    return (time.perf_counter() - began - Timed.seconds) / Timed.steps * 1e6


def overhead(env_id):
    import torch
    from evotorch.neuroevolution import GymNE
    from sb3_contrib import ARS

    torch.set_num_threads(1)
    logging.getLogger("evotorch").setLevel(logging.ERROR)
    ars = ARS("LinearPolicy", Timed(gymnasium.make(env_id)), seed=0, device="cpu")
    problem = GymNE(
        lambda: Timed(gymnasium.make(env_id)), "Linear(obs_length, act_length)", observation_normalization=True
    )

    def evolve():
        while Timed.steps < 5000:
            problem.evaluate(problem.generate_batch(4))

    return {"SB3 ARS": added_by(lambda: ars.learn(5000)), "EvoTorch": added_by(evolve)}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
