"""A SageMaker training job: hyperparameters in; checkpoints, a model, metric lines and the cause of a failure out."""

import ast
import contextlib
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any

from es_controller.cli.common import exit_code_of, run_command
from es_controller.config.options import spelled_as_setting
from es_controller.errors import RunError, UsageError
from es_controller.launcher.signals import catching_stop_signals
from es_controller.ui.console import Console

_OURS_TO_SET = ("out", "resume", "dry_run", "hostfile")


class MetricConsole(Console):
    def measured(self, figures: dict[str, float | None]) -> None:
        if known := [f"{name}={value:.10g};" for name, value in figures.items() if value is not None]:
            print(*known, flush=True)


def _read_table(path: Path) -> dict[str, Any]:
    try:
        table = json.loads(path.read_bytes()) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None
    if not isinstance(table, dict):
        raise UsageError(f"{path} must hold a JSON object.")
    return table


def _unquoted(value: Any) -> Any:
    """All values are strings: JSON from some estimators, and Python's own text from the plain `Estimator`.

    Numbers stay text, to be read as typed.
    """
    while isinstance(value, str) and value.strip().startswith(('"', "[", "{", "(")):
        try:
            value = _parsed(value.strip())
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            break
    return None if value in ("null", "None", "") else value


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return ast.literal_eval(text)


def read_flags(root: Path) -> dict[str, Any]:
    hosts = _read_table(root / "input/config/resourceconfig.json").get("hosts", ())
    if len(hosts) > 1:
        raise UsageError(
            f"This job has {len(hosts)} instances, and each would train the same policy by itself. "
            "Use InstanceCount 1, with an instance type that has more cores."
        )
    flags = {}
    for key, value in _read_table(root / "input/config/hyperparameters.json").items():
        if spelled_as_setting(key) in _OURS_TO_SET:
            raise UsageError(f"The hyperparameter {key} has no place on SageMaker. Leave it out.")
        if key != "_tuning_objective_metric" and not key.startswith("sagemaker_"):
            flags[key] = _unquoted(value)
    if not {"task", "config"} & {key.lower() for key in flags}:
        flags["task"] = "car_racing"
    return flags


def _train(root: Path) -> int:
    with catching_stop_signals() as stop:
        flags = read_flags(root)
        from es_controller.commands.train import run_training
        from es_controller.errors import writing
        from es_controller.store.atomic import write_atomically
        from es_controller.store.run_folder import RunFolder

        run = RunFolder(root / "checkpoints")
        exports = {
            root / "model": (run.best, run.config, run.summary),
            root / "output/data": (run.history, run.log, run.curve),
        }
        for folder in (run.path, *exports):
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
            if not os.access(folder, os.W_OK):
                raise UsageError(f"Cannot write to {folder}. Build the image with --build-arg RUN_AS=root.")
        # The job has one instance, so a lock that came back from S3 is that of an instance which is gone.
        run.lock.unlink(missing_ok=True)
        sys.path += map(str, sorted(root.glob("input/data/*/")))  # a channel may hold the environment's module
        ending = run_training(flags | {"out": run.path, "resume": True}, stop, console_type=MetricConsole)[1]
        try:
            for folder, files in exports.items():
                for file in filter(Path.exists, files):
                    with writing(folder):
                        write_atomically(folder / file.name, file.read_bytes())
        finally:
            ending.raise_error()
        return exit_code_of(ending)


def main(root: Path = Path("/opt/ml")) -> int:
    def command() -> int:
        try:
            return _train(root)
        except Exception as error:
            # SageMaker shows the first 1,024 characters, so the cause goes before any traceback.
            explained = isinstance(error, UsageError | RunError)
            details = getattr(error, "details", "") if explained else traceback.format_exc()
            with contextlib.suppress(OSError):
                (root / "output").mkdir(exist_ok=True)
                (root / "output/failure").write_text(
                    f"{error if explained else repr(error)}\n{details}", "utf-8", "replace"
                )
            raise

    return run_command(command)
