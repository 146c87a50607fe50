"""Training a network on data that does not fit in memory: a few files at a time, with a checkpoint after each chunk."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from es_controller.errors import RunError
from es_controller.support import seeds
from es_controller.world_models.making.networks import as_numpy
from es_controller.world_models.making.progress import Stage
from es_controller.world_models.making.work_folder import WORK, save

Batches = Callable[[list[int], np.random.Generator], Iterator[tuple[float, tuple[torch.Tensor, ...]]]]
Figures = dict[str, float]

_WARM_UP = 0.02  # of the training
_LONGEST_GRADIENT = 5.0
_ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")


@dataclass(frozen=True)
class FitPlan:
    checkpoint: Path
    seed: int
    stream: seeds.Stream
    shards: int
    shards_at_once: int
    epochs: int
    learning_rate: float

    def chunks(self) -> list[np.ndarray]:
        rng, parts = seeds.generator(self.seed, self.stream), math.ceil(self.shards / self.shards_at_once)
        return [chunk for _ in range(self.epochs) for chunk in np.array_split(rng.permutation(self.shards), parts)]


def fit(network: torch.nn.Module, plan: FitPlan, batches: Batches, stage: Stage) -> dict[str, Figures]:
    """Returns the network's figures on its first batch and over its last chunk.

    `batches` gives the share of the chunk that is done, and the network's arguments.
    """
    adam = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99), fused=True)
    finished, figures = _restore(network, adam, plan.checkpoint) if plan.checkpoint.exists() else (0, {})
    chunks = plan.chunks()
    for number in range(finished, len(chunks)):
        rng = seeds.generator(plan.seed, plan.stream, number + 1)
        torch.manual_seed(int(rng.integers(2**63)))
        seen = []
        for share, arguments in batches(chunks[number].tolist(), rng):
            done = (number + share) / len(chunks)
            stage.advance(done, f"epoch {int(done * plan.epochs) + 1} of {plan.epochs}" + _latest(figures))
            adam.param_groups[0]["lr"] = plan.learning_rate * min(0.1 + done / _WARM_UP, 1, 2 * (1 - done))
            loss, measured = network(*arguments)
            adam.zero_grad()
            loss.backward()
            if not torch.nn.utils.clip_grad_norm_(network.parameters(), _LONGEST_GRADIENT).isfinite():
                raise RunError("The training diverged. Start again with another --seed and a new --out.")
            adam.step()
            seen.append({name: value.item() for name, value in measured.items()})
        last = {name: float(np.mean([each[name] for each in seen])) for name in seen[0]}
        figures = {"first": figures.get("first", seen[0]), "last": last}
        state = {f"{k}.{name}": own[name] for k, own in adam.state_dict()["state"].items() for name in _ADAM_STATE}
        save(plan.checkpoint, as_numpy(network.state_dict() | state), {"lots": number + 1, "figures": figures})
    stage.finish(
        ", ".join(f"{name} {figures['first'][name]:.3g} to {end:.3g}" for name, end in figures["last"].items())
    )
    return figures


def _latest(figures: dict[str, Figures]) -> str:
    return next((f", {name} {value:.3g}" for name, value in figures.get("last", {}).items()), "")


def _restore(network: torch.nn.Module, adam: torch.optim.Adam, path: Path) -> tuple[int, dict[str, Figures]]:
    description, arrays = WORK.read(path)
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    network.load_state_dict({name: tensors[name] for name in network.state_dict()})
    groups = adam.state_dict()["param_groups"]
    state = {k: {name: tensors[f"{k}.{name}"] for name in _ADAM_STATE} for k in groups[0]["params"]}
    adam.load_state_dict({"state": state, "param_groups": groups})
    return description["lots"], description["figures"]
