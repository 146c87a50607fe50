"""The bars below the scene: speed, the spin of each wheel, steering and yaw rate."""

import math

from es_controller.kernels.jit import Struct, inlined
from es_controller.kernels.lanes import Lanes, lane_numbers
from es_controller.zoo.car_racing.raster import clamp
from es_controller.zoo.car_racing.scene import RED, WHITE, Camera

BARS = 7
_FRONT_SPIN, _REAR_SPIN, _GREEN = (0.0, 0.0, 253.0), (49.0, 0.0, 253.0), (0.0, 253.0, 0.0)
BAR_COLOURS = (WHITE, _FRONT_SPIN, _FRONT_SPIN, _REAR_SPIN, _REAR_SPIN, _GREEN, RED)

Box = tuple[float, float, float, float]  # left, right, top, bottom, in dots


@inlined
def _span(anchor: float, length: float, reading: float) -> tuple[float, float]:
    """pygame fills whole dots, both ends included. A reading of about zero draws nothing."""
    tip = float(math.floor(anchor + length))
    return (min(anchor, tip), max(anchor, tip) + 1) if abs(reading) > 1e-4 else (anchor, anchor)


@inlined
def _upright(left: float, width: float, reading: float, dots_per_unit: float) -> Box:
    top, bottom = _span(780.0, -reading * dots_per_unit, reading)
    return left, left + width, top, bottom


@inlined
def _level(anchor: float, reading: float, dots_per_unit: float) -> Box:
    left, right = _span(anchor, -reading * dots_per_unit, reading)
    return left, right, 720.0, 761.0


@inlined
def bar_boxes(car: Struct) -> tuple[Box, ...]:
    return (
        _upright(125.0, 26.0, math.sqrt(car.velocity_x**2 + car.velocity_y**2), 0.4),
        _upright(175.0, 25.0, car.spin[0], 0.2),  # its 26th column lies under the next bar
        _upright(200.0, 25.0, car.spin[1], 0.2),
        _upright(225.0, 25.0, car.spin[2], 0.2),
        _upright(250.0, 26.0, car.spin[3], 0.2),
        _level(500.0, car.steer, 250.0),
        _level(750.0, car.yaw_rate, 20.0),
    )


@inlined
def box_cover(camera: Camera, box: Box, row: int, column: int) -> Lanes:
    """The share of 16 pixels that lies inside a box."""
    left, right, top, bottom = box
    height = max(min(bottom * camera.scale_y, row + 1.0) - max(top * camera.scale_y, float(row)), 0.0)
    edges = lane_numbers() + column
    width = clamp(right * camera.scale_x, edges, edges + 1.0) - clamp(left * camera.scale_x, edges, edges + 1.0)
    return width * height
