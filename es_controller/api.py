"""The Python interface. Heavy imports wait until they are needed, as `import es_controller` comes through here."""

import base64
import contextlib
import html
import os
import signal
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium

from es_controller.core.events import Ending
from es_controller.errors import Interrupted, RunError, UsageError

if TYPE_CHECKING:
    from es_controller.formats.policy_file import WholePolicy

EnvFactory = Callable[..., gymnasium.Env]
CodeOrName = str | Callable[..., Any]  # a class or a function, or its name as module:Name or file.py:Name
OnGeneration = Callable[[dict[str, Any]], Any]


@dataclass(frozen=True)
class Run:
    """What `train` returns. It can stand wherever a run folder is expected."""

    path: Path
    summary: dict[str, Any]  # the content of summary.json
    _model: CodeOrName | None = field(default=None, compare=False)

    @property
    def policy(self) -> "WholePolicy":
        """The user has just run the code that it needs, so here they need not name it again."""
        from es_controller.formats.policy_file import read_policy

        return read_policy(self.path).with_model(_read_model(self._model)).ready()

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        test = self.summary["test"] or {}
        return (
            f"Run(path={str(self.path)!r}, stop_reason={self.summary['stop_reason']!r}, test_mean={test.get('mean')})"
        )

    def _repr_html_(self) -> str:
        """What a notebook shows: the score and the curve."""
        from es_controller.search.scores import describe_score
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
    episode_length: float | None = None
    info: dict[str, float] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)  # how the task differs from the one that the policy names
    conditions: list[str] = field(default_factory=list)
    draws: dict[str, list[Any]] = field(default_factory=dict, repr=False)  # what each episode drew
    score: float | None = None  # by the policy's goal, if that is not the mean return
    cvar: float | None = None
    requirements: list[dict[str, Any]] = field(default_factory=list)
    opponent: str | None = None
    matches: dict[str, int] | None = None  # `wins`, `draws` and `losses` against it
    written: list[str] = field(default_factory=list)  # the files of `trace` and `plot`


@dataclass(frozen=True)
class ScoreMap:
    """What `evaluate` returns with `vary`."""

    env_id: str
    episodes: int  # in each cell
    cells: list[dict[str, Any]] = field(repr=False)  # the rows of scores.csv
    written: list[str]


@dataclass(frozen=True)
class Sweep:
    """What `sweep` returns."""

    path: Path
    runs: list[dict[str, Any]] = field(repr=False)  # the rows of runs.csv
    results: list[dict[str, Any]] = field(repr=False)  # the rows of results.csv
    best: dict[str, Any] | None  # the varied settings of the winner; there is none among different tasks

    def __fspath__(self) -> str:
        return str(self.path)


def load_policy(
    path: str | os.PathLike, *, model: CodeOrName | None = None, member: int | None = None, agent: Any = None
) -> "WholePolicy":
    """Open a policy file or a run folder. Needs no MPI, and imports nothing that the file names.

    So a policy that was trained with a `model` of your own needs that model again. `member` chooses one of a front or
    a grid, and `agent` one of several agents.
    """
    from es_controller.formats.policy_file import read_policy

    saved = read_policy(path, member).of_agent(agent)
    if model is None and (code := saved.architecture.users_code):
        example = code.short if code.is_object else repr(str(code))
        raise UsageError(f"This policy needs the code {code.short}. Pass it: load_policy(path, model={example}).")
    return saved.with_model(_read_model(model)).ready()


def train(task: str | EnvFactory | None = None, *, callback: OnGeneration | None = None, **flags: Any) -> Run | None:
    """Train as `es-train` does; the keywords are its flags, with underscores.

    Where a flag names code, the class or function itself works too, and `env_arg` may be a dict. `callback` gets each
    generation's row of the history, and a true result stops the run. Bad input raises ValueError and a failed run
    RuntimeError. The result is None for a dry run and, under your own mpirun, on every rank but 0.
    """
    ended = run_search({"task": task, **flags}, callback)
    return ended and Run(*ended, flags.get("model"))


