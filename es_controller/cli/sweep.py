"""es-sweep"""

from collections.abc import Sequence

from es_controller.cli.common import Parser, run_command
from es_controller.cli.train import add_training_flags, with_mpi_arguments_attached
from es_controller.errors import RunError, exit_code_after
from es_controller.launcher.signals import catching_stop_signals
from es_controller.support.units import counted

_HELPS = {
    "out": "the sweep's folder (default: runs/TASK-sweep-N)",
    "resume": "continue the sweep, or start it if there is none",
    "dry_run": "list the runs and stop",
    "workers": "for all runs together; auto is one per physical core",
    "seed": "the same as --seeds N",
}
_EXAMPLES = """\
examples:
  es-sweep lunar_lander --seeds 1-10
  es-sweep pendulum --vary sigma=0.1,0.3 --vary optimizer=cma,ars --out runs/grid
  es-sweep Pendulum-v1 --no-preset --trials 30 --vary sigma=0.01:1:log
  mpirun -np 8 es-sweep hopper --seeds 1-16 --out runs/hoppers --resume

exit codes: 0 all runs finished, 1 a run failed, 2 bad input, 75 SIGTERM or
SIGUSR1, 130 Ctrl-C. After 1, 75 and 130, --resume continues."""


def build_parser() -> Parser:
    description = "Train with many seeds and settings, and compare the results. Every flag of es-train applies."
    parser = Parser("es-sweep", description, _EXAMPLES, usage="es-sweep TASK [--seeds 1-10] [--vary ...] [flags]")
    section = parser.add_argument_group("Sweep")
    section.add_argument("--seeds", metavar="1-10", help="the training seeds of each setting (default: 1-5)")
    section.add_argument("--vary", action="append", metavar="NAME=A,B", help="a setting's values; may be repeated")
    section.add_argument("--trials", metavar="N", help="let Optuna choose; --vary may then be NAME=LOW:HIGH[:log]")
    add_training_flags(parser, _HELPS)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    def command() -> int:
        flags = vars(build_parser().parse_args(with_mpi_arguments_attached(arguments)))
        own = {name: flags.pop(name) for name in ("seeds", "vary", "trials")}
        with catching_stop_signals(may_exit=arguments is None) as stop:
            with stop.abruptly():
                from es_controller.sweeps.command import Asked, run_sweep

            ended = run_sweep(Asked(flags, **own), stop)
        if stop():
            return exit_code_after(stop())
        if ended and (failed := [row for row in ended[1].rows if row["stop_reason"] == "failed"]):
            raise RunError(f"{counted(len(failed), 'run')} failed, such as {failed[0]['path']}: {failed[0]['error']}")
        return 0

    return run_command(command)
