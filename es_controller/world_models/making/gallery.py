"""Pictures of what a model has learned, made by the code that the workers run."""

import io

import numpy as np
from PIL import Image

from es_controller.core.environment import STEP_RESULT, Conditions
from es_controller.store.container import Arrays
from es_controller.ui.pictures import as_image
from es_controller.world_models.dream import Dream
from es_controller.world_models.inference.perception import Vision
from es_controller.world_models.inference.pictures import decode
from es_controller.world_models.model import WorldModel

_COLUMNS, _TILE, _GAP = 10, 96, 4
_DREAM_ROWS, _STEPS_APART = 4, 3


def reconstructions_png(model: WorldModel, episodes: Arrays) -> bytes:
    """Two rows of frames, each above the VAE's version of it."""
    frames = episodes["frames"]
    pictures = frames[np.linspace(0, len(frames) - 1, 2 * _COLUMNS, dtype=int)] / np.float32(255)
    pairs = zip(np.split(pictures, 2), np.split(decode(model, Vision(model)(pictures)), 2), strict=True)
    return _sheet(np.concatenate([row for pair in pairs for row in pair]))


def dream_png(model: WorldModel, episodes: Arrays) -> bytes:
    """Row by row, every third step of a dream in which recorded actions are replayed. It ignores the dream's end."""
    steps, dream = _DREAM_ROWS * _COLUMNS * _STEPS_APART, Dream(model, temperature=1.0)
    latents, result = np.zeros((steps, model.latent), np.float32), np.zeros(1, STEP_RESULT)
    dream.start([Conditions(0)])
    for step in range(steps):
        dream.observe(latents[step, None])
        dream.advance(episodes["actions"][step % len(episodes["actions"]), None], result)
    return _sheet(decode(model, latents[::_STEPS_APART]))


def _sheet(pictures: np.ndarray) -> bytes:
    pitch = _TILE + _GAP
    sheet = Image.new("RGB", (_COLUMNS * pitch + _GAP, len(pictures) // _COLUMNS * pitch + _GAP), "white")
    for number, picture in enumerate(pictures):
        row, column = divmod(number, _COLUMNS)
        sheet.paste(as_image(picture, _TILE), (_GAP + column * pitch, _GAP + row * pitch))
    content = io.BytesIO()
    sheet.save(content, "png")
    return content.getvalue()
