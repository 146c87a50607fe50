"""The rules: which tiles the wheels touch, what that earns, and when an episode ends."""

from es_controller.kernels.jit import Struct, inlined, inner
from es_controller.kernels.lanes import WIDTH, Lanes, fused, higher, less_bits, load, lower, magnitude, spread
from es_controller.zoo.car_racing.names import LAP_SHARE
from es_controller.zoo.car_racing.physics import (
    WHEEL_HALF_WIDTH,
    WHEEL_RADIUS,
    create_car,
    move,
    pull_wheels_in,
    wheel_axle,
)
from es_controller.zoo.car_racing.track import FIELD_REACH, MAX_TILES

RACING, LAP_FINISHED, LEFT_THE_FIELD = range(3)
STEP_COST = 0.1

_LAP_REWARD = 1000.0
_LEAVING_REWARD = -100.0
_SKIN = 0.02  # Box2D counts polygons this close as touching
_CAR_RADIUS = 2.7  # to the furthest corner of a wheel


@inlined
def _gaps(car: Struct, wheel: int, track: Struct, first: int) -> Lanes:
    """The widest gap that a side of the tile or the wheel leaves between the two, for 16 tiles. Negative is overlap."""
    axle_x, axle_y = wheel_axle(car, wheel)
    x, y = car.wheel_x[wheel], car.wheel_y[wheel]
    gap = rightmost = foremost = spread(-1e9)
    leftmost = rearmost = spread(1e9)
    for corner in range(4):
        at = corner * MAX_TILES + first
        normal_x, normal_y = load(track.normal_x, at), load(track.normal_y, at)
        sideways = magnitude(fused(normal_x, axle_x, normal_y * axle_y))
        lengthways = magnitude(fused(normal_y, axle_x, normal_x * -axle_y))
        wheel_reach = fused(sideways, WHEEL_HALF_WIDTH, fused(lengthways, WHEEL_RADIUS, load(track.normal_offset, at)))
        gap = higher(gap, fused(normal_x, x, normal_y * y) - wheel_reach)

        to_x, to_y = load(track.corner_x, at) - x, load(track.corner_y, at) - y
        right, forward = fused(to_x, axle_x, to_y * axle_y), fused(to_y, axle_x, to_x * -axle_y)
        leftmost, rightmost = lower(leftmost, right), higher(rightmost, right)
        rearmost, foremost = lower(rearmost, forward), higher(foremost, forward)
    gap = higher(gap, higher(leftmost, 0.0 - rightmost) - WHEEL_HALF_WIDTH)
    return higher(gap, higher(rearmost, 0.0 - foremost) - WHEEL_RADIUS)


@inner
def _touch_tiles(car: Struct, track: Struct) -> int:
    """Score the tiles that a wheel reaches for the first time. Returns a bit for each wheel on the road."""
    wheels_on_road = 0
    x, y = spread(car.x), spread(car.y)
    for first in range(0, track.tiles, WIDTH):
        to_x, to_y = load(track.middle_x, first) - x, load(track.middle_y, first) - y
        reach = load(track.radius, first) + _CAR_RADIUS
        near = less_bits(fused(to_x, to_x, to_y * to_y), reach * reach)
        if not near:
            continue
        touched = 0
        for wheel in range(4):
            gaps = _gaps(car, wheel, track, first)
            wheels_on_road |= int(less_bits(gaps, _SKIN) & near != 0) << wheel
            touched |= less_bits(gaps, _SKIN - car.margin) & near
        new = touched & ~int(car.visited[first // WIDTH])
        car.visited[first // WIDTH] |= touched
        if first == 0 and new & 1 and (car.tiles_visited + 1) / track.tiles > LAP_SHARE:
            car.lap_closed = 1
        while new:
            new &= new - 1
            car.tiles_visited += 1
            car.score += _LAP_REWARD / track.tiles
    return wheels_on_road


@inlined
def _set_grip(car: Struct, wheels_on_road: int) -> None:
    for wheel in range(4):
        car.on_road[wheel] = (wheels_on_road >> wheel) & 1


@inner
def start(car: Struct, track: Struct) -> None:
    """Put the car on the start line. The tiles under it are paid with the first step."""
    car.score = 0.0
    car.steps = car.tiles_visited = car.lap_closed = 0
    for group in range(len(car.visited)):
        car.visited[group] = 0
    create_car(car, track.start_x, track.start_y, track.start_heading)
    _set_grip(car, _touch_tiles(car, track))
    pull_wheels_in(car)


@inner
def step(car: Struct, track: Struct, steer: float, gas: float, brake: float) -> tuple[float, int]:
    """Returns the reward and the state of the race."""
    paid = car.score if car.steps else 0.0
    # Box2D looks for contacts before it moves the bodies, and after the tyre forces were set: grip lags a step.
    wheels_on_road = _touch_tiles(car, track)
    move(car, steer, gas, brake)
    _set_grip(car, wheels_on_road)
    car.steps += 1
    car.score -= STEP_COST
    if max(abs(car.x), abs(car.y)) > FIELD_REACH:
        return _LEAVING_REWARD, LEFT_THE_FIELD
    return car.score - paid, LAP_FINISHED if car.lap_closed or car.tiles_visited == track.tiles else RACING
