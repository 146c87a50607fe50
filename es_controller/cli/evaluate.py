"""es-eval"""

import argparse
import json
import math
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from es_controller.cli.common import Parser, add_option, exit_code_of, run_command, stdout_for_the_result
from es_controller.config import values
from es_controller.config.options import read_value
from es_controller.config.scoring import CHANGING, LOOKING, SCORING, ScoringOptions, flag_of
from es_controller.errors import EXIT_UNMET, UsageError
from es_controller.launcher.scheduler import placement
from es_controller.launcher.signals import catching_stop_signals
from es_controller.support.units import counted, format_return
from es_controller.ui.console import Console

_MOST_ROWS_SHOWN = 30
_EXAMPLES = """\
examples:
  es-eval runs/car_racing-1
  es-eval runs/car_racing-1/best.h5 --episodes 20 --seed 500 --json
  es-eval runs/lunar_lander-1 --env-arg enable_wind=True
  es-eval car_racing --seed 7 --video lap.mp4
  es-eval runs/pid --trace steps.csv --plot steps.png
  es-eval runs/pid --vary mass=0.7:1.3:7 --vary arm=0.1,0.2 --out map
  es-eval --env plant.py:Drone --model plant.py:Pid --param kp=2"""


def build_parser() -> Parser:
    parser = Parser("es-eval", "Score a policy: raw returns of full episodes on unmodified Gymnasium.", _EXAMPLES)
    parser.add_argument(
        "policy", nargs="?", metavar="POLICY", help="a policy file, a run folder, or car_racing for the shipped one"
    )
    sections = {heading: parser.add_argument_group(heading) for heading in (SCORING, CHANGING, LOOKING)}
    for name, option in ScoringOptions.options().items():
        add_option(sections[option.heading], [flag_of(name)], name, option)
    sections[SCORING].add_argument("--json", action="store_true", help="print the score as JSON")
    watching = parser.add_argument_group("Watching the first episode")
    watching.add_argument("--video", metavar="FILE", help="record it as .gif or .mp4; needs no display")
    watching.add_argument("--render", action="store_true", help="show it in a window")
    return parser


def _prepare_watching(flags: argparse.Namespace, options: ScoringOptions) -> Callable[[], dict[str, Any]]:
    """Refuses what cannot work before any episode runs. The function returned gives what the score gains."""
    from es_controller.commands.changed_task import open_for_scoring
    from es_controller.reports import video
    from es_controller.reports.filming import Film

    path = None if flags.video is None else Path(read_value("--video", values.path, flags.video))
    if path:
        video.check_video_path(path)
    film, seed = Film(*open_for_scoring(flags.policy, options)[:2], options.max_steps), options.seeds[0]
    window = video.Window() if flags.render else None

    def watch() -> dict[str, Any]:
        if window:
            window.show(film, seed)
        if not path:
            return {}
        earned = video.write_video(film, seed, path)
        return {"video": {"path": str(path), "seed": seed, "return": earned if math.isfinite(earned) else None}}

    return watch


def _describe(score: dict[str, Any], options: ScoringOptions, policy: str | None, can_be_filmed: bool) -> str:
    from es_controller.search.scores import describe_info, describe_score, describe_verdict, unmet_in

    def earned(value: float | None) -> str:
        return "not finite" if value is None else format_return(value)

    seeds, written = options.seeds, [f"Wrote {path}" for path in score.get("written", ())]
    if "cells" in score:
        return "\n".join([*_describe_a_map(score), *written])
    span = f"seeds {seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else f"seed {seeds[0]}"
    lines = [f"{score['env_id']}: {describe_score(score)} ({span})"]
    if score["changed"]:
        lines.append(f"The task was changed: {', '.join(score['changed'])}")
    lines += [f"{label}: {text}" for label, text in describe_verdict(score).items()]
    if info := describe_info(score["info"]):
        lines.append(f"Info: {', '.join(info)}")
    if score["interval"]:
        lines.append(f"95% interval of the mean: {' to '.join(map(format_return, score['interval']))}")
    if len(seeds) > 1:
        worst = score["worst_seeds"]
        lines.append("Worst seeds: " + ", ".join(f"{s} ({earned(score['returns'][s - seeds[0]])})" for s in worst))
        replay = ["es-eval", *filter(None, [policy]), *options.as_flags(), "--seed", str(worst[0])]
        replay += ["--video", "worst.mp4"] if can_be_filmed else ["--episodes", "1"]
        lines.append(f"Replay: {shlex.join(replay)}")
    if video := score.get("video"):
        lines.append(f"Wrote {video['path']}: seed {video['seed']}, return {earned(video['return'])}")
    return "\n".join([*lines, *written, *([f"NOT MET: {unmet}"] if (unmet := unmet_in(score)) else [])])


def _describe_a_map(score: dict[str, Any]) -> list[str]:
    """A large one that has gone to a file is shown by its two ends."""
    from es_controller.reports.tables import as_lines

    rows, heading = score["cells"], f"{score['env_id']}: {counted(score['episodes'], 'episode')} in each cell"
    if len(rows) > _MOST_ROWS_SHOWN and score["written"]:
        ranked = sorted(rows, key=lambda row: -math.inf if row["mean"] is None else row["mean"])
        rows, heading = ranked[:3] + ranked[-3:], f"{heading}. The worst and the best of {len(rows):,} cells:"
    cells = [
        [f"{x:.4g}" if isinstance(x, float) else "-" if x is None else str(x) for x in row.values()] for row in rows
    ]
    return [heading, *as_lines([list(rows[0]), *cells])]


def _evaluate(arguments: Sequence[str] | None) -> int:
    flags = build_parser().parse_args(arguments)
    watched = flags.video is not None or flags.render
    options = ScoringOptions.read(vars(flags) | ({"episodes": 1} if watched and flags.episodes is None else {}))
    if watched and options.vary:
        raise UsageError("--video and --render show an episode of one task, so they do not go with --vary.")
    leads = not (place := placement()) or place.rank == 0
    with stdout_for_the_result(for_good=arguments is None) as stdout:
        watch = _prepare_watching(flags, options) if watched and leads else dict
        with catching_stop_signals(may_exit=arguments is None) as stop:
            with stop.abruptly():
                from es_controller.commands.evaluate import run_evaluation
            ending, can_be_filmed = run_evaluation(flags.policy, options, Console(stream=sys.stderr), stop)
        if score := ending.result:
            try:
                score |= watch()
            finally:  # a failed video does not cost the score
                text = json.dumps(score) if flags.json else _describe(score, options, flags.policy, can_be_filmed)
                print(text, file=stdout, flush=True)
    is_unmet = options.require and not all(each["met"] for each in (score or {}).get("requirements", ()))
    return exit_code_of(ending) or EXIT_UNMET * bool(is_unmet)


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(lambda: _evaluate(arguments))
