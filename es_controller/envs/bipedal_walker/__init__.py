"""A compiled BipedalWalker without its lidar and foot contacts. docs/walker.md has the method and the accuracy."""

from es_controller.envs.bipedal_walker.preset import PRESET

PRESETS = [PRESET]
