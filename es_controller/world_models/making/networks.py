"""The VAE and the MDN-RNN in torch, and their weights in the layout that `WorldModel` has."""

import itertools
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from es_controller.store.container import Arrays
from es_controller.world_models.making.recipe import Size
from es_controller.world_models.model import END, KERNEL, MIXTURES, REWARD, STRIDE, side_after

_LEAST_LOG_DEVIATION = -7.0


def _arrays(name: str, weights: Tensor, biases: Tensor) -> dict[str, Tensor]:
    """torch has (outputs, inputs, ...) where Keras has (..., inputs, outputs)."""
    return {f"{name}.kernel": weights.permute(*range(2, weights.ndim), 1, 0), f"{name}.bias": biases}


def as_numpy(tensors: dict[str, Tensor]) -> Arrays:
    return {name: np.array(tensor.detach().cpu().numpy(), order="C") for name, tensor in tensors.items()}


class Vae(nn.Module):
    """Pictures are (batch, side, side, channels), with levels from 0 to 1."""

    deconvolutions: Any
    usual: Tensor  # the mean level of each channel. Centred inputs learn much faster.

    def __init__(self, size: Size, channels: int) -> None:
        super().__init__()
        self._kl_weight = size.kl_weight
        pairs = itertools.pairwise([channels, *size.filters])
        self.convolutions = nn.ModuleList(nn.Conv2d(*pair, KERNEL, STRIDE) for pair in pairs)
        features = side_after(size.side, len(size.filters)) ** 2 * size.filters[-1]
        self.mean, self.log_variance = nn.Linear(features, size.latent), nn.Linear(features, size.latent)
        self.unfold = nn.Linear(size.latent, size.unfolded)
        pairs = itertools.pairwise([size.unfolded, *size.decoder_filters, channels])
        self.deconvolutions = nn.ModuleList(
            nn.ConvTranspose2d(*pair, kernel, STRIDE) for pair, kernel in zip(pairs, size.decoder_kernels, strict=True)
        )
        self.register_buffer("usual", torch.zeros(channels))
        nn.init.constant_(self.log_variance.bias, -4.0)  # or at first noise drowns all that z could say
        for weights in (each for each in self.convolutions.parameters() if each.ndim > 1):
            nn.init.kaiming_normal_(weights)

    def start_from(self, pictures: Tensor) -> None:
        with torch.no_grad():
            self.usual[:] = pictures.mean(dim=(0, 1, 2))
            self.deconvolutions[-1].bias[:] = self.usual.logit(0.01)

    def encode(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        values = (pictures - self.usual).permute(0, 3, 1, 2)
        for layer in self.convolutions:
            values = layer(values).relu()
        values = values.permute(0, 2, 3, 1).flatten(1)
        return self.mean(values), self.log_variance(values)

    def decode(self, latents: Tensor) -> Tensor:
        first, *others = self.deconvolutions
        # From a single pixel, a transposed convolution is a matrix product, which torch does far faster.
        values = torch.tensordot(self.unfold(latents), first.weight.permute(0, 2, 3, 1), 1) + first.bias
        values = values.permute(0, 3, 1, 2)
        for layer in others:
            values = layer(values.relu())
        return values.permute(0, 2, 3, 1).sigmoid()

    def forward(self, pictures: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss, and figures for people."""
        mean, log_variance = self.encode(pictures)
        redrawn = self.decode(mean + (log_variance / 2).exp() * torch.randn_like(mean))
        error = functional.mse_loss(redrawn, pictures)
        divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum(dim=1).mean() / 2
        return error * pictures[0].numel() + self._kl_weight * divergence, {"pixel error": 255 * error.sqrt()}

    def export(self) -> Arrays:
        layers = {name: getattr(self, name) for name in ("mean", "log_variance", "unfold")}
        layers |= {f"conv{k}": layer for k, layer in enumerate(self.convolutions, 1)}
        layers |= {f"deconv{k}": layer for k, layer in enumerate(self.deconvolutions, 1)}
        tensors: dict[str, Tensor] = {}
        for name, layer in layers.items():
            tensors |= _arrays(name, layer.weight, layer.bias)
        tensors["conv1.bias"] = tensors["conv1.bias"] - self.usual @ tensors["conv1.kernel"].sum(dim=(0, 1))
        return as_numpy(tensors)


class MdnRnn(nn.Module):
    """Sequences are (steps, batch, ...). Actions and rewards are scaled inside, so their units do not matter."""

    action_mean: Tensor
    action_scale: Tensor
    reward_scale: Tensor

    def __init__(self, size: Size, actions: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(size.latent + actions, size.units)
        self.head = nn.Linear(size.units, size.latent * 3 * MIXTURES + 2)
        # The means add this share of the present z, which leaves the LSTM free to learn what changes.
        self.carry = nn.Parameter(torch.ones(size.latent))
        self.register_buffer("action_mean", torch.zeros(actions))
        self.register_buffer("action_scale", torch.ones(actions))
        self.register_buffer("reward_scale", torch.ones(()))

    def start_from(self, log_variances: Tensor, actions: Tensor, rewards: Tensor) -> None:
        with torch.no_grad():
            self.carry[:] = (1 - log_variances.exp().mean(dim=0)).clamp(0, 1)
            self.action_mean[:] = actions.mean(dim=0)
            for scale, values in ((self.action_scale, actions - self.action_mean), (self.reward_scale, rewards)):
                spread = values.square().mean(dim=0).sqrt()
                scale.copy_(torch.where(spread > 1e-6, spread, 1.0))
            self.head.bias[END] = -4.0  # few steps are an episode's last

    def predict(self, latents: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """h after each step, and the head's outputs."""
        memory, _ = self.lstm(torch.cat([latents, (actions - self.action_mean) / self.action_scale], dim=2))
        return memory, self.head(memory)

    def forward(
        self, latents: Tensor, actions: Tensor, rewards: Tensor, ends: Tensor, lengths: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss, and figures for people. Steps past a sequence's length are padding."""
        outputs = self.predict(latents, actions)[1]
        left = lengths - torch.arange(len(latents), device=lengths.device)[:, None]
        real, followed = left > 0, left[:-1] > 1
        mixtures = outputs[:-1, :, :REWARD].unflatten(2, (-1, 3, MIXTURES)).permute(3, 4, 0, 1, 2).contiguous()
        logits, shifts, log_deviations = mixtures[0], mixtures[1], mixtures[2].clamp(min=_LEAST_LOG_DEVIATION)
        misses = (latents[1:] - self.carry * latents[:-1] - shifts) * (-log_deviations).exp()
        likelihood = (logits.log_softmax(dim=0) - log_deviations - misses**2 / 2).logsumexp(dim=0)
        surprise = (math.log(2 * math.pi) / 2 - likelihood).mean(dim=2)[followed].sum() / followed.sum().clamp(min=1)
        reward_error = functional.mse_loss(outputs[..., REWARD][real], rewards[real] / self.reward_scale)
        end_error = functional.binary_cross_entropy_with_logits(outputs[..., END][real], ends[real].float())
        figures = {"z loss": surprise, "reward error": reward_error.sqrt() * self.reward_scale, "end loss": end_error}
        return surprise + reward_error + end_error, figures

    def export(self) -> Arrays:
        lstm, latent = dict(self.lstm.named_parameters()), len(self.carry)
        on_actions = lstm["weight_ih_l0"][:, latent:] / self.action_scale
        weights = torch.cat([lstm["weight_ih_l0"][:, :latent], on_actions, lstm["weight_hh_l0"]], dim=1)
        biases = lstm["bias_ih_l0"] + lstm["bias_hh_l0"] - on_actions @ self.action_mean
        scales = torch.ones_like(self.head.bias)
        scales[REWARD] = self.reward_scale
        head = _arrays("head", self.head.weight * scales[:, None], self.head.bias * scales)
        return as_numpy(_arrays("lstm", weights, biases) | head | {"carry": self.carry})
