"""es-world-model"""

import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path

from es_controller.cli.common import Parser, check_new_file, run_command
from es_controller.config import values
from es_controller.config.options import OPTIONS, read_value
from es_controller.config.scoring import flag_of
from es_controller.errors import Interrupted, UsageError, exit_code_after, install_hint
from es_controller.launcher import resources, scheduler
from es_controller.launcher.signals import catching_stop_signals
from es_controller.ui.console import Console
from es_controller.world_models.making.recipe import DEFAULTS, SIZES

_EXAMPLES = """\
examples:
  es-world-model car_racing --out car.h5
  es-train car_racing --world-model car.h5

After a stop or a failure, the same command goes on where it was.
The exit codes are those of es-train."""

_RECIPE = {
    "size": (values.choice(*SIZES), "|".join(SIZES), "compact is made for a CPU"),
    "frames": (values.whole(100, 100_000_000), "N", "to collect"),
    "vae_epochs": (values.whole(1, 10_000), "N", "passes over the frames"),
    "rnn_epochs": (values.whole(1, 10_000), "N", "passes over the encoded episodes"),
    "policy": (values.path, "POLICY", "plays the episodes; without one the actions are random"),
    "simulator": (OPTIONS["simulator"].read, "fast|gymnasium", "what to collect on; car_racing has both"),
    "env_arg": (OPTIONS["env_arg"].read, "KEY=VALUE", OPTIONS["env_arg"].help),
    "seed": (OPTIONS["seed"].read, "N", "of the episodes and the training"),
}


def build_parser() -> Parser:
    parser = Parser("es-world-model", "Train a VAE and an MDN-RNN on a task whose observations are images.", _EXAMPLES)
    parser.add_argument("task", metavar="TASK", help=OPTIONS["task"].help)
    parser.add_argument("--out", required=True, metavar="FILE", help="a new .h5 file; the work is kept beside it")
    for name, (_, metavar, help) in _RECIPE.items():
        default = f" (default: {DEFAULTS[name]})" if name in DEFAULTS else ""
        action = "append" if name == "env_arg" else "store"
        parser.add_argument(flag_of(name), metavar=metavar, action=action, help=help + default)
    parser.add_argument("--workers", default="auto", metavar="N|auto", help="processes that play, threads that train")
    parser.add_argument("--resume", action="store_true", help="succeed at once if FILE is already made")
    parser.add_argument("--trust", action="store_true", help=OPTIONS["trust"].help)
    parser.add_argument("--quiet", action="store_true", help="print only errors")
    return parser


def _make(arguments: Sequence[str] | None) -> int:
    flags = build_parser().parse_args(arguments)
    if (place := scheduler.placement()) and place.size != 1:
        if place.rank:
            return 0
        raise UsageError("es-world-model starts its own workers on one machine. Run it without mpirun or srun.")
    given = {"task": read_value("TASK", values.text, flags.task)}
    for name, (read, _, _) in _RECIPE.items():
        if (value := getattr(flags, name)) is not None:
            given[name] = read_value(flag_of(name), read, value)
    asked = read_value("--workers", values.worker_count, flags.workers)
    out, console = Path(read_value("--out", values.path, flags.out)), Console(flags.quiet)
    if flags.resume and out.exists():
        from es_controller.world_models.file import read_world_model

        console.say(f"{out} is already made: {read_world_model(out)}.")
        return 0
    check_new_file(out, (".h5",))
    if importlib.util.find_spec("torch") is None:
        raise UsageError(f"Training a world model needs PyTorch. {install_hint('world-model')}")

    with catching_stop_signals() as stop:
        from es_controller.commands.ranks import run_on_ranks
        from es_controller.evaluators.workload import Workload
        from es_controller.launcher.joined import joining
        from es_controller.world_models.making.pipeline import make_world_model

        workers, _ = resources.choose_workers(asked, False, resources.Demand(sys.maxsize))

        def collect(workload: Workload, jobs: int) -> None:
            with joining(stop) as joined:
                ending = run_on_ranks(workload, joined, min(workers, jobs), jobs, console, stop)
            ending.raise_error()
            if ending.signal_number:
                raise Interrupted(ending.signal_number)

        try:
            make_world_model(given, out, workers, console, stop, collect, flags.trust)
        except Interrupted as interruption:
            console.say(f"Stopped by {interruption}. The same command goes on from here.")
            return exit_code_after(interruption.signal_number)
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(lambda: _make(arguments))
