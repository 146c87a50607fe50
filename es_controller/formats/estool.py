"""Controllers saved by hardmaru/estool. Its files hold only numbers, so the user names the architecture."""

import contextlib
import json
from pathlib import Path

import numpy as np

from es_controller.errors import UsageError
from es_controller.policies.actions import describe_actions
from es_controller.policies.architecture import Architecture
from es_controller.policies.network import layer_shapes
from es_controller.policies.observations import describe_observations
from es_controller.policy_file import SavedPolicy
from es_controller.tasks.environments import Environment, open_for_inspection

_MAX_BYTES = 100_000_000


def import_estool(path: Path, env_id: str, hidden: tuple[int, ...]) -> SavedPolicy:
    """A feed-forward network with tanh on every layer and no normaliser."""
    numbers = _read_parameters(path)
    with contextlib.closing(open_for_inspection(Environment(env_id))) as env:
        observations, actions = describe_observations(env.observation_space), describe_actions(env.action_space)
    if observations["kind"] != "vector" or actions["kind"] not in ("box", "choice"):
        raise UsageError(f"estool controllers need a vector observation and a Box or Discrete action, unlike {env_id}.")
    if actions["kind"] == "box":
        actions["plain_tanh"] = True
    architecture = Architecture(observations, actions, hidden)
    if len(numbers) != architecture.parameter_count:
        raise UsageError(
            f"{path} holds {len(numbers):,} parameters, but --env and --hidden give {architecture}. The layer sizes "
            "are in estool's config.py. Its noisy, recurrent and time-input models cannot be imported."
        )
    parts = []
    for outputs, inputs in layer_shapes(architecture.sizes, recurrent=False):
        matrix, biases, numbers = np.split(numbers, [inputs * outputs, (inputs + 1) * outputs])
        parts += [matrix.reshape(inputs, outputs).T.ravel(), biases]
    identity = np.repeat(np.array([[0], [1]], np.float32), architecture.sizes[0], axis=1)
    return SavedPolicy(Environment(env_id), architecture, np.concatenate(parts), identity, {"imported_from": "estool"})


def _read_parameters(path: Path) -> np.ndarray:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise UsageError(f"{path} is larger than 100 MB, the limit for a controller.")
        content = path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON: {error}. Give the controller's .json file, not a pickle.") from None
    first = document[0] if isinstance(document, list) and document else None
    if not isinstance(first, list) or not all(type(item) in (int, float) and abs(item) < 1e30 for item in first):
        raise UsageError(f"{path} is not an estool controller: a list that begins with a list of finite numbers.")
    return np.array(first, np.float32)
