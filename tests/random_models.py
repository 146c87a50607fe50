"""World models with random weights. They are apart from the other samples, as torch takes seconds to import."""

import numpy as np
import torch
from gymnasium import spaces

from es_controller.formats.policy_file import SavedPolicy
from es_controller.policies.actions import describe_actions, output_count
from es_controller.policies.observations import describe_observations
from es_controller.tasks.task import Task
from es_controller.world_models.architecture import LatentArchitecture
from es_controller.world_models.making.networks import MdnRnn, Vae
from es_controller.world_models.making.recipe import SIZES
from es_controller.world_models.model import WorldModel, picture_channels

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
