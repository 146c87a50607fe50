"""The compiled loop takes any policy kernel, and the search any objective."""

import sys

import numpy as np
import pytest
from in_process import evaluator_for
from samples import plan_for

from es_controller.core.controller import Controller
from es_controller.core.environment import Conditions
from es_controller.core.metrics import RETURN, STEPS
from es_controller.core.problem import Batch, Job, Purpose, Watcher
from es_controller.kernels.jit import kernel
from es_controller.problems.lane_loop import LaneLoop
from es_controller.store.run_folder import RunFolder
from es_controller.tasks.task import Task
from es_controller.training.trainer import Trainer
from es_controller.ui.console import Console
from es_controller.zoo.registry import presets


@kernel
def start_lane(gains, lane, params, are_new):
    gains[lane] = params[0]


@kernel
def act_in_lanes(gains, observations, actions, lanes):
    for lane in range(16):
        actions[0, lane] = gains[lane] * observations[2, lane]
    return 2**16 - 1


class Damper(Controller):
    kernels, parameter_count = sys.modules[__name__], 1

    def __init__(self):
        self.actions, self.state = np.zeros((1, 16), "f"), np.zeros(16)

    def start(self, episodes, normaliser):
        pass

    def act(self, *arguments):
        pytest.fail("it was called from Python")


def test_a_kernel_that_is_no_network_plays_whole_episodes_without_python():
    task = Task("Pendulum-v1")
    loop = LaneLoop(presets()["pendulum"].simulator.build(task, None), Damper(), {})
    job = Job(Batch.of_one(Purpose.TRAINING, [-0.2], None, [5]), range(1))
    metrics = loop.run(job, Conditions(0, 200), Watcher()).metrics(200)
    env, earned = task.make(), 0.0
    observation = env.reset(seed=5)[0]
    for _ in range(200):
        observation, reward, *_ = env.step(-0.2 * observation[2:])
        earned += reward
    assert (metrics[RETURN][0], metrics[STEPS][0]) == (pytest.approx(earned, rel=1e-4), 200)


def test_another_objective_steers_the_search_and_the_validation(tmp_path):
    plan = plan_for("cartpole", minimize="steps", max_generations=6, test_episodes=5)
    with evaluator_for(plan.problem()) as evaluator:
        result = Trainer(plan, RunFolder(tmp_path), evaluator, Console(quiet=True), 0).train()
    assert -12 <= result["best_eval_return"] < 0 < result["test"]["mean"] < 12
