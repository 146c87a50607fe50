"""`es-eval --trace` and `--plot`."""

from pathlib import Path

from es_controller.config.scoring import ScoringOptions
from es_controller.errors import UsageError
from es_controller.formats.policy_file import SavedPolicy
from es_controller.store.atomic import check_folder_of, write_atomically
from es_controller.tasks.task import Task

_ENDINGS = {"trace": (".csv",), "plot": (".png", ".svg", ".pdf")}


def check_the_files(options: ScoringOptions) -> None:
    """Before any episode runs. A trace replaces an earlier one, but no other table."""
    for name, endings in _ENDINGS.items():
        if (given := getattr(options, name)) and Path(given).suffix.lower() not in endings:
            raise UsageError(f"--{name} must end in {' or '.join(endings)}, unlike {given}.")
        if given:
            check_folder_of(Path(given))
    if options.trace and Path(options.trace).is_file():
        with open(options.trace, "rb") as file:
            if (start := file.read(100)) and not start.startswith(b"episode,step,reward"):
                raise UsageError(f"{options.trace} already exists, and is no trace. Choose another --trace.")


def write_the_files(policy: SavedPolicy, task: Task, options: ScoringOptions) -> list[str]:
    from es_controller.reports.traces import record

    trace = record(policy, task, options.seeds)
    if options.trace:
        write_atomically(Path(options.trace), trace.as_csv())
    if options.plot:
        from es_controller.reports.trace_picture import trace_picture

        write_atomically(Path(options.plot), trace_picture(trace, Path(options.plot).suffix[1:].lower()))
    return [each for each in (options.trace, options.plot) if each]
