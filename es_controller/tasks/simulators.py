"""The fast simulators, by the environment that each stands in for. One is imported only when it is asked for."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from es_controller.policies.architecture import Architecture
from es_controller.presets import CAR_RACING, WALKER
from es_controller.tasks.base import Task


class Simulator(NamedTuple):
    task: Callable[[Architecture], Task]
    uncovered_arguments: Callable[[Mapping[str, Any]], list[str]]
    disagreement: Callable[[], str | None]  # with the installed Gymnasium


def _car() -> Simulator:
    from es_controller.tasks.car_racing.agreement import disagreement
    from es_controller.tasks.car_racing.fleet import FleetTask
    from es_controller.tasks.car_racing.task import FastCarTask, uncovered_arguments

    def task(architecture: Architecture) -> Task:
        return FleetTask(architecture) if architecture.world_model else FastCarTask(architecture)

    return Simulator(task, uncovered_arguments, disagreement)


def _walker() -> Simulator:
    from es_controller.tasks.walker.agreement import disagreement
    from es_controller.tasks.walker.task import FastWalkerTask, uncovered_arguments

    return Simulator(FastWalkerTask, uncovered_arguments, disagreement)


SIMULATORS = {CAR_RACING: _car, WALKER: _walker}
