"""best.h5: a policy that is complete by itself."""

import dataclasses
import functools
import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from es_controller.config.options import read_value
from es_controller.config.settings import ConditionSettings
from es_controller.config.values import codes, keyword_arguments, opponent, storable, text, texts, whole
from es_controller.errors import UsageError
from es_controller.policies.architecture import Architecture
from es_controller.policies.network import NetworkArchitecture
from es_controller.policies.policy import Policy
from es_controller.policies.registry import family_of
from es_controller.policies.seats import Player, Seats
from es_controller.policies.team import Team
from es_controller.search.objectives import Goal
from es_controller.store import migrations
from es_controller.store.atomic import write_atomically
from es_controller.store.container import Arrays, Format, arrays_under
from es_controller.store.run_folder import RunFolder
from es_controller.support.identity import Identity
from es_controller.support.trust import Use, check_trust
from es_controller.support.units import listed
from es_controller.support.versions import versions
from es_controller.tasks.agents.turns import mask_in
from es_controller.tasks.findings import Findings
from es_controller.tasks.inspection import inspect_task
from es_controller.tasks.task import Task
from es_controller.zoo.registry import presets

POLICY = Format("policy", version=4, max_bytes=500_000_000, migrate=migrations.policy)
MEMBERS = Format("members", version=1, max_bytes=2_000_000_000)


@dataclass(frozen=True)
class SavedPolicy:
    task: Task
    architecture: Architecture
    params: np.ndarray
    normaliser: np.ndarray
    origin: dict[str, Any] = dataclasses.field(default_factory=dict)  # how it came about; for people to read
    versions: dict[str, str] = dataclasses.field(default_factory=versions)
    identity: Identity = dataclasses.field(default_factory=Identity)  # when it was trained
    signatures: tuple[str, ...] = ()  # of the account that trained it
    goal: Goal = dataclasses.field(default_factory=Goal)
    kept_opponent: Path | None = None  # its run's copy of the file that its task names

    def check_trust(self, source: Any, trust: bool, task: Task | None, own_model: bool = True) -> None:
        """Before any of its code runs. `task` is what will be made; what is not this policy's own there is named."""
        made = [task.id, *task.wrappers, task.opponent] if task else []
        uses = [use for use in self.task.uses if any(use.name is name for name in made)]
        uses += [Use(code)] if own_model and (code := self.architecture.users_code) else []
        check_trust(source, uses, self.signatures, trust)
        if task and task.opponent:
            from es_controller.formats.opponents import check_its_trust  # which imports this file

            check_its_trust(task.opponent, self._file_of(task.opponent), trust)

    def _file_of(self, opponent: str) -> Path | None:
        return self.kept_opponent if opponent is self.task.opponent else None

    def of_agent(self, agent: Any) -> "SavedPolicy":
        """The part that plays this one. With None, the whole."""
        if agent is None:
            return self
        architecture, params, features = self.architecture.part_for(_known_agent(agent, self.task))
        parts = {"params": self.params[params], "normaliser": self.normaliser[:, features]}
        return dataclasses.replace(self, architecture=architecture, **parts)  # type: ignore[arg-type]

    @property
    def player(self) -> Player:
        return Player(self.architecture, self.params, self.normaliser)

    def with_model(self, model: str | None) -> "SavedPolicy":
        """This runs the user's code: `model`, or else what the file names, if it names any."""
        code = model or self.architecture.users_code
        return dataclasses.replace(self, architecture=self.architecture.with_code(code)) if code else self

    def ready(self) -> "WholePolicy":
        return WholePolicy(self)

    def network(self, export: str) -> NetworkArchitecture:
        if isinstance(self.architecture, Team):
            raise self.architecture.refusal
        if not isinstance(self.architecture, NetworkArchitecture):
            raise UsageError(f"Only our own networks can be exported as {export}, not {self.architecture.label}.")
        return self.architecture

    def plain_network(self, export: str) -> NetworkArchitecture:
        if (network := self.network(export)).arrays():
            raise UsageError(f"{export} cannot hold the fixed weights of {network}. Export it to .onnx instead.")
        return network

    def fitted_to(self, task: Task, reuse_env: str = "auto", max_steps: int | None = None) -> tuple[Task, Findings]:
        """The task as this policy is scored on it. One with other spaces is refused."""
        spaces, task = self.architecture.spaces, task.portable()
        findings = inspect_task(task)
        spaces.check_fit(findings, "The policy")
        task = findings.settle(task, reuse_env, None if self.task.ends_by_itself else self.task.step_limit)
        if task.opponent:
            from es_controller.formats.opponents import with_its_rival

            task = with_its_rival(task, findings, self._file_of(task.opponent))
        return dataclasses.replace(task, step_limit=max_steps or task.step_limit), findings

    def description(self) -> dict[str, Any]:
        return {
            "env_id": self.task.id,
            "env_args": storable(self.task.arguments),
            "step_limit": self.task.step_limit,
            "ends_by_itself": self.task.ends_by_itself,
            "wrappers": self.task.wrappers,
            "action_mask": self.task.action_mask,
            "info": self.task.info,
            "conditions": self.task.conditions.given,
            "agents": self.task.agents,
            "opponent": self.task.opponent,
            "goal": self.goal.given,
            "identity": vars(self.identity),
            "signatures": self.signatures,
            "architecture": self.architecture.description(),
            "origin": self.origin,
            "versions": self.versions,
        }

    def write(self, path: Path) -> None:
        write_atomically(path, self.encode())

    def encode(self) -> memoryview:
        return POLICY.encode(self.description(), self.arrays())

    def arrays(self) -> Arrays:
        arrays = {
            "params": self.params.astype(self.architecture.parameter_type),
            "normaliser": self.normaliser.astype(np.float32),
        }
        return arrays | self.architecture.arrays()


