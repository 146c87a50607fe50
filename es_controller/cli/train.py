"""es-train"""

import dataclasses
import sys
import textwrap
from collections.abc import Mapping, Sequence

from es_controller.cli.common import Parser, add_option, exit_code_of, run_command
from es_controller.config.group import Option
from es_controller.config.options import OLD_NAMES, OPTIONS, SETTINGS, flag
from es_controller.config.settings import HEADINGS, OLD_SCRIPTS, STOP
from es_controller.errors import EXIT_UNMET
from es_controller.launcher.signals import catching_stop_signals
from es_controller.search.optimizers.registry import optimizers
from es_controller.zoo.registry import presets

_SHORT = {"optimizer": "-o", "num_worker": "-n", "num_worker_trial": "-t", "num_episode": "-e", "seed_start": "-s"}
_HEADING_NOTES = {
    STOP: "The first that is met ends the run. Any given here replaces the usual ones;\n"
    "if none of the first four is given, the usual budget stays.",
}
_EXAMPLES = """\
examples:
  es-train car_racing
  es-train LunarLander-v3 --hidden 16 --max-time 2m
  es-train my_module:MyEnv-v0 --env-arg size=8 --optimizer openes
  es-train plant.py:Tank --model plant.py:Pid
  mpirun -np 8 es-train bipedal_walker --out runs/walker --resume

exit codes: 0 a stop rule, 1 failure, 2 bad input, 3 a requirement is not met,
75 SIGTERM or SIGUSR1, 130 Ctrl-C. After 1, 75 and 130, --resume continues."""


def build_parser() -> Parser:
    lists = {"presets": list(presets()), "optimizers": list(optimizers())}
    known = [textwrap.fill(f"{kind}: {', '.join(names)}", 78, subsequent_indent="  ") for kind, names in lists.items()]
    description = "Train a controller for a Gymnasium environment with an evolution strategy."
    parser = Parser("es-train", description, "\n\n".join([*known, _EXAMPLES]), usage="es-train TASK [flags]")
    add_training_flags(parser)
    return parser


def add_training_flags(parser: Parser, helps: Mapping[str, str] = {}) -> None:
    """`helps` has those that differ for another command."""
    parser.add_argument("task", nargs="?", metavar="TASK", help=OPTIONS["task"].help)
    sections = {heading: parser.add_argument_group(heading, _HEADING_NOTES.get(heading)) for heading in HEADINGS}
    aliases = {old: Option(OLD_SCRIPTS, str, OPTIONS[new].metavar, flag(new)) for old, new in OLD_NAMES.items()}
    for name, option in (OPTIONS | aliases).items():
        if name != "task":
            dashed = f"--{name.replace('_', '-')}" if name in SETTINGS else None
            flags = dict.fromkeys(filter(None, [_SHORT.get(name), flag(name), dashed]))
            option = dataclasses.replace(option, help=helps.get(name, option.help))
            add_option(sections[option.heading], list(flags), name, option)


def with_mpi_arguments_attached(arguments: Sequence[str] | None) -> list[str]:
    """argparse would take the value in `--mpi-arg --tag-output` for a flag of ours."""
    rest = iter(sys.argv[1:] if arguments is None else arguments)
    return [f"{word}={next(rest, '')}" if word == "--mpi-arg" else word for word in rest]


def main(arguments: Sequence[str] | None = None) -> int:
    def command() -> int:
        flags = vars(build_parser().parse_args(with_mpi_arguments_attached(arguments)))
        with catching_stop_signals(may_exit=arguments is None) as stop:
            with stop.abruptly():
                from es_controller.commands.train import run_training  # after the handlers: it takes a second
                from es_controller.search.scores import unmet_by_run

            ending = run_training(flags, stop)[1]
            return exit_code_of(ending) or EXIT_UNMET * bool(unmet_by_run(ending.result or {}))

    return run_command(command)
