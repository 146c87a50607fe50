"""es-convert"""

import importlib.util
from collections.abc import Sequence
from pathlib import Path

from es_controller import values
from es_controller.cli.common import Parser, run_command
from es_controller.config import read_value
from es_controller.errors import UsageError, install_hint

_EXAMPLES = """\
examples:
  es-convert runs/car_racing-1 --out car.onnx
  es-convert runs/car_racing-1 --out car.json
  es-convert biped.best.json --from estool --env BipedalWalker-v3 \\
      --hidden 40,40 --out biped.h5"""


def build_parser() -> Parser:
    parser = Parser("es-convert", "Import a controller, or export a policy.", _EXAMPLES)
    parser.add_argument("source", metavar="SOURCE", help="a policy file or run folder; with --from, that tool's file")
    parser.add_argument("--out", required=True, metavar="FILE", help="a new file: .h5 (ours), .onnx or .json")
    parser.add_argument("--from", dest="tool", metavar="estool", help="the tool that wrote SOURCE")
    parser.add_argument("--env", metavar="ID", help="with --from: the environment")
    parser.add_argument("--hidden", metavar="40,40", help="with --from: the hidden layers; 0 for none")
    return parser


def _convert(arguments: Sequence[str] | None) -> int:
    flags = build_parser().parse_args(arguments)
    out = Path(read_value("--out", values.path, flags.out))
    kind = out.suffix.lower()
    if kind not in (".h5", ".onnx", ".json"):
        raise UsageError(f"--out must end in .h5, .onnx or .json, unlike {out}.")
    if out.exists() or not out.parent.is_dir():
        raise UsageError(
            f"{out} already exists. Choose another --out." if out.exists() else f"There is no folder {out.parent}."
        )
    if kind == ".onnx" and importlib.util.find_spec("onnx") is None:
        raise UsageError(f"ONNX export needs the onnx package. {install_hint('onnx')}")

    from es_controller.formats.estool import import_estool
    from es_controller.formats.plain_json import export_json
    from es_controller.policy_file import read_policy
    from es_controller.store.atomic import write_atomically
    from es_controller.training.resolve import preset_for

    if flags.tool:
        read_value("--from", values.choice("estool"), flags.tool)
        if not flags.env or flags.hidden is None:
            raise UsageError("estool's files hold no architecture: give --env and --hidden, as in its config.py.")
        hidden = read_value("--hidden", values.layers, flags.hidden)
        policy = import_estool(Path(flags.source), preset_for(flags.env)[1].env_id, hidden)
    elif flags.env or flags.hidden or flags.source.lower().endswith(".json"):
        raise UsageError("To import a controller, name the tool that wrote it: --from estool --env ID --hidden SIZES")
    else:
        policy = read_policy(flags.source)

    if kind == ".h5":
        policy.write(out)
    elif kind == ".json":
        write_atomically(out, export_json(policy))
    else:
        from es_controller.formats.onnx_graph import export_onnx

        write_atomically(out, export_onnx(policy))
    print(f"Wrote {out}: {policy.environment.id}, {policy.architecture}.")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(lambda: _convert(arguments))
