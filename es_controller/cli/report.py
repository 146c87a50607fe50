"""es-report"""

from collections.abc import Sequence
from pathlib import Path

from es_controller.cli.common import Parser, run_command
from es_controller.config import values
from es_controller.config.options import read_value
from es_controller.errors import UsageError

_EXAMPLES = """\
examples:
  es-report runs/car_racing-1
  es-report runs/lunar_lander-* --out landers.html"""


def _report(arguments: Sequence[str] | None) -> int:
    parser = Parser("es-report", "Show one or more runs on an HTML page that opens offline.", _EXAMPLES)
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run folder; it may still be in use")
    parser.add_argument("--out", metavar="FILE", help="default: RUN/report.html, or report.html for several runs")
    flags = parser.parse_args(arguments)
    paths = list({(path := Path(name).expanduser()).resolve(): path for name in flags.runs}.values())
    default = paths[0] / "report.html" if len(paths) == 1 else Path("report.html")
    out = default if flags.out is None else Path(read_value("--out", values.path, flags.out))
    if out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--out must end in .html, unlike {out}.")

    from es_controller.reports.page import render_report
    from es_controller.reports.stored_run import StoredRun
    from es_controller.store.atomic import check_folder_of, write_atomically
    from es_controller.store.run_folder import RunFolder

    runs = [StoredRun.read(RunFolder(path)) for path in paths]
    check_folder_of(out)
    write_atomically(out, render_report(runs).encode(errors="replace"))
    print(f"Wrote {out}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(lambda: _report(arguments))
