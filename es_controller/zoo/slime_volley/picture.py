"""A frame of slime volleyball."""

import numpy as np
from PIL import Image, ImageDraw

from es_controller.zoo.slime_volley import game

_PIXELS, _SHOWN_HEIGHT, _SMOOTHING = 25, 20, 2  # a unit's pixels, before the picture is shrunk
_SKY, _EARTH, _NET, _BALL, _SLIMES = "#eaf2f8", "#6b705c", "#444444", "#d55e00", ("#e69f00", "#0072b2")


def picture_of(state: np.ndarray) -> np.ndarray:
    picture = Image.new("RGB", (round(2 * game.HALF_WIDTH * _PIXELS), _SHOWN_HEIGHT * _PIXELS), _SKY)
    draw = ImageDraw.Draw(picture)

    def around(x: float, y: float, across: float, up: float) -> list[float]:
        left, top = x - across + game.HALF_WIDTH, _SHOWN_HEIGHT - y - up
        return [_PIXELS * each for each in (left, top, left + 2 * across, top + 2 * up)]

    draw.rectangle(around(0, game.NET_HEIGHT / 2, game.NET_RADIUS, game.NET_HEIGHT / 2), _NET)
    draw.ellipse(around(0, game.NET_HEIGHT, game.NET_RADIUS, game.NET_RADIUS), _NET)
    draw.rectangle(around(0, 0, game.HALF_WIDTH, game.GROUND), _EARTH)
    for player, (slime, colour) in enumerate(zip((game.RIGHT, game.LEFT), _SLIMES, strict=True)):
        draw.pieslice(around(state[slime], state[slime + 1], game.SLIME_RADIUS, game.SLIME_RADIUS), 180, 360, colour)
        place = around((1 - 2 * player) * game.HALF_WIDTH / 2, _SHOWN_HEIGHT - 2, 0, 0)
        draw.text((place[0], place[1]), f"{state[game.POINTS + player]:.0f}", colour, anchor="mm", font_size=60)
    draw.ellipse(around(state[game.BALL], state[game.BALL + 1], game.BALL_RADIUS, game.BALL_RADIUS), _BALL)
    return np.asarray(picture.reduce(_SMOOTHING))
