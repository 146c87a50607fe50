"""The optimizers by name, and building one from its settings."""

import functools
import inspect
from typing import Any

import numpy as np

from es_controller.config.options import read_value
from es_controller.config.settings import OptimizerSettings
from es_controller.config.values import choice
from es_controller.core.optimizer import Optimizer
from es_controller.search.optimizers.checked import CheckedOptimizer
from es_controller.support.code import Code
from es_controller.support.registry import named_classes_in

_FULL_CMA_UP_TO = 300  # parameters; above that the matrix costs more time than it learns from


@functools.cache
def optimizers() -> dict[str, type[Optimizer]]:
    return named_classes_in(__package__, Optimizer)


def find_optimizer(name: str) -> type[Optimizer]:
    """For what the class says about itself. The user's need not derive from ours, and then has our defaults."""
    if isinstance(name, Code):
        kind = name.load()
        return kind if isinstance(kind, type) and issubclass(kind, Optimizer) else CheckedOptimizer
    return optimizers()[read_value("--optimizer", choice(*optimizers()), name)]


def default_optimizer(parameters: int) -> str:
    return "cma" if parameters <= _FULL_CMA_UP_TO else "sep-cma"


def options_of(kind: Any) -> list[str]:
    """The settings that its constructor takes by keyword."""
    arguments = inspect.signature(kind).parameters.values()
    return [
        each.name for each in arguments if each.kind is each.KEYWORD_ONLY and each.name in OptimizerSettings.options()
    ]


def build_optimizer(settings: OptimizerSettings, mean: np.ndarray) -> Optimizer:
    name = settings.optimizer
    kind = name.load() if isinstance(name, Code) else find_optimizer(name)
    options = {option: getattr(settings, option) for option in options_of(kind)}
    if not isinstance(name, Code):
        return kind(mean, settings.sigma, settings.population, **options)
    make = name.with_its_arguments(functools.partial(kind, **options))
    return CheckedOptimizer(kind, make, mean, settings.sigma, settings.population)
