"""Each example is run by the command in its first line, and must learn."""

import ast
import shutil
from pathlib import Path

import pytest
from helpers import TESTS, history, repeat, run, summary

EXAMPLES = TESTS.parent / "examples"
BRIEF = "--workers 1 --eval-episodes 4 --test-episodes 10 --out run"


def command_of(name):
    shutil.copytree(EXAMPLES, "examples")
    return ast.get_docstring(ast.parse(Path("examples", name).read_text())).splitlines()[0].partition(": ")[2]


@pytest.mark.parametrize(
    ("name", "budget", "least"),
    [
        ("tank.py", "--max-generations 20 --population 8", -5),  # with the pump off, about -50
        ("shaping.py", "--max-generations 15 --population 16 --episodes 1", -180),  # -200 without the flag
        ("cross_entropy.py", "--max-generations 10 --population 16 --episodes 1", 200),
        ("crane.py", "--max-generations 30", 300),  # 400 would be perfect
        repeat("state_space.py", "--max-generations 60", -2),
        ("quadrotor.py", "--max-generations 200", -1.5),
        repeat("torch_cnn.py", "--max-generations 20 --population 12 --episodes 2 --sigma 0.5", 8),  # guessing gets 5
    ],
)
def test_a_training_example_learns(name, budget, least, es_train):
    es_train(f"{command_of(name).removeprefix('es-train')} {budget} {BRIEF}")
    assert summary("run")["test"]["mean"] > least > float(history("run")[0]["return_mean"])


def test_the_constants_are_found():
    assert "length 0.80, damping 0.30" in run(command_of("fit_constants.py"))


def test_the_readme_shows_the_pid_as_it_is():
    pid = (EXAMPLES / "tank.py").read_text().partition("class Pid")[2]
    assert f"class Pid{pid}```" in (TESTS.parent / "README.md").read_text()
