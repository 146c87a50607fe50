"""Training aids: all that makes a training episode differ from a test. They set its conditions, and judge it."""

import math
from dataclasses import dataclass, field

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

    def judge(self, metrics: dict[str, float], last_reward: float, info: Info, generation: int) -> None:
        """Add the aided return of a finished episode, and whether it has failed."""
        general, earned = self.general, metrics[RETURN]
        if not math.isfinite(earned):
            metrics.update({RETURN: math.nan, AIDED_RETURN: math.nan, FAILED: True})
            return
        refund = general.fall_refund if last_reward == -general.fall_refund else 0.0
        metrics[AIDED_RETURN] = earned + refund + general.reward_shift * metrics[STEPS]
        metrics[RETURN], metrics[FAILED] = info.get(UNSHAPED_RETURN, earned), math.nan
        if self.of_simulator:
            self.of_simulator.judge(metrics, info, generation)
        if general.replay_below is not None:
            metrics[FAILED] = metrics[RETURN] < general.replay_below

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
