"""A filmed episode as a GIF, an MP4, a report's clip or a window."""

import contextlib
import io
import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from es_controller.errors import UsageError, writing
from es_controller.reports.filming import Film
from es_controller.store.atomic import check_folder_of, write_atomically

_GIF_RATE, _GIF_WIDTH, _MAX_GIF_FRAMES = 20, 500, 5000  # all of a GIF's frames are held in memory
_CLIP_RATE, _CLIP_WIDTH, _CLIP_SECONDS = 13, 440, 4


def check_video_path(path: Path) -> None:
    if path.suffix.lower() not in (".gif", ".mp4"):
        raise UsageError(f"--video must end in .gif or .mp4, unlike {path}.")
    check_folder_of(path)


def write_video(film: Film, seed: int, path: Path) -> float:
    """Returns the episode's return."""
    content, earned = _gif(film, seed) if path.suffix.lower() == ".gif" else _mp4(film, seed, path)
    write_atomically(path, content)
    return earned


def _narrowed(picture: Image.Image, width: int) -> Image.Image:
    picture.thumbnail((width, width), Image.Resampling.BOX)
    return picture


def _animation(frames: list[Image.Image], seconds_each: float, kind: str, **options: Any) -> bytes:
    content = io.BytesIO()
    frames[0].save(
        content, kind, save_all=True, append_images=frames[1:], duration=round(1000 * seconds_each), loop=0, **options
    )
    return content.getvalue()


def _gif(film: Film, seed: int) -> tuple[bytes, float]:
    frames: list[Image.Image] = []

    def keep(picture: Image.Image) -> None:
        if len(frames) == _MAX_GIF_FRAMES:
            raise UsageError(f"The episode is too long for a GIF of at most {_MAX_GIF_FRAMES:,} frames. Use .mp4.")
        frames.append(_narrowed(picture, _GIF_WIDTH).quantize(128, Image.Quantize.MAXCOVERAGE))

    every = math.ceil(film.steps_per_second / _GIF_RATE)
    earned = film.play(seed, keep, every)
    return _animation(frames, every / film.steps_per_second, "gif"), earned


def _mp4(film: Film, seed: int, path: Path) -> tuple[bytes, float]:
    import imageio

    with writing(path), tempfile.TemporaryDirectory() as folder:
        draft = Path(folder) / "draft.mp4"
        with imageio.get_writer(draft, fps=film.steps_per_second, macro_block_size=2) as writer:
            earned = film.play(seed, lambda picture: writer.append_data(_even_sided(picture)))
        return draft.read_bytes(), earned


def _even_sided(picture: Image.Image) -> np.ndarray:
    """As H.264 needs it."""
    return np.asarray(picture.crop((0, 0, picture.width + picture.width % 2, picture.height + picture.height % 2)))


def clip_webp(film: Film, seed: int) -> bytes:
    """The first seconds of an episode."""
    frames: list[Image.Image] = []
    every, steps = math.ceil(film.steps_per_second / _CLIP_RATE), round(_CLIP_SECONDS * film.steps_per_second)
    film.play(seed, lambda picture: frames.append(_narrowed(picture, _CLIP_WIDTH)), every, steps)
    return _animation(frames, every / film.steps_per_second, "webp", quality=60, method=1)


class _WindowClosed(BaseException):
    pass


class Window:
    """Making one checks that there is a display."""

    def __init__(self) -> None:
        import pygame

        self._pygame = pygame
        with contextlib.suppress(pygame.error):
            pygame.display.init()
        if not pygame.display.get_init() or pygame.display.get_driver() in ("offscreen", "dummy"):
            raise UsageError("--render needs a display, and there is none. Use --video FILE instead.")

    def show(self, film: Film, seed: int) -> None:
        """Until the episode ends or the window is closed."""
        pygame, clock = self._pygame, self._pygame.time.Clock()

        def present(picture: Image.Image) -> None:
            pygame.display.init()  # closing an environment may have ended it
            screen = pygame.display.get_surface() or pygame.display.set_mode(picture.size)
            pygame.display.set_caption(f"es-eval, seed {seed}")
            screen.blit(pygame.image.frombytes(picture.tobytes(), picture.size, "RGB"), (0, 0))
            pygame.display.flip()
            if any(event.type == pygame.QUIT for event in pygame.event.get()):
                raise _WindowClosed
            clock.tick(film.steps_per_second)

        with contextlib.suppress(_WindowClosed):
            film.play(seed, present)
        pygame.display.quit()
