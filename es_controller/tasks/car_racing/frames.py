"""Full RGB frames of any size."""

import functools
import os

import numpy as np

from es_controller.compiled.jit import Record, inlined, inner, kernel, new_record
from es_controller.compiled.lanes import WIDTH, Lanes, fused, lower, spread, store_pixels
from es_controller.tasks.car_racing import raster, scene
from es_controller.tasks.car_racing.dashboard import BAR_COLOURS, BARS, bar_boxes, box_cover
from es_controller.tasks.car_racing.raster import canvas_type, clamp, take
from es_controller.tasks.car_racing.scene import aim_camera, draw_car, draw_road, ground_axis, ground_cover

_SCORE_CENTRE, _SCORE_FONT_SIZE = (60, 750), 42  # dots


class Painter:
    def __init__(self, width: int, height: int) -> None:
        self._width, self._height = width, height
        self._canvas = new_record(canvas_type(width, height))
        self._shape = (height, self._canvas["change"].shape[-1], 3)

    def paint(self, cars: np.ndarray, tracks: np.ndarray, score: float) -> np.ndarray:
        """A new (height, width, 3) uint8 frame."""
        frame = np.empty(self._shape, np.uint8)
        _paint(self._canvas, cars, tracks, frame, *_score_patch(f"{score:04.0f}", self._width, self._height))
        return frame if self._shape[1] == self._width else frame[:, : self._width].copy()


@functools.lru_cache(maxsize=4096)
def _score_patch(text: str, width: int, height: int) -> tuple[np.ndarray, int, int]:
    """The score in pygame's own font, shrunk to the frame: grey levels, and the row and column where they begin."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame

    pygame.font.init()
    surface = pygame.font.Font(pygame.font.get_default_font(), _SCORE_FONT_SIZE).render(text, True, "white", "black")
    place = surface.get_rect(center=_SCORE_CENTRE)
    row, down = _shrinking(place.top, place.height, height / scene.WINDOW_HEIGHT)
    column, across = _shrinking(place.left, place.width, width / scene.WINDOW_WIDTH)
    return (down @ pygame.surfarray.array_red(surface).T @ across.T).astype(np.uint8), row, column


@functools.cache
def _shrinking(first_dot: int, dots: int, scale: float) -> tuple[int, np.ndarray]:
    """The first pixel that a run of dots touches, and the (pixels, dots) matrix of their overlaps."""
    edges = (first_dot + np.arange(dots + 1)) * scale
    pixels = np.arange(max(int(edges[0]), 0), int(edges[-1]) + 1)[:, None]
    return int(pixels[0, 0]), np.diff(np.clip(edges, pixels, pixels + 1), axis=1)


@inlined
def _channel(channel: int, ground: tuple, road: tuple, vehicle: tuple) -> Lanes:
    (field, patches), (asphalt, shade, white, red), (tyre, tread, hull) = ground, road, vehicle
    grass = scene.FIELD_COLOUR[channel]
    below = fused(patches, scene.PATCH_COLOUR[channel] - grass, field * grass)
    level = fused(lower(asphalt, 1.0), scene.ROAD_COLOUR[channel] - below, below) + shade
    level = fused(white, scene.WHITE[channel] - below, fused(red, scene.RED[channel] - below, level))
    level = level * (1.0 - lower(tyre + hull, 1.0))
    level = fused(tread, scene.TREAD_COLOUR[channel], fused(hull, scene.HULL_COLOUR[channel], level))
    return clamp(level + 0.5, 0.0, 255.0)


@inner
def _paint_scene(canvas: Record, car: Record, frame: np.ndarray) -> None:
    camera = aim_camera(canvas, car.steps)
    along_x, along_y = ground_axis(camera, car.x, car.cos, -car.sin), ground_axis(camera, car.y, car.sin, car.cos)
    columns = frame.shape[1]
    for column in range(0, columns, WIDTH):
        asphalt = shade = white = red = tyre = tread = hull = spread(0.0)
        for row in range(camera.rows):
            field_x, stripes_x = ground_cover(along_x, row, column)
            field_y, stripes_y = ground_cover(along_y, row, column)
            asphalt = asphalt + take(canvas, raster.ROAD, row, column)
            shade = shade + take(canvas, raster.ROAD_SHADE, row, column)
            white = white + take(canvas, raster.WHITE_KERB, row, column)
            red = red + take(canvas, raster.RED_KERB, row, column)
            tyre = tyre + take(canvas, raster.TYRE, row, column)
            tread = tread + take(canvas, raster.TREAD, row, column)
            hull = hull + take(canvas, raster.HULL, row, column)
            layers = (field_x * field_y, stripes_x * stripes_y), (asphalt, shade, white, red), (tyre, tread, hull)
            at = (row * columns + column) * 3
            store_pixels(frame, at, _channel(0, *layers), _channel(1, *layers), _channel(2, *layers))


@inner
def _paint_dashboard(canvas: Record, car: Record, frame: np.ndarray) -> None:
    camera = aim_camera(canvas, car.steps)
    boxes = bar_boxes(car)
    rows, columns, _ = frame.shape
    for row in range(camera.rows, rows):
        for column in range(0, columns, WIDTH):
            red = green = blue = spread(0.5)
            for bar in range(BARS):
                cover, colour = box_cover(camera, boxes[bar], row, column), BAR_COLOURS[bar]
                red, green, blue = (
                    fused(cover, colour[0], red),
                    fused(cover, colour[1], green),
                    fused(cover, colour[2], blue),
                )
            store_pixels(
                frame, (row * columns + column) * 3, lower(red, 255.0), lower(green, 255.0), lower(blue, 255.0)
            )


@kernel
def _paint(
    canvases: np.ndarray,
    cars: np.ndarray,
    tracks: np.ndarray,
    frame: np.ndarray,
    score: np.ndarray,
    top: int,
    left: int,
) -> None:
    canvas, car = canvases[0], cars[0]
    draw_road(canvas, car, tracks[0], True)
    draw_car(canvas, car)
    _paint_scene(canvas, car, frame)
    _paint_dashboard(canvas, car, frame)
    for row in range(score.shape[0]):
        for column in range(score.shape[1]):
            for channel in range(3):
                frame[top + row, left + column, channel] = max(
                    frame[top + row, left + column, channel], score[row, column]
                )
