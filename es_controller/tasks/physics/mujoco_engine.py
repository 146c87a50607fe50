"""MuJoCo's own library, called from the compiled loop. The user's `state` lies directly on its memory."""

import collections
import copy
import ctypes
import functools
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

from es_controller.kernels.foreign import address_of, array_at, call_c, record_at
from es_controller.kernels.translation import names_used_by
from es_controller.tasks.physics import mujoco_files  # noqa: F401  # it takes over MuJoCo's warnings
from es_controller.tasks.physics.engine import GOES_ON, HAS_FAILED, Steps
from es_controller.tasks.physics.mujoco_env import FACTORS

# A step leaves all that MuJoCo derives one step behind. Only what the user's code mentions is brought up to date.
_INPUTS = ("qpos", "qvel", "act", "ctrl", "qfrc_applied", "xfrc_applied", "mocap_pos", "mocap_quat", "userdata")
_POSES = (
    "xpos",
    "xquat",
    "xmat",
    "xipos",
    "ximat",
    "xanchor",
    "xaxis",
    "geom_xpos",
    "geom_xmat",
    "site_xpos",
    "site_xmat",
)
_AFTER_A_FORWARD = {
    "mj_rnePostConstraint": ("cacc", "cfrc_int", "cfrc_ext"),
    "mj_subtreeVel": ("subtree_linvel", "subtree_angmom"),
}
_SCALED = {
    "body_mass": 0,
    "body_inertia": 0,
    "geom_friction": 1,
    "pair_friction": 1,
    "dof_damping": 2,
    "actuator_gear": 3,
}
_TROUBLES = ("BADQPOS", "BADQVEL", "BADQACC", "BADCTRL", "CONTACTFULL", "CNSTRFULL")
_MOST_FIELDS = 200

_TABLE = np.dtype(
    [(name, np.int64) for name in ("model", "data", "mj_step", "mj_resetData", "mj_setConst", "frame_skip")]
    + [("derive", np.int64, 3), ("warnings", np.int64, len(_TROUBLES)), ("fields", np.int64, _MOST_FIELDS)]
    + [("scaled", np.int64, (len(_SCALED), 4))]  # the addresses of the values and of the nominal ones, a size, a factor
    + [("factors", np.float64, len(FACTORS)), ("time", np.float64), ("seconds", np.float64), ("derived_at", np.float64)]
)


class Field(NamedTuple):
    name: str
    shape: tuple[int, ...]
    kind: np.dtype


@functools.cache
def library() -> ctypes.CDLL:
    """The one that the package has loaded."""
    folder = Path(mujoco.__file__).parent
    return ctypes.CDLL(str(next(path for name in ("libmujoco.so*", "libmujoco.*.dylib") for path in folder.glob(name))))


@functools.lru_cache(64)
def fields_read_by(functions: tuple, model: Any) -> tuple[Field, ...]:
    """An array that a new MjData lacks, such as one of the contacts, moves from step to step."""
    data, names = mujoco.MjData(model), (*_INPUTS, *sorted(names_used_by(functions) - {*_INPUTS}))
    arrays = {name: array for name in names if isinstance(array := getattr(data, name, None), np.ndarray)}
    return tuple(
        Field(name, array.shape, array.dtype)
        for name, array in arrays.items()
        if array.size or name in (*_INPUTS, *_POSES, "sensordata")
    )


def _derivations_for(names: set[str]) -> list[str]:
    if names <= {*_INPUTS, *_POSES}:
        return ["mj_kinematics"] if names & {*_POSES} else []
    return ["mj_forward", *(function for function, its in _AFTER_A_FORWARD.items() if names & {*its})]


