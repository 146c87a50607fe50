"""The car's motion, without Box2D.

Each wheel is hinged at its own centre and its motor always reaches the commanded speed, so Box2D's iterations
converge to one rigid body. A step therefore sums the momentum of hull and wheels, adds the tyres' impulses and shares
the result out again. In the car's frame x points right and y forwards; units are kg, seconds and world lengths.
"""

import math

import numpy as np

from es_controller.kernels.jit import Struct, inlined, inner
from es_controller.zoo.car_racing.track import MAX_TILES

STEP_SECONDS = 1 / 50
WHEEL_X = (-1.1, 1.1, -1.1, 1.1)  # front left, front right, rear left, rear right
WHEEL_Y = (1.6, 1.6, -1.64, -1.64)
WHEEL_RADIUS = 0.54
WHEEL_HALF_WIDTH = 0.28

_HULL_MASS, _HULL_CENTRE_Y, _HULL_INERTIA_AT_ORIGIN = 7.06, -0.08253068, 18.2604
_WHEEL_MASS, _WHEEL_YAW_INERTIA, _WHEEL_SPIN_INERTIA = 0.06048, 0.0074592, 1.6
_MASS = _HULL_MASS + 4 * _WHEEL_MASS
_CENTRE_Y = (_HULL_MASS * _HULL_CENTRE_Y + _WHEEL_MASS * sum(WHEEL_Y)) / _MASS
_HULL_ARM = _HULL_CENTRE_Y - _CENTRE_Y
_HULL_INERTIA = _HULL_INERTIA_AT_ORIGIN - _HULL_MASS * _HULL_CENTRE_Y**2
_OWN_INERTIA = _HULL_INERTIA + 4 * _WHEEL_YAW_INERTIA  # of each part about its own centre
_ORBIT_INERTIA = _HULL_MASS * _HULL_ARM**2 + _WHEEL_MASS * sum(
    x**2 + (y - _CENTRE_Y) ** 2 for x, y in zip(WHEEL_X, WHEEL_Y, strict=True)
)

_ENGINE_POWER = 40_000.0
_THROTTLE_RISE = 0.1  # a step
_BRAKE_SPIN_LOSS, _BRAKE_LOCKS_AT = 15.0, 0.9
_ROAD_GRIP, _GRASS_GRIP = 400.0, 240.0
_TYRE_STIFFNESS = 82.0  # force per unit of slip speed
_MAX_STEER_RATE, _STEER_STOP, _STOP_PLAY = 3.0, 0.4, math.radians(2)
TOP_SPEED = 2 / STEP_SECONDS  # Box2D moves no body further than 2 in a step

