"""The Python interface. Heavy imports wait until they are needed, as `import es_controller` comes through here."""

import base64
import contextlib
import html
import os
import signal
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium

from es_controller.core.events import Ending
from es_controller.errors import Interrupted

if TYPE_CHECKING:
    from es_controller.policies.policy import Policy

EnvFactory = Callable[..., gymnasium.Env]


@dataclass(frozen=True)
class Run:
    """What `train` returns. It can stand wherever a run folder is expected."""

    path: Path
    summary: dict[str, Any]  # the content of summary.json

    @property
    def policy(self) -> "Policy":
        return load_policy(self.path)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        test = self.summary["test"] or {}
        return (
            f"Run(path={str(self.path)!r}, stop_reason={self.summary['stop_reason']!r}, test_mean={test.get('mean')})"
        )

    def _repr_html_(self) -> str:
        """What a notebook shows: the score and the curve."""
        from es_controller.core.scores import describe_score
        from es_controller.store.run_folder import RunFolder

        test, curve = self.summary["test"], RunFolder(self.path).curve
        score = f"Test: {describe_score(test)}" if test else "No test"
        shown = f"<p><b>{score}</b><br>{html.escape(str(self.path))}, stopped by {self.summary['stop_reason']}</p>"
        if curve.exists():
            shown += (
                f'<img alt="The curve" src="data:image/png;base64,{base64.b64encode(curve.read_bytes()).decode()}">'
            )
        return shown


@dataclass(frozen=True)
class Score:
    """What `evaluate` returns: the keys of `es-eval --json`."""

    env_id: str
    mean: float | None
    std: float | None
    episodes: int
    returns: list[float | None] = field(repr=False)
    interval: list[float] | None
    worst_seeds: list[int]
    cut_episodes: int = 0
    step_limit: int | None = None


def load_policy(path: str | os.PathLike) -> "Policy":
    """Open a policy file or a run folder. Needs no MPI, and imports nothing that the file names."""
    from es_controller.formats.policy_file import read_policy

    return read_policy(path).ready()


def train(task: str | EnvFactory | None = None, **flags: Any) -> Run | None:
    """Train as `es-train` does; the keywords are its flags, with underscores.

    `task` may be a function that returns a new environment, and `env_arg` a dict. Bad input raises ValueError and a
    failed run RuntimeError. The result is None for a dry run and, under your own mpirun, on every rank but 0.
    """
    from es_controller.commands.train import run_training
    from es_controller.envs.task import pack_factory
    from es_controller.launcher.signals import catching_stop_signals

    name, factory = pack_factory(task) if callable(task) else (task, None)
    folder, ending = None, Ending()
    with catching_stop_signals() as stop, contextlib.suppress(Interrupted):
        folder, ending = run_training({"task": name, **flags}, stop, factory)
    _pass_on(ending, stop())
    return Run(folder.absolute(), ending.result) if folder and ending.result else None


def evaluate(
    policy: "str | os.PathLike",
    *,
    episodes: int = 100,
    seed: int = 0,
    workers: int | str = "auto",
    env: str | EnvFactory | None = None,
    quiet: bool = False,
    max_steps: int | None = None,
    reuse_env: bool | str = "auto",
) -> Score | None:
    """Score a policy file or run folder as `es-eval` does. `env` replaces the environment that the policy names.

    Under your own mpirun the result is None on every rank but 0.
    """
    from es_controller.commands.evaluate import run_evaluation
    from es_controller.config.scoring import ScoringOptions
    from es_controller.envs.replacement import replacing_by
    from es_controller.launcher.signals import catching_stop_signals
    from es_controller.ui.console import Console

    options, ending = ScoringOptions.read(episodes, seed, workers, max_steps, reuse_env), Ending()
    with catching_stop_signals() as stop, contextlib.suppress(Interrupted):
        ending = run_evaluation(policy, options, Console(quiet), stop, replacing_by(env))
    _pass_on(ending, stop())
    return Score(**ending.result) if ending.result else None


def _pass_on(ending: Ending, signal_number: int) -> None:
    """The run is saved. A signal now does what it would have done without us: Ctrl-C raises KeyboardInterrupt."""
    try:
        ending.raise_error()
    except RuntimeError as error:
        if ending.details:
            error.add_note(ending.details)
        raise
    if signal_number:
        signal.raise_signal(signal_number)
