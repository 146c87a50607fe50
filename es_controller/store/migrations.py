"""Every released format, brought to today's form as it is read. No other code knows what was stored earlier."""

import functools
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from es_controller.errors import UsageError
from es_controller.store.container import Arrays, Format


def policy(table: dict[str, Any], arrays: Arrays, version: int, path: Path) -> None:
    """Later versions only added keys, and the digests of the code became a part of the identity."""
    if "point" in table["architecture"]:
        raise UsageError("This is a run of minimize, which has a point and no policy. Its summary.json has x.")
    table |= {"ends_by_itself": None, "wrappers": (), "action_mask": False, "info": (), "signatures": ()} | table
    table |= {"conditions": {}, "goal": {}, "agents": {}, "opponent": None} | table
    table.setdefault("identity", {"task": table.pop("code", {})})


def settings(stored: dict[str, Any]) -> dict[str, Any]:
    """Of a run. One that has not stored its aids goes on with those that its preset had then."""
    return stored if "reward_shift" in stored or stored.get("adapt") else _released_aids(stored, "settings") | stored


def checkpoint(table: dict[str, Any], arrays: Arrays, version: int, path: Path) -> None:
    table.setdefault("identity", {"task": table.pop("code", {})})
    if version > 1:
        return
    table |= {"trend": {}, "ends_by_itself": None} | table
    table["simulator_aids"] = _released_aids(table["settings"], "simulator_aids") or None
    table["settings"] = settings(table["settings"])
    arrays.setdefault("measured_sigma", np.array(table["settings"]["sigma"]))
    if "point" in table["architecture"]:
        _fit(table, arrays, path.with_name("best.h5"))


def summary(stored: dict[str, Any]) -> dict[str, Any]:
    test = stored.get("test") and {"cut_episodes": 0, "episode_length": None, "info": {}} | stored["test"]
    return stored | {"test": test}


def sweep(record: dict[str, Any]) -> dict[str, Any]:
    """In version 1 no run was a race, so those that are still to come must be none either."""
    return record if record["format_version"] > 1 else record | {"flags": {"adapt": False} | record["flags"]}


def trial(record: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had the scores that a trial must reach. Four earlier trials with just those scores ask the same."""
    return record if record["format_version"] > 1 else record | {"earlier": [record["bars"]] * 4}


def _released_aids(run: dict[str, Any], kind: str) -> dict[str, Any]:
    matching = [entry for entry in _aids_of_presets() if all(run.get(key) == was for key, was in entry["for"].items())]
    return {name: value for entry in matching for name, value in entry.get(kind, {}).items()}


@functools.cache
def _aids_of_presets() -> list[dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("released_aids.toml").read_text())["aids"]


def _fit(table: dict[str, Any], arrays: Arrays, best: Path) -> None:
    """`minimize` kept its points as the optimizer had them, and the bounds that they were folded into in best.h5."""
    table["point"] = table.pop("architecture")["point"]
    arrays.pop("start", None)
    if not (table["best"] and best.exists()):
        table["best"] = None
        return
    stored, x = Format("policy", 3, 500_000_000).read(best)[1], arrays["best_params"]
    low, high = stored["low"], stored["high"]
    below, above = (np.minimum(high - low, 1 + np.abs(np.nan_to_num(side))) / 20 for side in (low, high))
    with np.errstate(invalid="ignore", over="ignore"):  # of the sides that are infinite
        floor, ceiling = low - below, high + above
        is_far_out = np.isfinite(high - low) & ((x < floor) | (x > ceiling))
        x = np.where(is_far_out, floor + (x - floor) % (2 * (ceiling - floor)), x)
        x = np.where(x < floor, 2 * floor - x, np.where(x > ceiling, 2 * ceiling - x, x))
        near_low, near_high = np.isfinite(low) & (x < low + below), np.isfinite(high) & (x > high - above)
        on_low, on_high = low + (x - floor) ** 2 / (4 * below), high - (x - ceiling) ** 2 / (4 * above)
    arrays["best_params"] = arrays["average"] = np.where(near_low, on_low, np.where(near_high, on_high, x)).clip(
        low, high
    )
