"""Tuned settings for known tasks. Budgets count generations, so a slow machine reaches the same policy later."""

from dataclasses import dataclass, field
from typing import Any

CAR_RACING = "CarRacing-v3"
FAST_CAR_RACING = "es_controller/FastCarRacing-v0"


@dataclass(frozen=True)
class Preset:
    env_id: str
    settings: dict[str, Any]
    on_gymnasium: dict[str, Any] = field(default_factory=dict)  # changes when the fast simulator is not used
    one_sided_actions: tuple[int, ...] = ()
    ignored_features: tuple[int, ...] = ()
    fall_refund: float = 0.0


def _preset(env_id: str, fall_refund: float = 0.0, **settings: Any) -> Preset:
    return Preset(env_id, settings, fall_refund=fall_refund)


DEFAULT_BUDGET = {"max_generations": 300}

PRESETS = {
    "car_racing": Preset(
        CAR_RACING,
        {
            "simulator": "fast",
            "optimizer": "openes",
            "hidden": (16,),
            "population": 48,
            "episodes": 3,
            "sigma": 0.03,
            "learning_rate": 0.006,
            "learning_rate_decay": 0.003,
            "output_gain": 3.0,
            "replay": 1 / 3,
            "weight_decay": 0.0,
            "averaging": 30,
            "eval_every": 50,
            "eval_episodes": 500,
            "test_episodes": 20,
            "max_generations": 500,
        },
        on_gymnasium={"eval_episodes": 16, "eval_every": 5, "episodes": 1},
        one_sided_actions=(2,),  # the brake
        ignored_features=(224, 225, 240, 241),  # the blocks that hold the score's digits
    ),
    "cartpole": _preset(
        "CartPole-v1", sigma=0.5, eval_every=2, eval_episodes=100, target_return=500, max_generations=100
    ),
}


def find_preset(task: str) -> tuple[str, Preset] | None:
    """By its name, in any case and with - or _, or by its environment's id."""
    for name, preset in PRESETS.items():
        if task.lower().replace("-", "_") == name or task == preset.env_id:
            return name, preset
    return None
