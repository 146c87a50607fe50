"""Reading a model for MuJoCo, with all the files that it includes."""

import contextlib
import functools
import os
import warnings
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco

from es_controller.errors import UsageError, did_you_mean

# For each kind of object: MuJoCo's name of it, and the array that says where its numbers begin, if they are not by row.
_KINDS: dict[str, tuple[str, str | None]] = {kind: (kind, None) for kind in ("body", "site", "geom", "actuator")}
_KINDS |= {"joint": ("joint", "jnt_qposadr"), "dof": ("joint", "jnt_dofadr"), "sensor": ("sensor", "sensor_adr")}

_loaded: dict[Path, tuple[Any, list[Path], list[Any]]] = {}


def _pass_on(warning: str) -> None:
    """MuJoCo itself would print it each time, and write a log into the user's folder."""
    if "is deprecated" not in warning:  # that is about Gymnasium's model files, and nothing that a user can mend
        warnings.warn(f"MuJoCo: {warning.partition(' Time = ')[0]}", stacklevel=1)


if mujoco.get_mju_user_warning() is None:
    mujoco.set_mju_user_warning(_pass_on)


def load(file: Path) -> tuple[Any, list[Path]]:
    """The model, which must not be changed, and its files. It is compiled again only after one of those has changed."""
    if file not in _loaded or _stamps(_loaded[file][1]) != _loaded[file][2]:
        files = _files_of(file)
        _loaded[file] = _compiled(file), files, _stamps(files)
    return _loaded[file][:2]


def _stamps(files: list[Path]) -> list[Any]:
    return [(stat := each.stat()).st_ctime_ns + stat.st_size for each in files if each.exists()]


def _compiled(file: Path) -> Any:
    """A model without actuators, as any URDF is, gets a motor on each joint, up to the joint's limit of effort."""
    try:
        spec = mujoco.MjSpec.from_file(str(file))
        spec.compiler.fusestatic = False  # or the links that a URDF fixes, such as a tool, would lose their names
        for mesh in spec.meshes:
            mesh.file = str(_in_its_package(mesh.file, file) or mesh.file)
        movable = (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)
        for number, joint in enumerate(() if spec.actuators else spec.joints):
            if joint.type in movable:
                joint.name = joint.name or f"joint {number}"
                motor = spec.add_actuator(name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
                motor.ctrlrange = joint.actfrcrange
        return spec.compile()
    except (ValueError, mujoco.FatalError) as error:
        raise UsageError(f"MuJoCo cannot read {file}: {' '.join(str(error).split())}") from None


def _in_its_package(name: str, model: Path) -> Path | None:
    """A URDF names a mesh as package://robot/meshes/arm.stl. The package is a folder at or above its own."""
    scheme, _, parts = name.partition(":/")
    if scheme not in ("package", "file"):
        return None
    steps = Path(parts).parts
    places = (folder.joinpath(*steps[first:]) for folder in model.parents for first in range(1, min(len(steps), 3)))
    return next(filter(os.path.isfile, places), None)


def _files_of(main: Path) -> list[Path]:
    """MuJoCo does not list them, so these are all that a `file` in its XML could mean."""
    named, folders, sources = set[tuple[Path, str]](), {""}, [main]
    for source in sources:
        with contextlib.suppress(OSError, ElementTree.ParseError):
            for element in ElementTree.parse(source).iter():
                folders |= {value for key, value in element.items() if key.endswith("dir")}
                names = {value for key, value in element.items() if key.startswith("file")}
                named |= {(source.parent, name) for name in names}
                if element.tag in ("include", "model"):
                    found = {(base / name).resolve() for base in (main.parent, source.parent) for name in names}
                    sources += [each for each in found if each not in sources and each.is_file()]
    possible = {
        base / folder / spelled
        for beside, name in named
        for base in (main.parent, beside)
        for folder in folders
        for spelled in (_in_its_package(name, main) or name, os.path.basename(name))
    }
    return sorted({*sources, *(each.resolve() for each in possible if os.path.isfile(each))})


@functools.lru_cache(1024)
def place_of_object(model: Any, name: str) -> int:
    """Its row or, for a joint and a sensor, where its numbers begin in `qpos`, `qvel` or `sensordata`."""
    kind, _, own = (part.strip() for part in str(name).partition(":"))
    if kind not in _KINDS:
        raise UsageError(f'The name {name!r} must look like "site:tip", with one of {", ".join(_KINDS)} in front.')
    (theirs, starts), known = _KINDS[kind], list[str]()
    code = mujoco.mju_str2Type(theirs)
    if (number := mujoco.mj_name2id(model, code, own)) >= 0:
        return int(getattr(model, starts)[number]) if starts else number
    with contextlib.suppress(IndexError):
        while True:
            known.append(getattr(model, theirs)(len(known)).name)
    others = ", ".join(list(filter(None, known))[:20]) or "none with a name"
    raise UsageError(f"The model has no {theirs} {own!r}.{did_you_mean(own, known)} It has {others}.")
