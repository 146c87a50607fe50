"""Writing a policy in the format that its file's ending names."""

import importlib.util
from pathlib import Path

from es_controller.errors import UsageError, install_hint
from es_controller.formats.c_source import export_c
from es_controller.formats.plain_json import export_json
from es_controller.formats.policy_file import SavedPolicy
from es_controller.store.atomic import check_folder_of, write_atomically

ENDINGS = (".h5", ".onnx", ".c", ".json")


def check_can_write(out: Path) -> None:
    if out.suffix.lower() not in ENDINGS:
        raise UsageError(f"A policy's file must end in {' or '.join(ENDINGS)}, unlike {out}.")
    if out.suffix.lower() == ".onnx" and importlib.util.find_spec("onnx") is None:
        raise UsageError(f"ONNX export needs the onnx package. {install_hint('onnx')}")
    check_folder_of(out)


def write_policy(policy: SavedPolicy, out: Path, batch: bool = False) -> None:
    check_can_write(out)
    if (kind := out.suffix.lower()) == ".onnx":
        from es_controller.formats.onnx_graph import export_onnx

        write_atomically(out, export_onnx(policy, batch))
    elif kind == ".h5":
        policy.write(out)
    else:
        write_atomically(out, {".c": export_c, ".json": export_json}[kind](policy))
