"""Training aids that need nothing but the rewards, and so work on any Gymnasium environment."""

import math
from dataclasses import dataclass

from es_controller.core.aids import Aids, PlayedEpisode, Verdict


@dataclass(frozen=True)
class RewardAids(Aids):
    fall_refund: float = 0.0  # given back when the last reward is minus this much: else the search learns to stand
    step_cost: float = 0.0  # cancels a bonus for staying alive, for the same reason
    failed_below: float = -math.inf  # a lower return marks a seed for `replay`

    def judge(self, episode: PlayedEpisode, generation: int) -> Verdict:
        refund = self.fall_refund if episode.last_reward == -self.fall_refund else 0.0
        fitness = episode.earned + refund - self.step_cost * episode.steps
        return Verdict(episode.earned, fitness, episode.earned < self.failed_below)

    def describe(self) -> list[str]:
        phrases = super().describe()
        if self.fall_refund:
            phrases.append("no penalty for a fall")
        if self.step_cost:
            phrases.append(f"a cost of {self.step_cost:g} a step")
        return phrases
