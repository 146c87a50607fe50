"""What each episode draws from its seed. A value does not depend on which others are drawn."""

import dataclasses
import zlib
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from es_controller.config.draws import Draw, Range, as_draw, describe_draw, source_of
from es_controller.config.settings import ConditionSettings

DISTURBANCES = ("action_delay", "observation_noise", "action_noise")


def draw(name: str, how: Draw, seeds: ArrayLike) -> np.ndarray:
    """The value in each of these episodes."""
    source, shares = source_of(how), _shares(name, seeds)
    if isinstance(source, Range):
        low, high = source.low, source.high + source.is_whole
        values = low * (high / low) ** shares if source.log else low + (high - low) * shares
        return np.minimum(np.floor(values), source.high).astype(np.int64) if source.is_whole else values
    are_numbers = all(isinstance(each, int | float) for each in source)
    return (np.array(source) if are_numbers else np.fromiter(source, object))[(shares * len(source)).astype(int)]


def _shares(name: str, seeds: ArrayLike) -> np.ndarray:
    """From 0 to 1, by the SplitMix64 generator (Steele, Lea and Flood 2014)."""
    bits = np.asarray(seeds, np.uint64) * 0x9E3779B97F4A7C15 + (zlib.crc32(name.encode()) << 32)
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
    return (bits >> 11) * 2.0**-53


def draws_in(conditions: ConditionSettings, seeds: ArrayLike) -> dict[str, list[Any]]:
    """All that differs between these episodes, by name."""
    if conditions.fixed_episode is not None:
        return {}
    every = {**conditions.randomize, **{name: getattr(conditions, name) for name in DISTURBANCES}}
    return {name: draw(name, how, seeds).tolist() for name, how in every.items() if isinstance(how, str)}


def arguments_in(conditions: ConditionSettings, seed: int) -> dict[str, Any]:
    return {name: draw(name, how, [seed]).item() for name, how in conditions.randomize.items()}


def typed_like(conditions: ConditionSettings, usual: Mapping[str, Any]) -> ConditionSettings:
    """`usual` are the values that the drawn ones replace."""
    ranges = {name: span for name, how in conditions.randomize.items() if isinstance(span := source_of(how), Range)}
    typed = {name: as_draw(span.like(usual.get(name))) for name, span in ranges.items()}
    return dataclasses.replace(conditions, randomize={**conditions.randomize, **typed})


def without_drawing(conditions: ConditionSettings, names: Collection[str]) -> ConditionSettings:
    kept = {name: how for name, how in conditions.randomize.items() if name not in names}
    return dataclasses.replace(conditions, randomize=kept)


def describe_conditions(conditions: ConditionSettings) -> list[str]:
    """A phrase for each."""
    phrases = [f"{name} {describe_draw(how)}" for name, how in conditions.randomize.items()]
    for name in DISTURBANCES:
        if how := getattr(conditions, name):
            phrases.append(f"{name.replace('_', ' ')} {describe_draw(how).removesuffix(' in whole numbers')}")
    fixed = conditions.fixed_episode
    return phrases + [f"every episode is that of seed {fixed}"] * (fixed is not None)
