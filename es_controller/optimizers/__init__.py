"""Candidates out, fitness in."""

from es_controller.optimizers.ars import Ars
from es_controller.optimizers.base import Optimizer
from es_controller.optimizers.cma_es import FullCma, SeparableCma
from es_controller.optimizers.ga import GeneticAlgorithm
from es_controller.optimizers.openes import OpenEs
from es_controller.optimizers.pepg import Pepg
from es_controller.optimizers.ses import SimpleEs

OPTIMIZERS: dict[str, type[Optimizer]] = {
    "cma": FullCma,
    "sep-cma": SeparableCma,
    "openes": OpenEs,
    "pepg": Pepg,
    "ses": SimpleEs,
    "ga": GeneticAlgorithm,
    "ars": Ars,
}
