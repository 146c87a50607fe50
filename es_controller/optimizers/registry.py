"""The optimizers by name, and building one from its settings."""

import functools
import inspect

import numpy as np

from es_controller.config.options import read_value
from es_controller.config.settings import OptimizerSettings
from es_controller.config.values import choice
from es_controller.core.optimizer import Optimizer
from es_controller.core.registry import named_classes_in

_FULL_CMA_UP_TO = 300  # parameters; above that the matrix costs more time than it learns from


@functools.cache
def optimizers() -> dict[str, type[Optimizer]]:
    return named_classes_in(__package__, Optimizer)


def find_optimizer(name: str) -> type[Optimizer]:
    return optimizers()[read_value("--optimizer", choice(*optimizers()), name)]


def default_optimizer(parameters: int) -> str:
    return "cma" if parameters <= _FULL_CMA_UP_TO else "sep-cma"


def options_of(kind: type[Optimizer]) -> list[str]:
    """The settings that its constructor takes by keyword."""
    arguments = inspect.signature(kind).parameters.values()
    return [
        each.name for each in arguments if each.kind is each.KEYWORD_ONLY and each.name in OptimizerSettings.options()
    ]


def build_optimizer(settings: OptimizerSettings, mean: np.ndarray) -> Optimizer:
    kind = find_optimizer(settings.optimizer)
    options = {name: getattr(settings, name) for name in options_of(kind)}
    return kind(mean, settings.sigma, settings.population, **options)
