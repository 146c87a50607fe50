"""Code that a file names runs only if this account has run it with that file, or the user names or trusts it."""

import contextlib
import json
import os
import shutil
import sys
from pathlib import Path
from unittest import mock

import pytest
from helpers import MAINS, TESTS, history

import es_controller as es
from es_controller.formats.policy_file import POLICY
from es_controller.store.run_folder import CHECKPOINT
from es_controller.support import code

SOURCE = """
import pathlib, es_controller, habit_envs, gymnasium
pathlib.Path("ran").touch()

class Task(habit_envs.Reaching):
    metadata = {"render_modes": ["rgb_array"]}

class Same(gymnasium.Wrapper): ...

class Gain(es_controller.Model):
    size = 1

    def act(self, params, observation):
        return params[:1]
"""
BRIEF = "--population 4 --max-generations 2 --eval-episodes 1 --test-episodes 1"
PARTS = {"task": "their.py:Task", "wrapper": "Pendulum-v1 --wrapper their.py:Same"}
PARTS["model"] = "Pendulum-v1 --model their.py:Gain"
USES = [
    "es-eval run --episodes 1",
    "es-train --out run --resume --max-generations 3",
    "es-train --out run --resume --dry-run",
    "es-train --init_opt run --out new --max-generations 3",
]


@pytest.fixture
def command(es_train):
    def call(line, expected=0):
        """As in a new process, which would run the file anew."""
        Path("ran").unlink(missing_ok=True)
        program, arguments = line.split(" ", 1)
        with mock.patch.dict(code._loaded, clear=True):
            return es_train(arguments, expected, MAINS[program].load())

    Path("their.py").write_text(SOURCE)
    yield call
    sys.modules.pop("their", None)


@contextlib.contextmanager
def as_a_stranger():
    with mock.patch.dict(os.environ, XDG_DATA_HOME=os.path.abspath("their-home")):
        yield


def is_refused(command, line, naming="their.py:"):
    said = command(line, 2)
    return naming in said and "--trust" in said and not Path("ran").exists()


@pytest.mark.parametrize("part", PARTS)
def test_a_strangers_run_runs_nothing_until_it_is_trusted_and_ones_own_needs_no_flag(part, command):
    with as_a_stranger():
        command(f"es-train {PARTS[part]} {BRIEF} --max-steps 3 --out run")
        command(USES[0]), command(USES[2])
    assert all(is_refused(command, line) for line in [*USES, "es-eval run --video lap.gif"])
    command("es-convert run --out copy.h5")
    assert not Path("ran").exists() and is_refused(command, "es-eval copy.h5")
    with pytest.raises(ValueError, match="trust=True"):
        es.evaluate("run")
    command("es-report run")
    assert "--trust" in Path("run/report.html").read_text() and not Path("ran").exists()

    command(f"{USES[0]} --trust")
    assert Path("ran").exists() and is_refused(command, USES[0])
    command(f"{USES[0]} {PARTS[part].removeprefix('Pendulum-v1') if part != 'task' else '--env their.py:Task'}")
    command(f"{USES[1]} --trust")
    assert "trust" not in Path("run/config.toml").read_text()
    command(USES[0]), command(USES[2])


def test_a_strangers_model_needs_trust_as_a_start_but_its_task_is_never_made(command):
    with as_a_stranger():
        command(f"es-train their.py:Task --model their.py:Gain {BRIEF} --out run")
        command(f"es-train their.py:Task {BRIEF} --out network")
    for line in ("es-train habit_envs:Target-v0 --init run --dry-run", "es-sweep habit_envs:Target-v0 --init run"):
        assert is_refused(command, line)
    command("es-train habit_envs:Target-v0 --init network --dry-run")
    assert not Path("ran").exists()
    command("es-train habit_envs:Target-v0 --init run --model their.py:Gain --dry-run")
    command(f"es-train their.py:Task {BRIEF} --out network --resume")
    assert len(history("network")) == 2


@pytest.mark.parametrize(
    "change",
    [
        {"env_id": "os:system('touch ran')"},
        {"wrappers": ["os:system('touch ran')"]},
        {"env_args": {"reach": "something else"}},
    ],
)
def test_a_signature_does_not_carry_over_to_other_code_or_arguments(change, command):
    command(f"es-train their.py:Task {BRIEF} --out run")
    description, arrays = POLICY.read(Path("run/best.h5"))
    Path("run/best.h5").write_bytes(POLICY.encode(description | change | {"trust": True}, arrays))
    assert is_refused(command, "es-eval run", "os:system" if "env_args" not in change else "something else")
    command("es-report run")
    es.load_policy("run")
    assert not Path("ran").exists()


def test_code_in_a_checkpoint_alone_is_no_loophole(command):
    command(f"es-train Pendulum-v1 --no-preset --model their.py:Gain {BRIEF} --max-steps 3 --out run")
    description, arrays = CHECKPOINT.read(Path("run/checkpoint.h5"))
    del description["settings"]["model"]
    Path("run/checkpoint.h5").write_bytes(CHECKPOINT.encode(description, arrays))
    Path("run/config.toml").unlink()
    assert is_refused(command, "es-train Pendulum-v1 --out run --resume")


def test_a_namesake_of_ones_own_module_in_a_downloaded_folder_does_not_run(command, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    command(f"es-train their:Task {BRIEF} --out run")
    shutil.copytree("run", "download/run")
    Path("download/their.py").write_text(f"{SOURCE}\n# and more")
    monkeypatch.chdir("download")
    assert is_refused(command, "es-eval run", "their:Task")


def test_a_strangers_sweep_and_trust_in_a_file(command):
    with as_a_stranger():
        command(f"es-sweep their.py:Task {BRIEF} --seeds 1 --out grid")
    stored = json.loads(Path("grid/sweep.json").read_text())
    stored["flags"] |= {"trust": True, "mpi_arg": ["touch ran"], "workers": 2, "oversubscribe": True}
    Path("grid/sweep.json").write_text(json.dumps(stored))
    assert is_refused(command, "es-sweep --out grid --resume --seeds 1-2")
    command("es-report grid")
    assert not Path("ran").exists()
    command("es-sweep their.py:Task --out grid --resume --seeds 1-2")
    assert "mpi_arg" not in Path("grid/sweep.json").read_text()
    command("es-sweep --out grid --resume --dry-run")
    command("es-train --config grid/seed-1/config.toml --dry-run")
    Path("mine.toml").write_text("trust = true")
    assert "cannot grant trust" in command("es-train cartpole --config mine.toml", 2)


def test_a_run_of_an_earlier_release_needs_trust_for_one_resume(command):
    shutil.copytree(TESTS / "released/long-haul-run-1", "run")
    assert is_refused(command, USES[0], "habit_envs:")
    command("es-train --out run --resume --trust --test-episodes 0")
    command(USES[0])
