"""Bad input is refused before any rank starts: exit 2, one message, nothing written."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from helpers import ECHO, outcome, run

from es_controller.cli import evaluate


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Name a task"),
        ("car_raceing", "Did you mean car_racing?"),
        ("LunarLander-v9", "Did you mean LunarLander-v3?"),
        ("cartpole --optimizer cmaes", "Did you mean cma?"),
        ("cartpole --populaton 4", "Did you mean --population?"),
        ("cartpole --population 1", "--population is '1', but must be a whole number from 2"),
        ("cartpole --population 2 -o cma", "at least 3"),
        ("cartpole --sigma nan", "--sigma"),
        ("cartpole --sigma 0", "above 0"),
        ("cartpole --seed -1", "--seed"),
        ("cartpole --workers 0", "--workers"),
        ("cartpole --max-time soon", "90s, 10m, 2h"),
        ("cartpole --max-time 01:30", "01:30:00"),
        ("cartpole --hidden 8,0", "--hidden"),
        ("cartpole --hidden 0 --recurrent", "needs a hidden layer"),
        ("cartpole --max-episodes 3", "less than one generation"),
        ("cartpole --population 9 -n 2 -t 2", "also given as 9"),
        ("FrozenLake-v1 --simulator fast", "only for a CompiledEnv, a VectorEnv and the presets. Leave"),
        ("cartpole --env-arg gravity", "KEY=VALUE"),
        ("cartpole --env-arg gravity=3", "unexpected keyword argument 'gravity'"),
        ("cartpole --config none.toml", "No such file"),
        ("cartpole --hostfile none", "No such file"),
        ("cartpole --init none.h5", "no policy file"),
        ("cartpole --init_opt old.es.pk", "es-convert"),
        ("cartpole --dream_mode 1", "world model"),
        ("cartpole --out /dev/null/run", "Cannot use"),
        ("cartpole --hidden 2000,2000 -o cma", "--optimizer sep-cma"),
        ("cartpole --population 1000000 --episodes 1000", "the limit is"),
        ("absent_module:Thing-v0", "no module 'absent_module'"),
        ("toy_envs:Words-v0", "Text observations are not supported"),
    ],
)
def test_refused_with_its_cause(line, message, es_train):
    printed = es_train(line, 2)
    assert message in printed
    assert printed.startswith("error: ")
    assert printed.count("\n") == 1
    assert not os.listdir()


def test_a_missing_extra_comes_with_its_install_command(es_train, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("gymnasium.envs.mujoco")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "mujoco", None)
    assert 'pip install ".[mujoco]"' in es_train("Hopper-v5", 2)


@pytest.mark.parametrize(
    ("source", "message"),
    [("import absent_package", "pip install absent_package"), ("1 / 0", "ZeroDivisionError"), ("", "Unknown task")],
)
def test_a_module_of_the_current_folder_that_fails_on_import(source, message):
    Path("my_env.py").write_text(source)
    printed = run("es-train my_env:Mine-v0", 2)
    assert message in printed
    assert "Traceback" not in printed


def test_a_used_folder_and_a_changed_search_are_refused(finished_run, undisturbed, es_train):
    shutil.copytree(finished_run, "run")
    assert "--resume" in es_train(f"{ECHO} --out run", 2)
    assert "another --sigma: the run has 0.1" in es_train(f"{ECHO} --out run --resume --sigma 0.2", 2)
    assert "another task" in es_train("cartpole --out run --resume", 2)
    assert "other observations" in es_train("cartpole --init run", 2)
    Path("run/config.toml").write_text(Path("run/config.toml").read_text().replace("\nseed = 0", "\nseed = 1"))
    assert "another --seed" in es_train("--out run --resume", 2)
    assert outcome("run") == undisturbed


def test_es_eval_refuses_what_is_no_policy(finished_run, es_train):
    Path("notes.txt").write_text("hello")
    for line, message in (
        ("notes.txt", "not an HDF5 file"),
        (".", "holds no best.h5"),
        (f"{finished_run}/checkpoint.h5", "it is an es-controller checkpoint"),
        (f"{finished_run} --episodes 0", "--episodes"),
    ):
        assert message in es_train(line, 2, evaluate.main)


def test_a_dry_run_prints_the_plan_and_writes_nothing(es_train):
    assert "Stops at   7 generations\n" in es_train("cartpole --max-generations 7 --dry-run")
    assert not os.listdir()
