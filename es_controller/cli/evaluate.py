"""es-eval"""

import json
import sys
from collections.abc import Sequence

from es_controller.cli.common import Parser, exit_code_of, run_command
from es_controller.config import read_evaluation
from es_controller.console import Console
from es_controller.launcher.signals import catching_stop_signals

_EXAMPLES = """\
examples:
  es-eval runs/car_racing-1
  es-eval runs/car_racing-1/best.h5 --episodes 20 --seed 500 --json"""


def build_parser() -> Parser:
    parser = Parser("es-eval", "Score a policy: raw returns of full episodes on unmodified Gymnasium.", _EXAMPLES)
    parser.add_argument(
        "policy", metavar="POLICY", help="a policy file, a run folder, or car_racing for the shipped one"
    )
    parser.add_argument("--episodes", default=100, metavar="N", help="default: 100")
    parser.add_argument("--seed", default=0, metavar="N", help="episode i uses this seed plus i (default: 0)")
    parser.add_argument("--workers", default="auto", metavar="N|auto", help="auto is one per physical core")
    parser.add_argument("--json", action="store_true", help="print mean, std, episodes, returns and env_id as JSON")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    def command() -> int:
        flags = build_parser().parse_args(arguments)
        seeds, workers = read_evaluation(flags.episodes, flags.seed, flags.workers)
        with catching_stop_signals() as stop:
            from es_controller.evaluation import describe_score
            from es_controller.session import run_evaluation

            ending = run_evaluation(flags.policy, seeds, workers, Console(stream=sys.stderr), stop)
        if score := ending.result:
            line = f"{score['env_id']}: {describe_score(score)} (seeds {seeds[0]} to {seeds[-1]})"
            print(json.dumps(score) if flags.json else line, flush=True)
        return exit_code_of(ending)

    return run_command(command)
