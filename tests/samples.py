"""Spaces, policies and problems that several test files use."""

import dataclasses

import numpy as np
import torch
from gymnasium import spaces
from hypothesis import strategies as st

from es_controller.tasks.aids import NO_AIDS
from es_controller.core.problem import Job, Unwatched
from es_controller.zoo.registry import preset_for
from es_controller.tasks.task import Task
from es_controller.formats.policy_file import SavedPolicy
from es_controller.policies.actions import describe_actions, output_count
from es_controller.policies.nesting import leaves
from es_controller.policies.network import NetworkArchitecture
from es_controller.policies.observations import describe_observations
from es_controller.problems.episodes import Environments, EpisodeProblem
from es_controller.training.simulator_planning import on_simulator
from es_controller.world_models.architecture import LatentArchitecture
from es_controller.world_models.making.networks import MdnRnn, Vae
from es_controller.world_models.making.recipe import SIZES
from es_controller.world_models.model import WorldModel, picture_channels

LEAVES = [
    spaces.Box(-1, 3, (3,)),
    spaces.Box(-1, 1, ()),
    spaces.Box(-0.1, 0.1, (2, 2), np.float64),
    spaces.Box(np.array([-np.inf, 0.5, -np.inf], "f"), np.array([np.inf, np.inf, -2], "f")),
    spaces.Box(0, 5, (2,), np.int64),
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[0, 1], [-2, 0]]),
    spaces.MultiBinary((2, 2)),
]
IMAGES = [
    spaces.Box(0, 255, shape, np.uint8) for shape in [(20, 33), (32, 32, 3), (3, 16, 24), (4, 17, 17), (2, 16, 16, 3)]
]


def nested(kinds):
    def branch(parts):
        dictionaries = st.dictionaries(st.sampled_from("abc"), parts, min_size=1).map(spaces.Dict)
        return st.lists(parts, min_size=1, max_size=3).map(spaces.Tuple) | dictionaries

    return st.recursive(st.sampled_from(kinds), branch, max_leaves=4)


def random_policy(observations, actions, hidden=(), recurrent=False, scale=0.5):
    architecture = NetworkArchitecture(
        describe_observations(observations), describe_actions(actions), hidden, recurrent
    )
    rng = np.random.default_rng(0)
    normaliser = rng.uniform(0.01, 1, (2, architecture.sizes[0])).astype("f")
    params = rng.normal(0, scale, architecture.parameter_count).astype("f")
    return SavedPolicy(Task("Any-v0"), architecture, params, normaliser)


def by_name(stem, description, value):
    found = {}
    for keys, leaf in leaves(description):
        part = value
        for key in keys:
            part = part[key]
        found[".".join(map(str, (stem, *keys)))] = np.asarray(part, leaf["dtype"])
    return found


FRAMES = spaces.Box(0, 255, (96, 96, 3), np.uint8)
CONTROLS = spaces.Box(np.array([-1, 0, 0], "f"), np.ones(3, "f"))


def random_model(size="compact", observations=FRAMES, actions=CONTROLS):
    """With the torch networks that it came from."""
    torch.manual_seed(0)
    size, observations, actions = SIZES[size], describe_observations(observations), describe_actions(actions)
    vae, rnn = Vae(size, picture_channels(observations)), MdnRnn(size, output_count(actions))
    vae.start_from(torch.rand(2, 1, 1, picture_channels(observations)))
    rnn.start_from(-torch.rand(9, size.latent), torch.rand(9, output_count(actions)), 3 * torch.rand(9))
    starts = np.random.default_rng(0).normal(size=(5, 2, size.latent)).astype("f")
    return WorldModel(observations, actions, size.side, vae.export() | rnn.export() | {"starts": starts}), vae, rnn


def random_controller(model, hidden=(), recurrent=False, with_memory=True, scale=0.3):
    architecture = LatentArchitecture(
        model.observations, model.actions, hidden, recurrent, world_model=model, with_memory=with_memory
    )
    rng = np.random.default_rng(1)
    normaliser = np.array([rng.normal(0, 0.1, architecture.sizes[0]), np.ones(architecture.sizes[0])], "f")
    params = rng.normal(0, scale, architecture.parameter_count).astype("f")
    return SavedPolicy(Task("CarRacing-v3"), architecture, params, normaliser)


def simulated(task, architecture, info_keys=()):
    """The problem of a preset's simulator, with its aids in training."""
    simulator = preset_for(task).simulator
    plain = on_simulator(dataclasses.replace(simulator, aids=NO_AIDS), architecture)
    return EpisodeProblem(architecture, Environments(on_simulator(simulator, architecture), plain, plain), info_keys)


def run_whole(problem, batch):
    return problem.run(Job(batch, range(batch.episodes)), Unwatched())