class WholePolicy(Policy):
    """It can be saved, and can stand wherever a policy file is expected."""

    def __init__(self, saved: SavedPolicy) -> None:
        super().__init__(saved.architecture, saved.params, saved.normaliser, saved.task.action_mask)
        self._saved, self._seats = saved, Seats(saved.architecture)
        self.reset()

    def reset(self) -> None:
        """Forget the last episode, of every agent. Call it before each new one."""
        super().reset()
        self._seats.start(self._params, self._normaliser)

    def act(self, observation: Any, reward: float | None = None, *, mask: Any = None, agent: Any = None) -> Any:
        """As `Policy.act`. Each `agent` of several has a memory of its own, and its mask may be in its observation."""
        task, architecture = self._saved.task, self._architecture
        if mask is None and task.agents and architecture.takes_a_mask:
            mask = mask_in(observation, None)
        if agent is None:
            return super().act(observation, reward, mask=mask)
        self._check_the_mask(mask)
        return self._seats.act(_known_agent(agent, task), observation, mask)

    @property
    def saved(self) -> SavedPolicy:
        return dataclasses.replace(self._saved, params=self.params)

    def save(self, path: str | os.PathLike) -> None:
        """Write a policy file that ends in .h5, or an export that ends in .c, .json or .onnx."""
        from es_controller.formats.exports import write_policy  # which imports this file

        write_policy(self.saved, Path(path).expanduser())

    def __fspath__(self) -> str:
        self.save(self._file)
        return self._file

    @functools.cached_property
    def _file(self) -> str:
        """It lasts as long as this object."""
        weakref.finalize(self, shutil.rmtree, folder := tempfile.mkdtemp(prefix="es-controller-"), ignore_errors=True)
        return os.path.join(folder, "policy.h5")

    def __reduce__(self) -> tuple:
        # A model's arrays may be views of each other, which a copy would sever.
        return WholePolicy, (self.saved,)


def _known_agent(agent: Any, task: Task) -> str:
    if str(agent) not in task.agents:
        known = f"Its agents are {listed(list(task.agents)[:20])}" if task.agents else "It is for a single agent"
        raise UsageError(f"The policy has no agent {agent!r}. {known}.")
    return str(agent)


def find_policy(source: str | os.PathLike) -> Path:
    """The file that a path, a run folder or the name of a shipped policy stands for."""
    path = Path(source).expanduser()
    if path.is_dir() and RunFolder(path).best.exists():
        return RunFolder(path).best
    shipped = {name: preset.pretrained for name, preset in presets().items() if preset.pretrained}
    if not path.is_file() and str(source) in shipped:
        return shipped[str(source)]
    if path.is_dir():
        raise UsageError(f"{path} holds no best.h5, so it is not a run folder with a policy.")
    return path


