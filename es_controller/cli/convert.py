"""es-convert"""

from collections.abc import Sequence
from pathlib import Path

from es_controller.cli.common import Parser, check_new_file, run_command
from es_controller.config import values
from es_controller.config.options import OPTIONS, read_value
from es_controller.errors import UsageError
from es_controller.formats.estool import EstoolImporter
from es_controller.formats.exports import ENDINGS, check_can_write, write_policy
from es_controller.formats.importer import Imported, Importer
from es_controller.formats.policy_file import SavedPolicy, read_policy
from es_controller.support.identity import Identity, digests_of_code
from es_controller.support.registry import plugged_in

_EXAMPLES = """\
examples:
  es-convert runs/car_racing-1 --out car.onnx
  es-convert runs/car_racing-1 --out car.c
  es-convert runs/car_racing-1 --out car.json
  es-convert runs/pid --out gains.json"""


def _importers() -> dict[str, Importer]:
    return {kind.tool: kind() for kind in (EstoolImporter, *plugged_in("importer"))}


def build_parser() -> Parser:
    importers = _importers()
    examples = "\n".join([_EXAMPLES, *(importer.examples for importer in importers.values())])
    parser = Parser("es-convert", "Import another tool's files, or export a policy.", examples)
    parser.add_argument("source", metavar="SOURCE", help="a policy file or run folder; with --from, that tool's file")
    parser.add_argument("--out", required=True, metavar="FILE", help="a new file: .h5 (ours), .onnx, .c or .json")
    parser.add_argument("--batch", action="store_true", help="give the inputs and outputs of .onnx a batch axis")
    parser.add_argument("--member", metavar="N", help="of a front or a grid, as in members.csv")
    parser.add_argument("--agent", metavar="NAME", help="of several agents that differ in their spaces")
    parser.add_argument("--model", metavar="CODE", help="for .c: the CompiledModel, if it has moved")
    parser.add_argument("--trust", action="store_true", help=f"for .c: {OPTIONS['trust'].help}")
    parser.add_argument("--from", dest="tool", metavar="TOOL", help=f"what wrote SOURCE: {' or '.join(importers)}")
    for tool, importer in importers.items():
        for name, (metavar, help) in importer.flags.items():
            parser.add_argument(f"--{name}", metavar=metavar, help=f"with --from {tool}: {help}")
    return parser


def _convert(arguments: Sequence[str] | None) -> int:
    flags, importers = vars(build_parser().parse_args(arguments)), _importers()
    source = Path(read_value("SOURCE", values.path, flags["source"]))
    out = Path(read_value("--out", values.path, flags["out"]))
    check_new_file(out, ENDINGS)
    if flags["batch"] and out.suffix.lower() != ".onnx":
        raise UsageError("--batch belongs to an --out that ends in .onnx.")
    check_can_write(out)
    tool = flags["tool"] and read_value("--from", values.choice(*importers), flags["tool"])
    for other, importer in importers.items():
        if other != tool and (stray := next((name for name in importer.flags if flags[name]), None)):
            raise UsageError(f"--{stray} belongs to {importer.usage}.")
    if not tool and source.suffix.lower() == ".json":
        ways = ", or ".join(importer.usage for importer in importers.values())
        raise UsageError(f"To import a controller, name the tool that wrote it: {ways}")

    policy, notes = (
        importers[tool].read(source, out, flags)
        if tool
        else Imported(read_policy(flags["source"], flags["member"]).of_agent(flags["agent"]))
    )
    if policy and policy.architecture.parameters and out.suffix.lower() == ".c":
        model = flags["model"] and read_value("--model", values.name_or_code, flags["model"])
        policy.check_trust(source, flags["trust"], None, own_model=not model)
        policy = policy.with_model(model)
        if edits := Identity(others=digests_of_code([policy.architecture.users_code])).changes_since(policy.identity):
            notes = (*notes, f"Warning: the parameters were tuned for other code, as {', '.join(edits)}.")
    if policy:
        _write(policy, out, flags["batch"])
    for note in notes:
        print(note)
    return 0


def _write(policy: SavedPolicy, out: Path, batch: bool) -> None:
    write_policy(policy, out, batch)
    print(f"Wrote {out}: {policy.task.id}, {policy.architecture}.")
    if out.suffix.lower() != ".h5" and policy.task.wrappers:
        print(f"It does not hold the wrappers, so apply them yourself: {', '.join(policy.task.wrappers)}.")


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(lambda: _convert(arguments))