class MujocoEngine:
    def __init__(self, nominal: Any, fields: tuple[Field, ...], frame_skip: int) -> None:
        self.model, self._nominal = copy.copy(nominal), nominal
        self.data, self._table = mujoco.MjData(self.model), np.zeros(1, _TABLE)
        table, self.address = self._table[0], self._table.ctypes.data
        table["model"], table["data"] = self.model._address, self.data._address
        for name in ("mj_step", "mj_resetData", "mj_setConst"):
            table[name] = address_of(getattr(library(), name))
        for place, name in enumerate(_derivations_for({field.name for field in fields})):
            table["derive"][place] = address_of(getattr(library(), name))
        counts = self.data.warning.number
        kinds = (int(getattr(mujoco.mjtWarning, f"mjWARN_{name}")) for name in _TROUBLES)
        table["warnings"] = [counts.ctypes.data + kind * counts.strides[0] for kind in kinds]
        table["fields"][: len(fields)] = [getattr(self.data, field.name).ctypes.data for field in fields]
        for row, (name, factor) in zip(table["scaled"], _SCALED.items(), strict=True):
            own, usual = getattr(self.model, name), getattr(nominal, name)
            row[:] = own.ctypes.data, usual.ctypes.data, own.size, factor
        table["frame_skip"], table["seconds"], table["factors"] = frame_skip, self.model.opt.timestep, np.nan

    def close(self) -> None:
        """Python frees it all."""


def _scale(table: Any, factors: tuple[float, ...]) -> None:
    is_new = False
    for place in range(len(factors)):
        is_new |= table.factors[place] != factors[place]
        table.factors[place] = factors[place]
    if is_new:
        for row in table.scaled:
            own, usual = array_at(row[0], (row[2],), np.float64), array_at(row[1], (row[2],), np.float64)
            for place in range(len(own)):
                own[place] = usual[place] * factors[row[3]]
        call_c(table.mj_setConst, (table.model, table.data))


@functools.lru_cache(64)
def steps_for(fields: tuple[Field, ...]) -> Steps:
    arrays = (f"array_at(table.fields[{at}], {shape}, np.{kind})" for at, (_, shape, kind) in enumerate(fields))
    kind = _state_with(tuple(field.name for field in fields))
    scope = {"State": kind, "array_at": array_at, "np": np, "__name__": __name__}
    state_of = eval(f"lambda table, own: State({', '.join(arrays)}, table.time, own)", scope)
    derives = bool(_derivations_for({field.name for field in fields}))

    def view(state: np.ndarray) -> Any:
        return state_of(record_at(int(state[0]), _TABLE), state[1:])

    def summary_of(state: np.ndarray) -> float:
        """It changes with any input that the user's code is likely to set."""
        seen, total = view(state), 0.0
        for part in (seen.qpos, seen.qvel, seen.mocap_pos.reshape(-1), seen.mocap_quat.reshape(-1)):
            for place in range(len(part)):
                total += part[place] * (1 + 0.618 * place)
        return total

    def derive(state: np.ndarray) -> None:
        if derives:
            table = record_at(int(state[0]), _TABLE)
            for function in table.derive:
                if function:
                    call_c(function, (table.model, table.data))
            table.derived_at = summary_of(state)

    def before_start(state: np.ndarray, c: Any) -> None:
        table = record_at(int(state[0]), _TABLE)
        _scale(table, (float(c.body_mass), float(c.geom_friction), float(c.dof_damping), float(c.actuator_gear)))
        call_c(table.mj_resetData, (table.model, table.data))
        table.time = 0.0
        derive(state)

    def step(state: np.ndarray, action: np.ndarray) -> int:
        table, controls = record_at(int(state[0]), _TABLE), view(state).ctrl
        for place in range(len(controls)):
            controls[place] = action[place]
        for _ in range(table.frame_skip):
            call_c(table.mj_step, (table.model, table.data))
            table.time += table.seconds
        for address in table.warnings:  # MuJoCo has then reset itself, or left something out
            if array_at(address, (1,), np.int32)[0]:
                return HAS_FAILED
        derive(state)
        return GOES_ON

    def after_reward(state: np.ndarray) -> None:
        if derives and summary_of(state) != record_at(int(state[0]), _TABLE).derived_at:
            derive(state)

    return Steps(view, before_start, derive, step, after_reward)


@functools.cache
def _state_with(names: tuple[str, ...]) -> Any:
    return collections.namedtuple("State", (*names, "time", "own"))
