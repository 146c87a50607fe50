"""The compiled loop takes any policy kernel, and the search any objective."""

import dataclasses
import sys

import numpy as np
import pytest
from in_process import evaluator_for
from samples import plan_for

from es_controller.core.controller import Controller
from es_controller.core.environment import Conditions
from es_controller.core.metrics import RETURN, STEPS
from es_controller.core.problem import Episode, Watcher
from es_controller.kernels.jit import kernel
from es_controller.problems.loop import EpisodeLoop
from es_controller.store.run_folder import RunFolder
from es_controller.tasks.task import Task
from es_controller.training.trainer import Trainer
from es_controller.ui.console import Console
from es_controller.zoo.registry import presets


@kernel
def act(gains, observations, actions, results):
    for row in range(len(actions)):
        actions[row, 0] = gains[0] * observations[row, 2]


class Damper(Controller):
    kernels = sys.modules[__name__]

    def __init__(self):
        self.observations, self.actions, self.state = np.zeros((16, 3), "f"), np.zeros((16, 1), "f"), np.zeros(1)

    def start(self, episodes, normaliser):
        self.state[:] = episodes[0].params

    def act(self, *arguments):
        pytest.fail("it was called from Python")


def test_a_kernel_that_is_no_network_plays_whole_episodes_without_python():
    task = Task("Pendulum-v1")
    loop = EpisodeLoop(presets()["pendulum"].simulator.build(task, None), Damper(), {})
    ((_, metrics, *_),) = loop.play([Episode(0, 5, np.array([-0.2]), False)], [Conditions(5)], None, Watcher())
    env, earned = task.make(), 0.0
    observation = env.reset(seed=5)[0]
    for _ in range(200):
        observation, reward, *_ = env.step(-0.2 * observation[2:])
        earned += reward
    assert (metrics[RETURN], metrics[STEPS]) == (pytest.approx(earned, rel=1e-4), 200)


def test_another_objective_steers_the_search_and_the_validation(tmp_path):
    class Shortest:
        def fitness(self, metrics):
            return -metrics[STEPS].max(axis=1)

    plan = plan_for("cartpole", max_generations=6, test_episodes=5)
    plan = dataclasses.replace(plan, objective=Shortest())
    with evaluator_for(plan.problem()) as evaluator:
        result = Trainer(plan, RunFolder(tmp_path), evaluator, Console(quiet=True), 0).train()
    assert -12 <= result["best_eval_return"] < 0 < result["test"]["mean"] < 12
