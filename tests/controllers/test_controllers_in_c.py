"""The C export of a `CompiledModel`."""

import functools
import json
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import random_controllers
from c_library import Compiled
from helpers import CASCADE, EXAMPLE, QUADROTOR, repeat, summary

import es_controller as es
from es_controller.cli.convert import main
from es_controller.commands.untrained import untrained_model
from es_controller.config.scoring import ScoringOptions
from es_controller.config.settings import PolicySettings
from es_controller.errors import UsageError
from es_controller.formats.c_source import export_c
from es_controller.formats.policy_file import SavedPolicy
from es_controller.policies.family import NetworkHints
from es_controller.policies.named import NamedModels
from es_controller.support.code import Code
from es_controller.tasks.task import Task

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@functools.cache
def quadrotor():
    return Task(QUADROTOR).make()


def declared(model):
    settings = PolicySettings(model=Code.of(model))
    architecture = NamedModels().create(quadrotor(), settings, settings, NetworkHints())
    return SavedPolicy(Task(QUADROTOR), architecture, architecture.parameters.flat("start"), np.zeros((2, 0)))


def with_body(*lines):
    body = "".join(f"        {line}\n" for line in lines)
    Path("own.py").write_text(f"{random_controllers.HEADER.replace('IN_PYTHON', 'True')}{body}")
    return declared("own.py:Random")


def check_agreement(saved, env, steps=300):
    compiled, policy = Compiled(export_c(saved)), saved.ready()
    for seed in range(2):
        observation = env.reset(seed=seed)[0]
        policy.reset(), compiled.library.policy_reset()
        for _ in range(steps):
            action = policy.act(observation)
            np.testing.assert_allclose(compiled.act(observation, np.size(action)), action, atol=1e-5, rtol=0)
            observation, _, has_ended, *_ = env.step(action)
            if has_ended:
                break


@pytest.mark.parametrize("name", ["StateFeedback", "ThreeLoops", "Smoothed", repeat("Observer"), repeat("Sliding")])
def test_it_matches_the_compiled_controller(name):
    check_agreement(declared(f"own_controllers:{name}"), quadrotor())


@pytest.mark.parametrize(
    ("seeds", "in_python"), [(range(25), True), repeat(range(25, 300), True), repeat(range(8), False)]
)
def test_it_matches_random_controllers(seeds, in_python):
    for seed in seeds:
        Path(f"random_{seed}.py").write_text(random_controllers.source(seed, in_python))
        check_agreement(declared(f"random_{seed}.py:Random"), quadrotor(), steps=15)


@pytest.mark.parametrize(
    ("task", "model"),
    [
        ("CartPole-v1", "BangBang"),
        repeat("es_controller/FastCarRacing-v0", "AnySize"),
        repeat("FrozenLake-v1", "AnySize"),
    ],
)
def test_it_covers_other_spaces(task, model):
    options = ScoringOptions.read({"env": task, "model": f"own_controllers:{model}"})
    check_agreement(untrained_model(options), gymnasium.make(task), steps=50)


def test_a_run_is_exported_with_its_names_and_its_gains(es_train, monkeypatch):
    es_train(f"{QUADROTOR} --model {CASCADE} --max-generations 3 --test-episodes 0 --out run")
    gains = summary("run")["parameters"]
    es_train("run --out pid.c", main=main)
    assert f".angle_p = {gains['angle_p']!r}," in Path("pid.c").read_text()
    assert "wanted_angle = within(p.x_p * x + p.x_d * x_speed, p.most_angle);" in Path("pid.c").read_text()

    es.load_policy("run", model=CASCADE).save("saved.c")
    assert Path("saved.c").read_text() == Path("pid.c").read_text()
    Path("quadrotor.py").write_text(EXAMPLE.read_text().replace("4.9 -", "5 -"))
    assert "tuned for other code" in es_train("run --model quadrotor.py:Cascade --out edited.c", main=main)

    monkeypatch.setenv("XDG_DATA_HOME", "another_account")
    assert "--trust" in es_train("run --out again.c", 2, main=main)
    es_train("run --out gains.json", main=main)
    assert json.loads(Path("gains.json").read_text())["parameters"] == gains


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["print(x)"], "this function"),
        (["y = [1, 2]"], "this"),
        (["for each in memory: pass"], "other than over a range"),
        (["y = np.linalg.inv(TABLE)"], "this function"),
        (["y = np.sum(memory[:index + int(x)])"], "not a constant"),
        (["p.gain[0, 0] = 1"], "changing a parameter"),
        (["v = v + 1", "y = 1; earlier = v"], "take a copy"),
        (["y = memory[x]"], "may be a fraction"),
        (["y = p.gain @ observation"], r"shapes \(3, 3\) and \(6,\)"),
    ],
)
def test_anything_else_is_refused_with_its_line(lines, cause):
    line = random_controllers.HEADER.count("\n") + len(lines)
    with pytest.raises(UsageError, match=rf"{cause}.*own.py, line {line}\)"):
        export_c(with_body(*lines))


def test_a_bad_index_or_nan_fails_the_step_and_leaves_the_memory_alone():
    compiled = Compiled(export_c(with_body("memory[0] += 1", "action[0] = memory[int(x)] + math.sqrt(observation[1])")))
    for observation, code, action in [
        ((0, 0), 0, 1),
        ((3, 0), 1, 0),
        ((0, -1), 1, 0),
        ((np.inf, 0), 1, 0),
        ((-3, 0), 0, 2),
    ]:
        assert compiled.act(np.pad(observation, (0, 4)), 2)[0] == action and compiled.code == code
