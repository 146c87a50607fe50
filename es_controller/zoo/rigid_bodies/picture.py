"""A plain picture of a machine on its ground."""

import numpy as np
from PIL import Image, ImageDraw

from es_controller.zoo.rigid_bodies.ground import END, HALF_DEPTH, HALF_LENGTH, START, X
from es_controller.zoo.rigid_bodies.simulator import MachineSimulator

_SIZE, _PIXELS_A_METRE = (600, 400), 30
_SKY, _EARTH, _BOX, _HULL, _LIMB = "#dce6f5", "#6b9950", "#f4f4f0", "#5a3fb0", "#b0607a"


def picture(simulator: MachineSimulator, cells: np.ndarray, left: float) -> np.ndarray:
    """Of the first episode, whose ground has these cells. `left` is the place of the picture's left side, in metres."""
    image = Image.new("RGB", _SIZE, _SKY)

    def fill(corners: np.ndarray | list, colour: str, outline: str | None = None) -> None:
        pixels = (np.array(corners) - (left, 0)) * (_PIXELS_A_METRE, -_PIXELS_A_METRE) + (0, _SIZE[1])
        ImageDraw.Draw(image).polygon(pixels.ravel().tolist(), colour, outline)

    heights, width = [*cells[:, 0, START], cells[-1, 0, END]], len(cells) * simulator.spacing
    fill([(0, 0), *((point * simulator.spacing, height) for point, height in enumerate(heights)), (width, 0)], _EARTH)
    for x, half, top, bottom in np.unique(cells[cells[..., HALF_DEPTH] > 0][:, [X, HALF_LENGTH, START, END]], axis=0):
        fill([(x - half, top), (x + half, top), (x + half, bottom), (x - half, bottom)], _BOX, "grey")
    parts, bodies = simulator.world.engine["parts"][0], simulator.world.blocks["bodies"][0]
    for number in reversed(range(len(parts))):
        sides = parts[number]["sides"][: parts[number]["side_count"]]
        x, y, cos, sin = (bodies[number][name][0] for name in ("x", "y", "cos", "sin"))
        corners = np.c_[sides["corner_x"], sides["corner_y"]] @ [[cos, sin], [-sin, cos]] + (x, y)
        fill(corners, _LIMB if number else _HULL, "black")
    return np.array(image)
