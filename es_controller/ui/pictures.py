"""Small arrays as pictures for people."""

import numpy as np
from PIL import Image


def as_image(picture: np.ndarray, side: int) -> Image.Image:
    """Levels from 0 to 1, enlarged. Unless it has three channels, it is their mean in grey."""
    levels = picture if picture.shape[-1] == 3 else picture.mean(axis=2)
    image = Image.fromarray((levels.clip(0, 1) * 255 + 0.5).astype(np.uint8))
    return image.resize((side, side), Image.Resampling.NEAREST)
