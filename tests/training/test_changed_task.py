"""After an edit of the task, no earlier score passes for a new one."""

import json
import sys
from pathlib import Path

import pytest
from helpers import summary

import es_controller as es
from es_controller.cli import evaluate

TASK = """
import pathlib, habit_envs, payment

class Paid(habit_envs.Target):
    length = 1

    def pay(self, action):
        return payment.of(float(action[0])) + float(pathlib.Path(__file__).with_name("bonus.txt").read_text())
"""
LINE = "paid.py:Paid --population 8 --episodes 1 --eval-every 2 --eval-episodes 2 --test-episodes 2 --out run"
CART = """<mujoco><worldbody><body><joint name="rail" type="slide" axis="1 0 0"/>
<geom type="box" size="0.1 0.1 0.05" contype="0"/><body><joint type="hinge" axis="0 1 0"/>
<geom type="capsule" fromto="0 0 0 0 0 0.5" size="0.03" contype="0"/></body></body></worldbody>
<option timestep="0.02"/><actuator><motor joint="rail" gear="50" ctrlrange="-1 1"/></actuator></mujoco>"""


@pytest.fixture
def pay(monkeypatch):
    def write(formula):
        Path("payment.py").write_text(f"def of(a):\n    return {formula}\n")
        if "payment" in sys.modules:  # as a new process would see it
            exec(Path("payment.py").read_text(), vars(sys.modules["payment"]))

    Path("paid.py").write_text(TASK), Path("bonus.txt").write_text("0")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield write
    sys.modules.pop("payment", None)


def test_a_mended_reward_lets_the_better_policy_into_best_h5(pay, es_train):
    pay("10 + a")
    es_train(f"{LINE} --max-generations 4")
    pay("-a")
    said = es_train(f"{LINE} --max-generations 30 --resume --quiet")
    assert "payment.py has changed" in said and "does not behave as it did" in said
    assert 0.9 < summary("run")["test"]["mean"] <= 1 and summary("run")["best_eval_return"] <= 1
    assert "Warning" not in es_train(f"{LINE} --max-generations 31 --resume")


def test_a_target_that_the_old_task_met_does_not_stop_the_new_one(pay, es_train):
    pay("10 + a")
    es_train(f"{LINE} --target-return 0.9 --max-generations 60")
    pay("-a")
    es_train(f"{LINE} --resume")
    assert summary("run")["generations"] > 2 and summary("run")["test"]["mean"] > 0.85


@pytest.mark.parametrize("edited", ["payment.py", "bonus.txt"])
def test_es_eval_names_the_file_that_has_changed(edited, pay, es_train):
    pay("a")
    es_train(f"{LINE} --max-generations 2")
    assert "changed" not in es_train("run --episodes 1", main=evaluate.main)
    pay("a if a < 2 else 0") if edited == "payment.py" else Path(edited).write_text("1")
    assert f"The task has changed since this policy was trained: {edited}" in es_train("run", main=evaluate.main)
    assert es.evaluate("run", episodes=1, quiet=True).changed == [f"{edited} has changed"]


def test_a_resume_without_a_test_keeps_the_earlier_one_while_it_holds(pay, es_train):
    pay("a")
    es_train(f"{LINE} --max-generations 2")
    test = summary("run")["test"]
    es_train("--out run --resume --test-episodes 0")
    assert summary("run")["test"] == test
    es_train("--out run --resume --max-generations 9")
    assert summary("run")["test"] is None


def test_a_file_among_the_arguments_is_the_same_from_any_folder(es_train, monkeypatch):
    Path("cart.xml").write_text(CART)
    brief = "--population 4 --max-generations 1 --eval-episodes 1 --test-episodes 2"
    es_train(f"InvertedPendulum-v5 --env-arg xml_file=./cart.xml {brief} --out run")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    Path("cart.xml").write_text(CART.replace("0.02", "0.001"))
    score = json.loads(es_train("../run --episodes 2 --json", main=evaluate.main))
    assert (score["returns"], score["changed"]) == (summary("../run")["test"]["returns"], [])
    Path("cart.xml").replace("../cart.xml")
    assert "cart.xml has changed" in es_train("../run --episodes 1", main=evaluate.main)


def test_a_motor_without_a_range_is_refused(es_train):
    Path("cart.xml").write_text(CART.replace('ctrlrange="-1 1"', ""))
    assert "ctrlrange" in es_train("InvertedPendulum-v5 --env-arg xml_file=./cart.xml", 2)


def test_a_resume_on_a_simulator_that_no_longer_agrees_stops(es_train, monkeypatch):
    es_train("pendulum --max-generations 1 --test-episodes 0 --out run")
    monkeypatch.setattr("gymnasium.envs.classic_control.pendulum.angle_normalize", abs)
    assert "--init run --out NEW --simulator gymnasium" in es_train("--out run --resume", 2)
    assert "Warning" in es_train("--out run --resume --simulator fast --quiet")


@pytest.mark.parametrize(
    ("flags", "aid"),
    [
        ("", "shift of -1 a step"),
        ("--env-arg healthy_reward=0", None),
        ("--env-arg healthy_reward=3", "shift of -3 a step"),
        ("--wrapper 'gymnasium.wrappers:ClipReward(0, 0.1)'", None),
        ("--train-wrapper 'gymnasium.wrappers:ClipReward(0, 0.1)'", None),
    ],
)
def test_an_aid_follows_its_task_or_is_dropped(flags, aid, es_train):
    plan = " ".join(es_train(f"hopper {flags} --dry-run").split())
    assert aid in plan if aid else "shift" not in plan
