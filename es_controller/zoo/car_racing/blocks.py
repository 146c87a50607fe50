"""The picture that a policy trains on: 16 x 16 block means of the observation's luma, drawn at that size."""

import functools

import numpy as np

from es_controller.kernels.jit import Struct, aligned_zeros, inner, kernel, new_struct
from es_controller.kernels.lanes import WIDTH, fused, load, lower, spread, store
from es_controller.policies.observations import GRID, LUMA
from es_controller.zoo.car_racing import scene
from es_controller.zoo.car_racing.dashboard import BAR_COLOURS, BARS, bar_boxes, box_cover
from es_controller.zoo.car_racing.physics import CAR
from es_controller.zoo.car_racing.raster import HULL, RED_KERB, ROAD, TREAD, TYRE, WHITE_KERB, canvas_type, take
from es_controller.zoo.car_racing.scene import ZOOM_STEPS, aim_camera, draw_car, draw_road, ground_axis, ground_cover

CANVAS = canvas_type(GRID, GRID)


def _luma(colour: tuple[float, float, float]) -> float:
    return float(np.dot(colour, LUMA))


_FIELD, _PATCH = _luma(scene.FIELD_COLOUR), _luma(scene.PATCH_COLOUR)
_ROAD = _luma(scene.ROAD_COLOUR) + sum(scene.SHADES) / 3
_WHITE, _RED, _HULL, _TREAD = map(_luma, (scene.WHITE, scene.RED, scene.HULL_COLOUR, scene.TREAD_COLOUR))
_BARS = tuple(map(_luma, BAR_COLOURS))
_SHOWS_THROUGH, _ADDS = range(2)
_PLANE = GRID * GRID


@functools.cache
def car_overlays() -> np.ndarray:
    """The car at each step of the zoom, averaged over the roll of its wheels. It stands still in the picture."""
    overlays = aligned_zeros((ZOOM_STEPS + 1) * 2 * _PLANE).reshape(-1, 2, GRID, GRID)
    cars, canvas = new_struct(CAR), new_struct(CANVAS)
    rolls = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    for steps, overlay in enumerate(overlays):
        canvas["change"] = 0
        for roll in rolls:
            cars["steps"], cars["roll"] = steps, roll
            _draw_car(canvas, cars)
        cover = np.cumsum(canvas["change"][0], axis=1) / len(rolls)
        rows = GRID * scene.SCENE_HEIGHT // scene.WINDOW_HEIGHT
        overlay[_SHOWS_THROUGH, :rows] = (1 - cover[TYRE] - cover[HULL])[:rows]
        overlay[_ADDS, :rows] = (cover[TREAD] * _TREAD + cover[HULL] * _HULL)[:rows]
    return overlays


@kernel
def _draw_car(canvases: np.ndarray, cars: np.ndarray) -> None:
    draw_car(canvases[0], cars[0])


@inner
def draw_blocks(canvas: Struct, car: Struct, track: Struct, overlays: np.ndarray, blocks: np.ndarray) -> None:
    draw_road(canvas, car, track, False)
    camera = aim_camera(canvas, car.steps)
    along_x, along_y = ground_axis(camera, car.x, car.cos, -car.sin), ground_axis(camera, car.y, car.sin, car.cos)
    overlay = min(car.steps, ZOOM_STEPS) * 2 * _PLANE
    road = white = red = spread(0.0)
    for row in range(camera.rows):
        field_x, stripes_x = ground_cover(along_x, row, 0)
        field_y, stripes_y = ground_cover(along_y, row, 0)
        ground = fused(stripes_x * stripes_y, _PATCH - _FIELD, field_x * field_y * _FIELD)
        road = road + take(canvas, ROAD, row, 0)
        white = white + take(canvas, WHITE_KERB, row, 0)
        red = red + take(canvas, RED_KERB, row, 0)
        luma = fused(lower(road, 1.0), _ROAD - ground, ground)  # a track may cross itself
        luma = fused(white, _WHITE - ground, fused(red, _RED - ground, luma))
        at = overlay + row * WIDTH
        store(blocks, row * WIDTH, fused(luma, load(overlays, at), load(overlays, at + _PLANE)))

    boxes = bar_boxes(car)
    for row in range(camera.rows, GRID):
        luma = spread(0.0)
        for bar in range(BARS):
            luma = fused(box_cover(camera, boxes[bar], row, 0), _BARS[bar], luma)
        store(blocks, row * WIDTH, luma)
