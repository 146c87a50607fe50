"""The training aids of the MuJoCo tasks."""

from dataclasses import dataclass

from es_controller.envs.reward_aids import RewardAids


@dataclass(frozen=True)
class MujocoAids(RewardAids):
    # Euler's method takes a quarter of the time of the models' own Runge-Kutta. The search ends on the true physics.
    cheap_physics_until: int = 0  # this generation

    def describe(self) -> list[str]:
        cheap = f"a cheaper integrator for {self.cheap_physics_until:,} generations"
        return [*super().describe(), *([cheap] if self.cheap_physics_until else [])]
