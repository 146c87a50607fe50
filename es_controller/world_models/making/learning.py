"""The stages that need torch: train the VAE, encode the episodes, train the MDN-RNN."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from es_controller.policies.actions import output_count
from es_controller.support import seeds
from es_controller.world_models.making.fitting import Figures, FitPlan, fit
from es_controller.world_models.making.networks import MdnRnn, Vae, as_numpy
from es_controller.world_models.making.progress import Stage
from es_controller.world_models.making.recipe import Recipe
from es_controller.world_models.making.work_folder import WorkFolder, load, save
from es_controller.world_models.model import WorldModel, picture_channels

_VAE_SHARDS, _VAE_BATCH = 5, 64  # in memory at once; pictures
_RNN_SHARDS, _RNN_BATCH, _RNN_LEARNING_RATE = 25, 16, 5e-3  # in memory at once; sequences
_LONGEST_SEQUENCE = 100
_ENCODED_AT_ONCE = 250
_MAX_STARTS = 1000


@contextlib.contextmanager
def rounding_tiny_numbers_to_zero() -> Iterator[None]:
    """Tiny gradients would slow the CPU many times over. The mode holds for all arithmetic, so it is ended again."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class Learner:
    def __init__(self, recipe: Recipe, work: WorkFolder, threads: int) -> None:
        self._recipe, self._work = recipe, work
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        torch.set_num_threads(threads)
        torch.manual_seed(recipe.seed)
        self.vae = Vae(recipe.layers, picture_channels(recipe.observations)).to(self.device)
        self.rnn = MdnRnn(recipe.layers, output_count(recipe.actions)).to(self.device)

    def train_vae(self, stage: Stage) -> dict[str, Figures]:
        recipe, work = self._recipe, self._work
        self.vae.start_from(self._pictures(load(work.episodes(0))["frames"][::10]))
        amount = recipe.shards, _VAE_SHARDS, recipe.vae_epochs, recipe.layers.vae_learning_rate
        return fit(self.vae, FitPlan(work.vae, recipe.seed, seeds.Stream.VAE, *amount), self._picture_batches, stage)

    @torch.no_grad()
    def encode(self, stage: Stage) -> None:
        recipe, work = self._recipe, self._work
        for shard in range(recipe.shards):
            if not work.latents(shard).exists():
                stage.advance(shard / recipe.shards, f"file {shard + 1:,} of {recipe.shards:,}")
                episodes = load(work.episodes(shard))
                frames = episodes.pop("frames")
                parts = np.split(frames, range(_ENCODED_AT_ONCE, len(frames), _ENCODED_AT_ONCE))
                latents = torch.cat([torch.stack(self.vae.encode(self._pictures(part)), dim=1) for part in parts])
                save(work.latents(shard), episodes | as_numpy({"latents": latents}))
        stage.finish(f"{recipe.frames:,} latents of {recipe.layers.latent} numbers")

    def train_rnn(self, stage: Stage) -> dict[str, Figures]:
        recipe = self._recipe
        sample = self._series(list(range(min(recipe.shards, _RNN_SHARDS))))
        self.rnn.start_from(sample["latents"][:, 1], sample["actions"], sample["rewards"])
        amount = recipe.shards, _RNN_SHARDS, recipe.rnn_epochs, _RNN_LEARNING_RATE
        plan = FitPlan(self._work.rnn, recipe.seed, seeds.Stream.RNN, *amount)
        return fit(self.rnn, plan, self._sequence_batches, stage)

    def model(self) -> WorldModel:
        recipe = self._recipe
        series = self._series(list(range(min(recipe.shards, _RNN_SHARDS))))
        starts = series["latents"][series["lengths"].cumsum(0) - series["lengths"]][:_MAX_STARTS]
        arrays = self.vae.export() | self.rnn.export() | as_numpy({"starts": starts})
        actions = {key: value for key, value in recipe.actions.items() if key != "one_sided"}
        return WorldModel(recipe.observations, actions, recipe.layers.side, arrays)

    def _pictures(self, frames: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(frames).to(self.device) / 255

    def _picture_batches(self, shards: list[int], rng: np.random.Generator) -> Iterator:
        frames = np.concatenate([load(self._work.episodes(shard))["frames"] for shard in shards])
        order = rng.permutation(len(frames))
        for first in range(0, len(frames), _VAE_BATCH):
            yield first / len(frames), (self._pictures(frames[order[first : first + _VAE_BATCH]]),)

    def _series(self, shards: list[int]) -> dict[str, torch.Tensor]:
        files = [load(self._work.latents(shard)) for shard in shards]
        joined = {name: np.concatenate([file[name] for file in files]) for name in files[0]}
        return {name: torch.from_numpy(array).to(self.device) for name, array in joined.items()}

    def _sequence_batches(self, shards: list[int], rng: np.random.Generator) -> Iterator:
        """Long episodes are cut into pieces. Pieces of like length share a batch, so that little is padding."""
        series = self._series(shards)
        mean, log_variance = series["latents"].unbind(1)
        latents = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        columns = latents, series["actions"], series["rewards"], series["ends"]
        pieces, first = list[slice](), 0
        for length in series["lengths"].tolist():
            cuts = np.linspace(first, first := first + length, -(-length // _LONGEST_SEQUENCE) + 1, dtype=int).tolist()
            pieces += map(slice, cuts, cuts[1:])
        pieces.sort(key=lambda piece: piece.stop - piece.start + 8 * rng.random())
        groups = [pieces[at : at + _RNN_BATCH] for at in range(0, len(pieces), _RNN_BATCH)]
        for done, place in enumerate(rng.permutation(len(groups))):
            lengths = torch.tensor([piece.stop - piece.start for piece in groups[place]], device=self.device)
            padded = [pad_sequence([column[piece] for piece in groups[place]]) for column in columns]
            yield done / len(groups), (*padded, lengths)
