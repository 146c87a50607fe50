"""Slime volleyball, as a plant for two players. docs/agents.md has the rules and the agreement with the original."""

import dataclasses

from es_controller.tasks.backends.fast_forms import COMPILED
from es_controller.tasks.task import OWN_GAMES
from es_controller.zoo.preset import read_preset
from es_controller.zoo.slime_volley.game import SlimeVolley

PRESETS = [read_preset(__file__, "slime_volley", dataclasses.replace(COMPILED, check=None))]
OWN_GAMES[PRESETS[0].env_id] = SlimeVolley