def sweep(
    task: str | EnvFactory | None = None,
    *,
    seeds: str | Iterable[int] | None = None,
    vary: Mapping[str, Any] | None = None,
    trials: int | None = None,
    **flags: Any,
) -> Sweep | None:
    """Train with many seeds and settings as `es-sweep` does. The other keywords are those of `train`, but no callback.

    `vary` maps a setting to its values or, with `trials`, to a range such as "0.01:1:log". A run that fails raises
    nothing: its row says so. The result is None for a dry run and, under your own mpirun, on every rank but 0.
    """
    from es_controller.launcher.signals import catching_stop_signals
    from es_controller.sweeps.command import Asked, run_sweep

    ended = None
    with catching_stop_signals() as stop, contextlib.suppress(Interrupted):
        ended = run_sweep(Asked({"task": task, **flags}, seeds, vary, trials), stop)
    _pass_on(Ending(), 0 if stop() == signal.SIGALRM else stop())
    if not ended:
        return None
    folder, results = ended
    return Sweep(folder.path.absolute(), results.rows, results.comparison.rows, results.comparison.winner)


def evaluate(
    policy: "str | os.PathLike | None" = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    workers: int | str = "auto",
    env: str | EnvFactory | None = None,
    quiet: bool = False,
    max_steps: int | None = None,
    reuse_env: bool | str = "auto",
    env_arg: Mapping[str, Any] | None = None,
    wrapper: CodeOrName | Sequence[CodeOrName] | None = None,
    model: CodeOrName | None = None,
    info: str | Sequence[str] | None = None,
    trust: bool = False,
    param: Mapping[str, Any] | None = None,
    trace: str | os.PathLike | None = None,
    plot: str | os.PathLike | None = None,
    vary: Mapping[str, Any] | None = None,
    out: str | os.PathLike | None = None,
    member: int | None = None,
    cvar: float | None = None,
    require: str | Sequence[str] | None = None,
    violations: float | None = None,
    nominal: bool = False,
    randomize: Any = None,
    action_delay: Any = None,
    observation_noise: Any = None,
    action_noise: Any = None,
    fixed_episode: int | None = None,
    opponent: "CodeOrName | os.PathLike | None" = None,
) -> Score | ScoreMap | None:
    """Score a policy file or run folder as `es-eval` does; the keywords are its flags.

    Under your own mpirun the result is None on every rank but 0.
    """
    given = dict(locals())
    from es_controller.commands.evaluate import run_evaluation
    from es_controller.config.scoring import ScoringOptions
    from es_controller.launcher.signals import catching_stop_signals
    from es_controller.processes.keeping import keeping_children
    from es_controller.ui.console import Console

    options, ending = ScoringOptions.read(given), Ending()
    with catching_stop_signals() as stop, keeping_children(), contextlib.suppress(Interrupted):
        ending = run_evaluation(policy, options, Console(quiet), stop)[0]
    _pass_on(ending, stop())
    return (ScoreMap if options.vary else Score)(**ending.result) if ending.result else None


def linear_policy(
    task: str | EnvFactory,
    weights: Any,
    bias: Any = 0,
    *,
    env_arg: Mapping[str, Any] | None = None,
    wrapper: CodeOrName | Sequence[CodeOrName] | None = None,
) -> "WholePolicy":
    """The policy whose action is `weights @ observation + bias`, clipped to the space. Of a choice, the highest wins.

    It has `save(path)`, and can stand wherever a policy file is expected, such as for `init`.
    """
    from es_controller.commands.untrained import linear
    from es_controller.config.scoring import ScoringOptions
    from es_controller.processes.keeping import keeping_children

    with keeping_children():
        return linear(ScoringOptions.read({"env": task, "env_arg": env_arg, "wrapper": wrapper}), weights, bias).ready()


def run_search(flags: dict[str, Any], function: OnGeneration | None, **more: Any) -> tuple[Path, dict] | None:
    """Returns the run folder and the summary."""
    from es_controller.commands.callback import Callback
    from es_controller.commands.train import run_training
    from es_controller.launcher.signals import catching_stop_signals
    from es_controller.processes.keeping import keeping_children

    folder, ending, callback = None, Ending(), None if function is None else Callback(function)
    with catching_stop_signals() as stop, keeping_children(), contextlib.suppress(Interrupted):
        folder, ending = run_training(flags, stop, callback=callback, **more)
    if callback and callback.error:
        if not isinstance(callback.error, Exception):
            raise callback.error
        raise RunError(str(ending.error)) from callback.error
    if folder and ending.error and not ending.bad_input:
        ending.error += f"\nOnce that is mended, call again with out={str(folder)!r}, resume=True."
    _pass_on(ending, stop())
    return (folder.absolute(), ending.result) if folder and ending.result else None


def _read_model(model: CodeOrName | None) -> str | None:
    from es_controller.config.options import OPTIONS, read_value

    return None if model is None else read_value("model", OPTIONS["model"].read, model)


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
