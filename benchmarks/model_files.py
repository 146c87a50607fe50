"""What our layer costs around differential equations, MuJoCo and an FMU."""

import ctypes
import math
import sys
import tempfile
from pathlib import Path

import gymnasium
import numba
import numpy as np
from gymnasium.spaces import Box

import es_controller as es
from benchmarks.common import micros_a_step, plan_for, player, verdict
from es_controller.core.metrics import STEPS
from es_controller.core.problem import Batch, Purpose
from es_controller.kernels.foreign import address_of, call_c

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from physics_envs import Pendulum, Tank


def _training(task, candidates, episodes, **flags):
    """All weights are zero. The policy and the starts of the episodes count too."""
    plan = plan_for(task, adapt=0, **flags)
    play, (start, normaliser) = player(plan.problem()), plan.start()
    batch = Batch(Purpose.TRAINING, candidates, np.tile(start, (candidates, 1)), range(episodes), normaliser)
    return lambda: play(batch)[STEPS].sum()


def _slope(angle, speed, push, stiffness):
    return speed, push - stiffness * math.sin(angle)


class ByHand(es.CompiledEnv):
    observation_space, action_space, constants = Pendulum.observation_space, Pendulum.action_space, Pendulum.constants
    state_size, max_episode_steps = Pendulum.state_size, Pendulum.max_episode_steps
    start, observe = staticmethod(Pendulum.start), staticmethod(Pendulum.observe)

    @staticmethod
    def advance(state, c, action, rng):
        x, v, h = state[0], state[1], 0.05 / 8
        for _ in range(8):
            x1, v1 = _slope(x, v, action[0], c.stiffness)
            x2, v2 = _slope(x + h / 2 * x1, v + h / 2 * v1, action[0], c.stiffness)
            x3, v3 = _slope(x + h / 2 * x2, v + h / 2 * v2, action[0], c.stiffness)
            x4, v4 = _slope(x + h * x3, v + h * v3, action[0], c.stiffness)
            x, v = x + h / 6 * (x1 + 2 * (x2 + x3) + x4), v + h / 6 * (v1 + 2 * (v2 + v3) + v4)
        state[0], state[1] = x, v
        return -(x**2), False


def equations(options):
    ours, by_hand = 1000 * micros_a_step(*(_training(each, 64, 8) for each in (Pendulum, ByHand)))
    print(f"An OdeEnv: {ours:.0f} ns a step; by hand: {by_hand:.0f} (1.2 times: {verdict(ours <= 1.2 * by_hand)})")


class Resting(es.MujocoEnv):
    observation_space, max_episode_steps = Box(-np.inf, np.inf, (4,)), 200

    def __init__(self, file, frame_skip):
        self.xml_file, self.frame_skip = file, frame_skip
        super().__init__()

    @staticmethod
    def observe(state, c, observation):
        for i in range(2):
            observation[i], observation[2 + i] = state.qpos[i], state.qvel[i]

    @staticmethod
    def reward(state, c, action, rng):
        return state.xpos[-1, 0], False


@numba.njit
def _bare_mujoco(reset, step, kinematics, model, data, frame_skip):
    for _ in range(16):
        call_c(reset, (model, data))
        for _ in range(200):
            for _ in range(frame_skip):
                call_c(step, (model, data))
            call_c(kinematics, (model, data))
    return 16 * 200


def mujoco_models(options):
    from es_controller.tasks.physics.mujoco_engine import library

    functions = [address_of(getattr(library(), name)) for name in ("mj_resetData", "mj_step", "mj_kinematics")]
    assets = Path(gymnasium.__file__).parent / "envs/mujoco/assets"
    for file, frame_skip in (("examples/arm.xml", 1), ("examples/arm.xml", 2), (assets / "hopper.xml", 4)):
        env = Resting(str(file), frame_skip)
        ours, bare = micros_a_step(
            _training(Resting, 16, 1, env_arg={"file": str(file), "frame_skip": frame_skip}),
            lambda env=env: _bare_mujoco(*functions, env.model._address, env.data._address, env.frame_skip),
        )
        print(f"| {Path(file).name} | {frame_skip} | {ours:.2f} | {bare:.2f} | 1.15: {verdict(ours <= 1.15 * bare)}")


@numba.njit
def _bare_fmu(do_step, instance, first, count):
    for step in range(first, first + count):
        call_c(do_step, (instance, 0.5 * step, 0.5, 1))
    return count


def fmu(options):
    """The tests' tank, with three inputs and four outputs. It needs gcc."""
    import fmpy
    from fmus import build_fmu

    with tempfile.TemporaryDirectory() as folder:
        build_fmu(file := f"{folder}/Tank.fmu", 2)
        slave = fmpy.instantiate_fmu(fmpy.extract(file, folder), fmpy.read_model_description(file, False))
        slave.setupExperiment(), slave.enterInitializationMode(), slave.exitInitializationMode()
        taken, do_step = [0], address_of(ctypes.CDLL(slave.dll._name).fmi2DoStep)

        def bare():
            taken[0] += _bare_fmu(do_step, slave.component, taken[0], 10_000)
            return 10_000

        def through_fmpy():
            for step in range(taken[0], taken[0] + 1000):
                slave.setReal([2], [0.5]), slave.setInteger([3], [1]), slave.setBoolean([4], [False])
                slave.doStep(0.5 * step, 0.5)
                slave.getReal([0, 8]), slave.getInteger([5]), slave.getBoolean([6])
            taken[0] += 1000
            return 1000

        training = _training(Tank, 16, 1, env_arg={"file": file, "max_episode_steps": 200})
        ours, own, theirs = micros_a_step(training, bare, through_fmpy)
    print(f"| {ours:.2f} | {own:.2f} | {theirs:.1f} | {verdict(ours <= min(own + 1, theirs / 10))}")
