"""The training aids of the MuJoCo tasks."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from es_controller.core.aids import PlayedEpisode, Verdict
from es_controller.envs.reward_aids import RewardAids


class CheapPhysics(NamedTuple):
    """A stretch of the search that gives up some accuracy for speed."""

    until: int  # this generation
    stride: int = 1  # a time step is up to this many times as long as the model's own
    integrator: str = "EULER"  # by MuJoCo's name. It takes a quarter of the time of the models' own RK4


@dataclass(frozen=True)
class MujocoAids(RewardAids):
    cheap_physics: tuple[CheapPhysics, ...] = ()  # in their order. The true physics follow the last
    fallen_pay: float = math.inf  # the most that a step earns if the episode ends in a fall: else it learns to dive

    def judge(self, episode: PlayedEpisode, generation: int) -> Verdict:
        verdict = super().judge(episode, generation)
        most = self.fallen_pay * episode.steps if episode.info["fell"] else math.inf
        return verdict._replace(fitness=min(verdict.fitness, most))

    def physics_in(self, generation: int) -> CheapPhysics | None:
        return next((each for each in self.cheap_physics if generation < each.until), None)

    def describe(self) -> list[str]:
        cheap = [f"a cheaper integrator for {last.until:,} generations" for last in self.cheap_physics[-1:]]
        fall = ["little pay for the speed before a fall"] if self.fallen_pay < math.inf else []
        return [*super().describe(), *fall, *cheap]
