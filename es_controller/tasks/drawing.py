"""Whether an environment can be drawn, on a machine that may have no display."""

import ctypes.util
import os
import sys

import gymnasium


def is_mujoco(env: gymnasium.Env) -> bool:
    return hasattr(env.unwrapped, "mujoco_renderer")


def obstacle(env: gymnasium.Env) -> str | None:
    if "rgb_array" not in env.metadata.get("render_modes", ()):
        return "it has no render mode 'rgb_array'"
    if _needs_osmesa(env) and not ctypes.util.find_library("OSMesa"):
        return "without a display, MuJoCo needs OSMesa (apt-get install libosmesa6), or on a GPU MUJOCO_GL=egl"
    return None


def prepare(env: gymnasium.Env) -> None:
    """Where there is no display, SDL complains while it looks for one, and MuJoCo may end the process."""
    if _has_no_display():
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    if _needs_osmesa(env):
        os.environ["MUJOCO_GL"] = "osmesa"


def _needs_osmesa(env: gymnasium.Env) -> bool:
    return _has_no_display() and is_mujoco(env) and "MUJOCO_GL" not in os.environ


def _has_no_display() -> bool:
    return sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
