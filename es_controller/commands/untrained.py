"""Policies that come from no run: a model as it is declared, and a linear law that the user knows."""

import contextlib
import dataclasses
from typing import Any

import numpy as np

from es_controller.config.scoring import ScoringOptions
from es_controller.config.settings import PolicySettings
from es_controller.config.values import RANDOM
from es_controller.errors import UsageError
from es_controller.formats.policy_file import SavedPolicy
from es_controller.policies.architecture import Architecture, Spaces
from es_controller.policies.named import NamedModels
from es_controller.policies.network import NetworkArchitecture
from es_controller.support import seeds
from es_controller.support.trust import signatures_of
from es_controller.support.units import brief
from es_controller.tasks.findings import Findings
from es_controller.tasks.inspection import inspect_task
from es_controller.tasks.task import Task
from es_controller.training.match_planning import refuse_one_model_for_all
from es_controller.zoo.registry import preset_for, presets


def untrained_model(options: ScoringOptions) -> SavedPolicy:
    if not (options.env and options.model):
        raise UsageError("Name a policy to score. To score a model without one, give both --env and --model.")
    task, findings = _inspected(options)
    policy = PolicySettings(model=options.model, observe_as="frames" if findings.stacked_frames else "auto")
    architecture = NamedModels().create(findings, policy, policy, preset_for(options.env).hints_for_any_model)
    return _saved(task, architecture, architecture.build().initial(seeds.generator(0, seeds.Stream.INITIAL_PARAMETERS)))


def linear(options: ScoringOptions, weights: Any, bias: Any) -> SavedPolicy:
    task, findings = _inspected(options)
    architecture = NetworkArchitecture(*Spaces.of(findings, "vector", raw=True))
    features, outputs = architecture.sizes
    is_one_row = outputs == 1 and np.shape(weights) == (features,)
    matrix = _numbers("weights", [weights] if is_one_row else weights, (outputs, features), "a row for each output")
    biases = _numbers("bias", [bias] * outputs if np.ndim(bias) == 0 else bias, (outputs,), "or one number")
    return _saved(task, architecture, np.concatenate([matrix.ravel(), biases]))


def _inspected(options: ScoringOptions) -> tuple[Task, Findings]:
    task = Task(preset_for(options.env or "").env_id, options.env_arg, wrappers=options.wrapper).portable()
    findings = inspect_task(task, presets())
    refuse_one_model_for_all(task, findings)
    task = dataclasses.replace(task, opponent=options.opponent or (RANDOM if findings.is_zero_sum else None))
    return findings.settle(task, options.reuse_env, None), findings


def _saved(task: Task, architecture: Architecture, params: np.ndarray) -> SavedPolicy:
    normaliser = architecture.normaliser(np.zeros((2, architecture.feature_count)), 0, 0.0)
    params = params.astype(architecture.parameter_type)
    return SavedPolicy(task, architecture, params, normaliser, signatures=signatures_of(task.uses))


def _numbers(name: str, given: Any, shape: tuple[int, ...], remark: str) -> np.ndarray:
    found = brief(given)
    with contextlib.suppress(ValueError, TypeError), np.errstate(over="ignore"):
        if (numbers := np.array(given, np.float32)).shape == shape and np.isfinite(numbers).all():
            return numbers
        found = f"shape {numbers.shape}" if numbers.shape != shape else "NaN or infinity"
    raise UsageError(f"{name} must be finite numbers of shape {shape}, {remark}, not {found}.")