_PER_WHEEL = (np.float64, (4,))
CAR = np.dtype(
    [
        *((name, np.float64) for name in ("x", "y", "heading", "cos", "sin")),  # of the hull's origin
        *((name, np.float64) for name in ("velocity_x", "velocity_y", "yaw_rate", "throttle")),
        *((name, np.float64) for name in ("steer", "steer_rate", "steer_cos", "steer_sin", "rear_steer")),
        *((name, *_PER_WHEEL) for name in ("wheel_x", "wheel_y", "wheel_velocity_x", "wheel_velocity_y")),
        *((name, *_PER_WHEEL) for name in ("spin", "roll", "on_road")),  # radians a second; radians; 0 or 1
        ("score", np.float64),
        ("margin", np.float64),  # how far a wheel must reach into a tile to score it; 0 except in training
        *((name, np.int64) for name in ("steps", "tiles_visited", "lap_closed")),
        ("visited", np.uint16, (MAX_TILES // 16,)),  # a bit a tile
    ],
    align=True,
)


@inlined
def wheel_axle(car: Struct, wheel: int) -> tuple[float, float]:
    """The unit vector along a wheel's axle, to the right."""
    if wheel < 2:
        return car.cos * car.steer_cos - car.sin * car.steer_sin, car.sin * car.steer_cos + car.cos * car.steer_sin
    return car.cos - car.sin * car.rear_steer, car.sin + car.cos * car.rear_steer


@inner
def _set_pose(car: Struct, centre_x: float, centre_y: float, heading: float) -> None:
    """Put every part in place around the centre of mass."""
    cos, sin = math.cos(heading), math.sin(heading)
    car.heading, car.cos, car.sin = heading, cos, sin
    car.x, car.y = centre_x + sin * _CENTRE_Y, centre_y - cos * _CENTRE_Y
    square = car.steer * car.steer  # below 0.22, where these series are good to 1e-7
    car.steer_cos = 1 - square * (1 / 2 - square * (1 / 24 - square * (1 / 720)))
    car.steer_sin = car.steer * (1 - square * (1 / 6 - square * (1 / 120 - square * (1 / 5040))))
    for wheel in range(4):
        car.wheel_x[wheel] = car.x + cos * WHEEL_X[wheel] - sin * WHEEL_Y[wheel]
        car.wheel_y[wheel] = car.y + sin * WHEEL_X[wheel] + cos * WHEEL_Y[wheel]


@inner
def create_car(car: Struct, x: float, y: float, heading: float) -> None:
    """A car at rest as Gymnasium makes it: the hull is turned, but the wheels' offsets are not."""
    car.velocity_x = car.velocity_y = car.yaw_rate = car.throttle = car.steer = car.steer_rate = car.rear_steer = 0.0
    _set_pose(car, x - math.sin(heading) * _CENTRE_Y, y + math.cos(heading) * _CENTRE_Y, heading)
    for wheel in range(4):
        car.wheel_x[wheel], car.wheel_y[wheel] = x + WHEEL_X[wheel], y + WHEEL_Y[wheel]
        car.wheel_velocity_x[wheel] = car.wheel_velocity_y[wheel] = car.spin[wheel] = car.roll[wheel] = 0.0


@inner
def pull_wheels_in(car: Struct) -> None:
    """Close the hinges of a new car one after another, as Box2D's position solver does. It nudges the hull."""
    x, y, heading = car.x - car.sin * _HULL_CENTRE_Y, car.y + car.cos * _HULL_CENTRE_Y, car.heading
    softness, turning = 1 / _HULL_MASS + 1 / _WHEEL_MASS, 1 / _HULL_INERTIA
    for _ in range(6):
        for wheel in range(3, -1, -1):
            cos, sin, forward = math.cos(heading), math.sin(heading), WHEEL_Y[wheel] - _HULL_CENTRE_Y
            arm_x, arm_y = cos * WHEEL_X[wheel] - sin * forward, sin * WHEEL_X[wheel] + cos * forward
            gap_x, gap_y = car.wheel_x[wheel] - x - arm_x, car.wheel_y[wheel] - y - arm_y
            turn = turning * (arm_x * gap_y - arm_y * gap_x) / (softness + turning * (arm_x**2 + arm_y**2))
            pull_x, pull_y = (gap_x + turn * arm_y) / softness, (gap_y - turn * arm_x) / softness
            x, y, heading = x + pull_x / _HULL_MASS, y + pull_y / _HULL_MASS, heading + turn
            car.wheel_x[wheel] -= pull_x / _WHEEL_MASS
            car.wheel_y[wheel] -= pull_y / _WHEEL_MASS
    car.steer = car.rear_steer = car.heading - heading  # the wheels themselves did not turn
    _set_pose(car, x + math.sin(heading) * _HULL_ARM, y - math.cos(heading) * _HULL_ARM, heading)


@inlined
def _tyre_impulse(car: Struct, wheel: int, brake: float) -> tuple[float, float]:
    """Spin one wheel up or down, and return what the ground gives it in this step."""
    spin = car.spin[wheel]
    if wheel >= 2:
        spin += STEP_SECONDS * _ENGINE_POWER / _WHEEL_SPIN_INERTIA * car.throttle / (abs(spin) + 5.0)
    loss = math.inf if brake >= _BRAKE_LOCKS_AT else _BRAKE_SPIN_LOSS * max(brake, 0.0)
    spin -= min(max(spin, -loss), loss)
    car.roll[wheel] += spin * STEP_SECONDS

    axle_x, axle_y = wheel_axle(car, wheel)
    velocity_x, velocity_y = car.wheel_velocity_x[wheel], car.wheel_velocity_y[wheel]
    slip_forward = spin * WHEEL_RADIUS - (axle_x * velocity_y - axle_y * velocity_x)
    slip_right = -(axle_x * velocity_x + axle_y * velocity_y)
    grip = _GRASS_GRIP + (_ROAD_GRIP - _GRASS_GRIP) * car.on_road[wheel]
    per_slip = STEP_SECONDS * min(_TYRE_STIFFNESS, grip / math.sqrt(slip_forward**2 + slip_right**2))
    forward, right = slip_forward * per_slip, slip_right * per_slip
    car.spin[wheel] = spin - forward * (WHEEL_RADIUS / _WHEEL_SPIN_INERTIA)
    return right * axle_x - forward * axle_y, right * axle_y + forward * axle_x


@inlined
def _turn_wheels(car: Struct, target: float) -> float:
    """Move the steering one step towards `target`. Returns the change in its rate."""
    rate = min(max((target - car.steer) / STEP_SECONDS, -_MAX_STEER_RATE), _MAX_STEER_RATE)
    at_the_stop = abs(car.steer) >= _STEER_STOP
    if at_the_stop and rate * car.steer > 0:
        rate = 0.0
    car.steer += rate * STEP_SECONDS
    if at_the_stop:
        car.steer = min(max(car.steer, -_STEER_STOP - _STOP_PLAY), _STEER_STOP + _STOP_PLAY)
    car.rear_steer = 0.0
    change, car.steer_rate = rate - car.steer_rate, rate
    return change


@inlined
def _capped(velocity_x: float, velocity_y: float) -> tuple[float, float]:
    square = velocity_x**2 + velocity_y**2
    if square <= TOP_SPEED**2:
        return velocity_x, velocity_y
    scale = TOP_SPEED / math.sqrt(square)
    return velocity_x * scale, velocity_y * scale


@inner
def move(car: Struct, steer: float, gas: float, brake: float) -> None:
    """Advance one step. The controls are those of Gymnasium's continuous action."""
    car.throttle = min(min(max(gas, 0.0), 1.0), car.throttle + _THROTTLE_RISE)
    centre_x, centre_y = car.x - car.sin * _CENTRE_Y, car.y + car.cos * _CENTRE_Y
    hull_x, hull_y = -car.sin * _HULL_ARM, car.cos * _HULL_ARM

    momentum_x, momentum_y = _HULL_MASS * car.velocity_x, _HULL_MASS * car.velocity_y
    angular = _OWN_INERTIA * car.yaw_rate + hull_x * momentum_y - hull_y * momentum_x
    for wheel in range(4):
        push_x, push_y = _tyre_impulse(car, wheel, brake)
        push_x += _WHEEL_MASS * car.wheel_velocity_x[wheel]
        push_y += _WHEEL_MASS * car.wheel_velocity_y[wheel]
        momentum_x, momentum_y = momentum_x + push_x, momentum_y + push_y
        angular += (car.wheel_x[wheel] - centre_x) * push_y - (car.wheel_y[wheel] - centre_y) * push_x
    angular -= 2 * _WHEEL_YAW_INERTIA * _turn_wheels(car, -steer)

    velocity_x, velocity_y = momentum_x * (1 / _MASS), momentum_y * (1 / _MASS)
    car.yaw_rate = yaw_rate = angular * (1 / (_OWN_INERTIA + _ORBIT_INERTIA))
    car.velocity_x, car.velocity_y = _capped(velocity_x - yaw_rate * hull_y, velocity_y + yaw_rate * hull_x)
    momentum_x, momentum_y = _HULL_MASS * car.velocity_x, _HULL_MASS * car.velocity_y
    for wheel in range(4):
        arm_x, arm_y = car.wheel_x[wheel] - centre_x, car.wheel_y[wheel] - centre_y
        wheel_x, wheel_y = _capped(velocity_x - yaw_rate * arm_y, velocity_y + yaw_rate * arm_x)
        car.wheel_velocity_x[wheel], car.wheel_velocity_y[wheel] = wheel_x, wheel_y
        momentum_x, momentum_y = momentum_x + _WHEEL_MASS * wheel_x, momentum_y + _WHEEL_MASS * wheel_y
    reach = STEP_SECONDS / _MASS
    _set_pose(car, centre_x + momentum_x * reach, centre_y + momentum_y * reach, car.heading + yaw_rate * STEP_SECONDS)
