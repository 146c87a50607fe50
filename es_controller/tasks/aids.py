"""Training aids: all that makes a training episode differ from a test. They set its conditions, and judge it."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from es_controller.config.settings import AidSettings
from es_controller.core.backend import SimulatorAids
from es_controller.core.environment import NEVER, Conditions, Info
from es_controller.core.metrics import AIDED_RETURN, FAILED, RETURN, STEPS
from es_controller.support.units import counted

UNSHAPED_RETURN = "es_controller.unshaped_return"  # in the `info` of an episode whose rewards a wrapper has shaped


@dataclass(frozen=True)
class Aids:
    general: AidSettings = field(default_factory=AidSettings)
    of_simulator: SimulatorAids | None = None

    def step_limit(self, generation: int) -> int | None:
        own = self.of_simulator.step_limit(generation) if self.of_simulator else None
        return min(filter(None, [self.general.max_steps, own]), default=None)

    def conditions(self, seed: int, step_limit: int, generation: int) -> Conditions:
        general = self.general
        return Conditions(seed, step_limit, general.stall_steps or NEVER, general.train_action_noise, generation)

    def judge(
        self, metrics: dict[str, np.ndarray], last_rewards: np.ndarray, infos: Sequence[Info], generation: int
    ) -> None:
        """Add the aided return of each finished episode, and whether it has failed."""
        general, is_valid = self.general, np.isfinite(metrics[RETURN])
        earned = np.where(is_valid, metrics[RETURN], math.nan)
        refunds = general.fall_refund * (last_rewards == -general.fall_refund)
        metrics[AIDED_RETURN] = earned + refunds + general.reward_shift * metrics[STEPS]
        metrics[RETURN], metrics[FAILED] = earned, np.where(is_valid, math.nan, 1)
        for episode, info in itertools.compress(enumerate(infos), is_valid.tolist()):
            if UNSHAPED_RETURN in info:
                earned[episode] = info[UNSHAPED_RETURN]
            if self.of_simulator:
                own = {name: values.item(episode) for name, values in metrics.items()}
                self.of_simulator.judge(own, info, generation)
                for name, values in metrics.items():
                    values[episode] = own[name]
        if general.replay_below is not None:
            metrics[FAILED] = ~is_valid | (earned < general.replay_below)

    def describe(self) -> list[str]:
        """A phrase for each aid in use."""
        general = self.general
        phrases = {
            "max_steps": f"training episodes cut at {counted(general.max_steps or 0, 'step')}",
            "stall_steps": f"a cut-off after {counted(general.stall_steps, 'step')} without progress",
            "reward_shift": f"a reward shift of {general.reward_shift:+g} a step",
            "train_action_noise": f"action noise of {general.train_action_noise:g}",
            "fall_refund": f"no penalty of {general.fall_refund:g} for a fall",
            "replay": f"{general.replay:.0%} of the seeds replayed from failures",
        }
        own = self.of_simulator.describe() if self.of_simulator else []
        return [*(phrase for name, phrase in phrases.items() if getattr(general, name)), *own]
