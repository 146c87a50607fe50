"""es-report"""

from collections.abc import Sequence
from pathlib import Path

from es_controller.cli.common import Parser, run_command
from es_controller.config import values
from es_controller.config.options import OPTIONS, read_value
from es_controller.errors import UsageError

_PAGES, _FIGURES, _TABLES = (".html", ".htm"), (".pdf", ".svg", ".png"), (".csv", ".md", ".tex")
_EXAMPLES = """\
examples:
  es-report runs/car_racing-1
  es-report runs/lunar_lander-* --out landers.html
  es-report runs/pendulum-sweep-1 --out figure.pdf

--out writes a page (.html), a figure (.pdf, .svg, .png) or a table (.csv, .md, .tex)."""


def _report(arguments: Sequence[str] | None) -> int:
    parser = Parser("es-report", "Show and compare runs, on an HTML page that opens offline or for a paper.", _EXAMPLES)
    parser.add_argument("runs", nargs="+", metavar="RUN", help="the folder of a run or a sweep; it may still be in use")
    parser.add_argument("--out", metavar="FILE", help="default: RUN/report.html, or report.html for several runs")
    parser.add_argument("--trust", action="store_true", help="for the clip: " + OPTIONS["trust"].help)
    parser.add_argument("--watch", action="store_true", help="keep the page up to date until the job has ended")
    flags = parser.parse_args(arguments)
    paths = list({(path := Path(name).expanduser()).resolve(): path for name in flags.runs}.values())
    default = paths[0] / "report.html" if len(paths) == 1 else Path("report.html")
    out = default if flags.out is None else Path(read_value("--out", values.path, flags.out))
    if (kind := out.suffix.lower()) not in (*_PAGES, *_FIGURES, *_TABLES):
        raise UsageError(f"--out must end in .html, {', '.join((*_FIGURES, *_TABLES))}, unlike {out}.")
    if flags.watch and kind not in _PAGES:
        raise UsageError(f"--watch keeps a page up to date, so --out must end in .html, unlike {out}.")

    from es_controller.reports import charts, tables
    from es_controller.reports.comparison import Comparison
    from es_controller.reports.page import render_report
    from es_controller.store.atomic import check_folder_of, write_atomically
    from es_controller.sweeps.following import follow
    from es_controller.sweeps.results import check_is_no_record, read_for_a_report

    if flags.watch:
        follow(paths, out)
    subject = read_for_a_report(paths)
    check_folder_of(out)
    check_is_no_record(out)
    if kind in _FIGURES:
        content = charts.figure_for_a_paper(Comparison(subject.settings), kind[1:])
    elif kind in _TABLES:
        content = tables.BY_EXTENSION[kind](Comparison(subject.settings)).encode(errors="replace")
    else:
        content = render_report(*subject, trust=flags.trust).encode(errors="replace")
    write_atomically(out, content)
    print(f"Wrote {out}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(lambda: _report(arguments))
