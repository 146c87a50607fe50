"""Full RGB frames of any size."""

import numpy as np

from es_controller.kernels.jit import Struct, inlined, inner, kernel, new_struct
from es_controller.kernels.lanes import WIDTH, Lanes, fused, lower, lowest_bit, spread, store_pixels
from es_controller.zoo.car_racing import raster, scene
from es_controller.zoo.car_racing.dashboard import BAR_COLOURS, BARS, bar_boxes, box_cover
from es_controller.zoo.car_racing.raster import canvas_type, clamp, take, take_rows
from es_controller.zoo.car_racing.scene import aim_camera, draw_car, draw_road, ground_axis, ground_cover
from es_controller.zoo.car_racing.score_text import score_patch

OBSERVATION_SIDE = 96

_BLACK = (0.0, 0.0, 0.0)

Colours = tuple[Lanes, Lanes, Lanes]  # red, green and blue of 16 pixels


class Painter:
    def __init__(self, width: int, height: int) -> None:
        self._width, self._height = width, height
        self._canvas = new_struct(canvas_type(width, height))
        self._shape = (height, self._canvas["change"].shape[-1], 3)

    def paint(self, cars: np.ndarray, tracks: np.ndarray, score: float) -> np.ndarray:
        """A new (height, width, 3) uint8 frame."""
        frame = np.empty(self._shape, np.uint8)
        paint(self._canvas, cars, tracks, frame, *score_patch(f"{score:04.0f}", self._width, self._height))
        return frame if self._shape[1] == self._width else frame[:, : self._width].copy()


@inlined
def _with_layer(picture: Colours, cover: Lanes, colour: tuple, hidden: Colours) -> Colours:
    """Where `cover` says, `colour` takes the place of `hidden`."""
    return (
        fused(cover, colour[0] - hidden[0], picture[0]),
        fused(cover, colour[1] - hidden[1], picture[1]),
        fused(cover, colour[2] - hidden[2], picture[2]),
    )


@inlined
def _grass(along_x: scene.Ground, along_y: scene.Ground, row: int, column: int) -> Colours:
    (field_x, stripes_x), (field_y, stripes_y) = ground_cover(along_x, row, column), ground_cover(along_y, row, column)
    field, colour = field_x * field_y, scene.FIELD_COLOUR
    plain = field * colour[0], field * colour[1], field * colour[2]
    return _with_layer(plain, stripes_x * stripes_y, scene.PATCH_COLOUR, colour)


@inlined
def _byte(level: Lanes) -> Lanes:
    return clamp(level + 0.5, 0.0, 255.0)


@inner
def _paint_scene(canvas: Struct, car: Struct, frame: np.ndarray) -> None:
    camera = aim_camera(canvas, car.steps)
    along_x, along_y = ground_axis(camera, car.x, car.cos, -car.sin), ground_axis(camera, car.y, car.sin, car.cos)
    columns = frame.shape[1]
    for column in range(0, columns, WIDTH):
        asphalt = shade = white = red = tyre = tread = hull = spread(0.0)
        # Most of a picture is grass, and reading blank layers there would take most of the time.
        road_top, road_bottom = take_rows(canvas, raster.ROAD, raster.ROAD_SHADE, column)
        kerb_top, kerb_bottom = take_rows(canvas, raster.WHITE_KERB, raster.RED_KERB, column)
        car_top, car_bottom = take_rows(canvas, raster.TYRE, raster.HULL, column)
        for row in range(camera.rows):
            picture = grass = _grass(along_x, along_y, row, column)
            if road_top <= row < road_bottom:
                asphalt = asphalt + take(canvas, raster.ROAD, row, column)
                shade = shade + take(canvas, raster.ROAD_SHADE, row, column)
                shaded = grass[0] + shade, grass[1] + shade, grass[2] + shade
                picture = _with_layer(shaded, lower(asphalt, 1.0), scene.ROAD_COLOUR, grass)
            if kerb_top <= row < kerb_bottom:
                white = white + take(canvas, raster.WHITE_KERB, row, column)
                red = red + take(canvas, raster.RED_KERB, row, column)
                picture = _with_layer(_with_layer(picture, red, scene.RED, grass), white, scene.WHITE, grass)
            if car_top <= row < car_bottom:
                tyre = tyre + take(canvas, raster.TYRE, row, column)
                tread = tread + take(canvas, raster.TREAD, row, column)
                hull = hull + take(canvas, raster.HULL, row, column)
                picture = _with_layer(picture, lower(tyre + hull, 1.0), _BLACK, picture)
                picture = _with_layer(picture, hull, scene.HULL_COLOUR, _BLACK)
                picture = _with_layer(picture, tread, scene.TREAD_COLOUR, _BLACK)
            store_pixels(frame, (row * columns + column) * 3, _byte(picture[0]), _byte(picture[1]), _byte(picture[2]))


@inner
def _paint_dashboard(canvas: Struct, car: Struct, frame: np.ndarray) -> None:
    camera = aim_camera(canvas, car.steps)
    boxes = bar_boxes(car)
    rows, columns, _ = frame.shape
    for column in range(0, columns, WIDTH):
        here = 0
        for bar in range(BARS):
            left, right = boxes[bar][0] * camera.scale_x, boxes[bar][1] * camera.scale_x
            here |= int(left < column + WIDTH and right > column) << bar
        for row in range(camera.rows, rows):
            picture, bars = (spread(0.0), spread(0.0), spread(0.0)), here
            while bars:
                bar, bars = lowest_bit(bars), bars & (bars - 1)
                picture = _with_layer(picture, box_cover(camera, boxes[bar], row, column), BAR_COLOURS[bar], _BLACK)
            store_pixels(frame, (row * columns + column) * 3, _byte(picture[0]), _byte(picture[1]), _byte(picture[2]))


@kernel
def paint(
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
