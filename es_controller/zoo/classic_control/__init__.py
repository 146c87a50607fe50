"""Gymnasium's classic-control tasks, which train on the compiled plants beside them."""

import dataclasses
import functools

from es_controller.core.backend import Backend, lazily
from es_controller.tasks.backends.comparison import compare_with_gymnasium
from es_controller.tasks.backends.fast_forms import COMPILED
from es_controller.tasks.compiled_env import CompiledEnv
from es_controller.zoo.classic_control import plants
from es_controller.zoo.preset import FAST, read_preset

_PLANTS: dict[str, type[CompiledEnv]] = {
    "cartpole": plants.CartPole,
    "pendulum": plants.Pendulum,
    "acrobot": plants.Acrobot,
    "mountain_car": plants.MountainCar,
    "mountain_car_continuous": plants.ContinuousMountainCar,
}


def _simulator(plant: type[CompiledEnv]) -> Backend:
    build = lazily("es_controller.tasks.backends.plant:PlantAdapter", plant=plant)
    check = functools.partial(compare_with_gymnasium, tolerance=1e-4)
    return dataclasses.replace(
        COMPILED, label=FAST, build=build, check=check, arguments=(*plant.constants, "max_episode_steps")
    )


PRESETS = [read_preset(__file__, name, _simulator(plant)) for name, plant in _PLANTS.items()]
