"""What an FMU says about itself, as FMPy reads it, and which of its variables a plant uses."""

import functools
import hashlib
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import fmpy
import numpy as np

from es_controller.errors import UsageError, did_you_mean
from es_controller.kernels.jit import cache_folder
from es_controller.support.units import brief, format_size

_MOST_BYTES = 4_000_000_000  # unpacked
_MOST_LISTED = 15
# For each version and type of variable: the type in the names of its C functions, and in memory.
_TYPES = {
    2: {
        "Real": ("Real", "f8"),
        "Boolean": ("Boolean", "i4"),
        **dict.fromkeys(("Integer", "Enumeration"), ("Integer", "i4")),
    },
    3: {
        "Boolean": ("Boolean", "u1"),
        "Enumeration": ("Int64", "i8"),
        "Float64": ("Float64", "f8"),
        "Float32": ("Float32", "f4"),
    },
}
_TYPES[3] |= {
    f"{sign}Int{8 * size}": (f"{sign}Int{8 * size}", f"{sign.lower() or 'i'}{size}")
    for sign in ("", "U")
    for size in (1, 2, 4, 8)
}


@dataclass(frozen=True, eq=False)
class Fmu:
    file: Path
    version: int
    description: Any
    library: str  # its place in the archive

    @functools.cached_property
    def variables(self) -> dict[str, Any]:
        every = self.description.modelVariables
        return {alias.name: each for each in every for alias in getattr(each, "aliases", ())} | {
            each.name: each for each in every
        }

    @functools.cached_property
    def parameters(self) -> dict[str, str]:
        """By the names that constants have for them."""
        return {as_identifier(name): name for name, each in self.variables.items() if "arameter" in each.causality}

    @functools.cached_property
    def folder(self) -> Path:
        """It is unpacked once for all processes, beside the compiled code. A killed one thus leaves nothing behind."""
        with self.file.open("rb") as stream:
            folder = cache_folder() / f"fmu-{os.geteuid()}-{hashlib.file_digest(stream, 'sha256').hexdigest()[:20]}"
        if not folder.exists():
            fmpy.extract(self.file, partial := tempfile.mkdtemp(dir=folder.parent))
            try:
                os.rename(partial, folder)
            except OSError:  # another process was quicker
                shutil.rmtree(partial)
        return folder


class Variable(NamedTuple):
    reference: int
    type: str  # as in the names of the C functions
    storage: str  # as numpy names it
    start: float


class Wiring(NamedTuple):
    inputs: tuple[Variable, ...]
    outputs: tuple[tuple[str, Variable], ...]
    starts: tuple[tuple[str, Variable], ...]
    parameters: tuple[tuple[str, Variable], ...]

    @property
    def fields(self) -> dict[str, Variable]:
        """Of the user's state."""
        return dict(self.outputs + self.starts)


def as_identifier(name: str) -> str:
    """tank.area is the constant tank_area."""
    return re.sub(r"\W+", "_", name).strip("_")


def read(file: Path) -> Fmu:
    return _read(file, file.stat().st_ctime_ns)


@functools.lru_cache(16)
def _read(file: Path, changed_at: int) -> Fmu:
    try:
        with zipfile.ZipFile(file) as archive:
            names, size = archive.namelist(), sum(each.file_size for each in archive.infolist())
        if size > _MOST_BYTES:
            raise ValueError(f"it unpacks to {format_size(size)}, and the limit is {format_size(_MOST_BYTES)}")
        description = fmpy.read_model_description(str(file), validate=False)
    except Exception as error:  # FMPy raises no more special kind
        raise UsageError(f"{file} is not an FMU that can be read: {str(error).strip(chr(34))}.") from None
    if (version := int(description.fmiVersion[0])) not in _TYPES:
        raise UsageError(f"{file.name} is for FMI {description.fmiVersion}, but it must be exported for FMI 2 or 3.")
    if not description.coSimulation:
        kind = "model exchange" if description.modelExchange else "scheduled execution"
        raise UsageError(f"{file.name} is for {kind} only, but it must be exported for co-simulation.")
    here = fmpy.platform if version == 2 else fmpy.platform_tuple
    library = f"binaries/{here}/{description.coSimulation.modelIdentifier}{fmpy.sharedLibraryExtension}"
    if library not in names:
        has = sorted({name.split("/")[1] for name in names if re.match("binaries/.+/.", name)})
        offer = f"binaries for {', '.join(has)}" if has else "no binaries"
        offer += ", and C sources that `fmpy compile` can build" * any(name.endswith(".c") for name in names)
        raise UsageError(f"{file.name} cannot run on this machine, which needs {library}: it has {offer}.")
    return Fmu(file, version, description, library)


def _may_be_set_at_the_start(each: Any) -> bool:
    is_computed = each.initial == "calculated" or each.causality in ("input", "structuralParameter", "independent")
    return each.start is not None and each.variability != "constant" and not is_computed


_ROLES = {
    "input": lambda each: each.causality == "input",
    "variable": lambda each: True,
    "start value": _may_be_set_at_the_start,
}


def _variable(fmu: Fmu, name: str, role: str) -> Variable:
    if not (found := fmu.variables.get(name)) or not _ROLES[role](found):
        others = [its for its, each in fmu.variables.items() if _ROLES[role](each)]
        others.sort(key=lambda its: fmu.variables[its].causality != "output")
        listed = ", ".join(others[:_MOST_LISTED]) + f" and {len(others) - _MOST_LISTED:,} more" * (
            len(others) > _MOST_LISTED
        )
        raise UsageError(
            f"{fmu.file.name} has no {role} {name!r}, but has {listed or 'none'}.{did_you_mean(name, others, 0.7)}"
        )
    if found.type not in _TYPES[fmu.version] or getattr(found, "dimensions", None):
        kind = "an array" if getattr(found, "dimensions", None) else f"a {found.type}"
        raise UsageError(f"{name} is {kind} in {fmu.file.name}, but must be a single real, integer or boolean value.")
    start = {"true": 1, "false": 0, None: 0}.get(found.start, found.start)
    return Variable(found.valueReference, *_TYPES[fmu.version][found.type], float(start))


def wiring_of(fmu: Fmu, inputs: Sequence[str], outputs: Any, starts: Any, constants: Mapping[str, Any]) -> Wiring:
    def named(given: Any, role: str) -> tuple[tuple[str, Variable], ...]:
        pairs = given if isinstance(given, Mapping) else {as_identifier(name): name for name in _listed(given)}
        if bad := [key for key in pairs if not str(key).isidentifier() or key == "own"]:
            raise UsageError(
                f'{bad[0]!r} cannot be an attribute of the state. Write outputs = {{"level": "tank.level"}}.'
            )
        return tuple((key, _variable(fmu, name, role)) for key, name in pairs.items())

    parameters = named({key: fmu.parameters[key] for key in constants if key in fmu.parameters}, "start value")
    wiring = Wiring(
        tuple(_variable(fmu, name, "input") for name in _listed(inputs)),
        named(outputs, "variable"),
        named(starts, "start value"),
        parameters,
    )
    for key, variable in parameters:
        if np.ndim(value := constants[key]) or (variable.storage[0] != "f" and value % 1):
            raise UsageError(f"{key} is {brief(value)}, but {fmu.file.name} takes one {variable.type} for it.")
        if variable in dict(wiring.starts).values():
            raise UsageError(f"{key} is both a constant and among the starts. Keep one of the two.")
    if clash := [key for key, each in wiring.outputs if each.type != wiring.fields[key].type]:
        raise UsageError(f"{clash[0]} names variables of two types among the outputs and the starts.")
    return wiring


def _listed(names: Any) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