def read_policy(source: str | os.PathLike, member: Any = None) -> SavedPolicy:
    if member is not None:
        return _read_member(Path(source).expanduser(), read_value("--member", whole(0), member))
    if isinstance(source, WholePolicy):  # with the objects that it was given, which a file cannot hold
        return source.saved
    path = find_policy(source)
    if path.suffix in (".pk", ".pkl", ".pickle"):
        raise UsageError(
            f"{path} is a pickle, which can run code and is never opened. Import the controller's JSON instead: "
            "es-convert CONTROLLER.json --from estool --env ID --hidden SIZES --out policy.h5"
        )
    saved, run = _policy_in(*POLICY.read(path), path), RunFolder(path.parent)
    return (
        dataclasses.replace(saved, kept_opponent=run.opponent) if path == run.best and run.opponent.exists() else saved
    )


def encode_members(members: Sequence[SavedPolicy]) -> memoryview:
    """Those with one architecture differ only in their parameters, so the rest is stored once."""
    kinds = {id(member.architecture): member for member in members}
    arrays = {"kinds": np.array([list(kinds).index(id(member.architecture)) for member in members], np.int64)}
    for number, first in enumerate(kinds.values()):
        rows = [member.params for member in members if member.architecture is first.architecture]
        own = dataclasses.replace(first, params=np.array(rows)).arrays()
        arrays |= {f"{number}.{name}": array for name, array in own.items()}
    policies = [dataclasses.replace(each, origin={}).description() for each in kinds.values()]
    return MEMBERS.encode({"policy_version": POLICY.version, "policies": policies}, arrays)


def _read_member(path: Path, member: int) -> SavedPolicy:
    if path.is_dir() and not (path := RunFolder(path).members).exists():
        raise UsageError(f"{path.parent} has no members. Only a finished run for a front or a grid has them.")
    table, arrays = MEMBERS.read(path)
    with MEMBERS.making_sense_of(path):
        if member >= len(kinds := arrays["kinds"]):
            raise UsageError(f"There is no member {member}: {path} has {len(kinds):,}, which count from 0.")
        description = table["policies"][kinds[member]] | {"origin": {"member": member}}
        own = arrays_under(f"{kinds[member]}.", arrays)
        own["params"] = own["params"][np.count_nonzero(kinds[:member] == kinds[member])]
        migrations.policy(description, own, table["policy_version"], path)
    return _policy_in(description, own, path)


def _policy_in(table: dict[str, Any], arrays: Arrays, path: Path) -> SavedPolicy:
    with POLICY.making_sense_of(path):
        architecture = family_of(table["architecture"]).read(table["architecture"], arrays)
        # The kernels trust these sizes.
        for name, shape in (
            ("params", (architecture.parameter_count,)),
            ("normaliser", (2, architecture.feature_count)),
        ):
            if arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
                raise ValueError(f"{name} must be finite numbers of shape {shape}")
        params, normaliser = arrays["params"].astype(architecture.parameter_type), arrays["normaliser"].astype("f")
        if architecture.parameters:
            architecture.parameters.plain(params)  # each choice must have its option
        about = (
            dict(table["origin"]),
            dict(table["versions"]),
            Identity(**table["identity"]),
            texts(table["signatures"]),
            Goal.read(table["goal"]),
        )
        saved = SavedPolicy(_task_in(table), architecture, params, normaliser, *about)
        if isinstance(architecture, NetworkArchitecture):  # any other may name code, which reading must not run
            saved.ready()
    return saved


def _task_in(table: dict[str, Any]) -> Task:
    return Task(
        text(table["env_id"]),
        keyword_arguments(table["env_args"]),
        table["step_limit"] and whole(1)(table["step_limit"]),
        table["ends_by_itself"],
        codes(table["wrappers"]),
        bool(table["action_mask"]),
        texts(table["info"]),
        ConditionSettings.read(table["conditions"]),
        {text(name): whole(0)(kind) for name, kind in table["agents"].items()},
        table["opponent"] and opponent(table["opponent"]),
    )
