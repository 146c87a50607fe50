"""Spaces, policies and problems that several test files use."""

import dataclasses

import numpy as np
from gymnasium import spaces
from hypothesis import strategies as st

from es_controller.config.settings import AidSettings
from es_controller.core.problem import Job, Purpose, Watcher
from es_controller.formats.policy_file import SavedPolicy
from es_controller.policies.actions import describe_actions
from es_controller.policies.nesting import leaves
from es_controller.policies.network import NetworkArchitecture
from es_controller.policies.observations import describe_observations
from es_controller.problems.episodes import EpisodeProblem, Venue
from es_controller.tasks.aids import Aids
from es_controller.tasks.task import Task
from es_controller.training.planning import make_plan
from es_controller.training.request import Request
from es_controller.training.venues import aids_of_simulator
from es_controller.world_models.family import WorldModelFamily
from es_controller.world_models.settings import WorldModelSettings
from es_controller.zoo.registry import preset_for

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


def plan_for(task, **flags):
    return make_plan(Request.read({"task": task, **flags}), None, lambda: 10**12)


def aids_of(name):
    """Those of a preset, on its simulator."""
    preset = preset_for(name)
    general = {each.name for each in dataclasses.fields(AidSettings)}
    own = aids_of_simulator(preset.simulator, preset, set(), Task(preset.env_id), {})
    return Aids(AidSettings(**{key: value for key, value in preset.settings.items() if key in general}), own)


def played_on(backend, task, architecture, aids=None):
    """The problem of a back end, with the aids in training."""
    training = {Purpose.TRAINING: Venue(task, backend, aids or Aids())}
    return EpisodeProblem(architecture, training | {Purpose.VALIDATION: Venue(task, backend)})


def simulated(name, architecture, info=()):
    preset = preset_for(name)
    return played_on(preset.simulator, Task(preset.env_id, info=info), architecture, aids_of(name))


def dreamed(architecture, steps):
    dream = WorldModelFamily().training_backend(architecture, WorldModelSettings(dream_mode=True, temperature=1.0))
    return played_on(dream, Task("CarRacing-v3", step_limit=steps), architecture)


def run_whole(problem, batch):
    return problem.run(Job(batch, range(batch.episodes)), Watcher())


def only_episode(problem, batch):
    return {name: values.item() for name, values in run_whole(problem, batch).metrics.items()}
