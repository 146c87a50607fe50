"""The user's environment, wrappers, model and optimizer get all that ours get."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import nbclient
import nbformat
import numpy as np
import psutil
import pytest
from helpers import TESTS, history, ranks_among, run, summary

import es_controller as es
from es_controller.cli import evaluate as es_eval
from es_controller.cli import report
from es_controller.formats.policy_file import read_policy

EXAMPLES = TESTS.parent / "examples"
WRAPPERS = """

class Bonus(gymnasium.RewardWrapper):
    def __init__(self, env, amount=1000):
        super().__init__(env)
        self.amount = amount

    def reward(self, reward):
        return reward + self.amount


class Thrift(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward - 5 * float(action[0]), *rest
"""
SOURCE = (EXAMPLES / "tank.py").read_text() + (EXAMPLES / "cross_entropy.py").read_text() + WRAPPERS
SMALL = {"population": 8, "episodes": 2, "eval_every": 3, "eval_episodes": 2, "test_episodes": 3}
FLAGS = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in SMALL.items())
PID = f"plant.py:Tank --model plant.py:Pid {FLAGS}"
ALL = f"{PID} -o plant.py:CrossEntropy --wrapper 'plant.py:Bonus(amount=2)' --train-wrapper plant.py:Thrift"
BRIEF = "--max-generations 3 --workers 1 --out run"


@pytest.fixture(autouse=True)
def plant(in_empty_folder):
    Path("plant.py").write_text(SOURCE)


def result(folder):
    rows = [row | {"seconds": None} for row in history(folder)]
    return read_policy(folder).params.tobytes(), rows, summary(folder)["test"]


def with_change(old, new):
    """Returns the number of the line."""
    assert SOURCE.count(old) == 1
    Path("plant.py").write_text(SOURCE.replace(old, new))
    return SOURCE[: SOURCE.index(old)].count("\n") + 1


@pytest.fixture
def expected(plant, es_train):
    es_train(f"{ALL} --max-generations 12 --workers 1 --out one")
    return result("one")


def test_the_same_bytes_on_the_users_ranks_and_after_a_resume_from_another_folder(expected, es_train, monkeypatch):
    run(f"es-train {ALL} --max-generations 5 --out own", ranks=2)
    Path("elsewhere").mkdir()
    with monkeypatch.context() as patch:
        patch.chdir("elsewhere")
        assert "Warning" not in es_train("--out ../own --resume --max-generations 12 --workers 1")
    assert result("own") == expected


@pytest.mark.slow
def test_the_same_bytes_and_one_callback_a_generation_after_a_kill(expected):
    def kill_a_worker(row):
        seen.append(row["generation"])
        if row["generation"] == 7:
            ranks_among(psutil.Process().children(recursive=True))[2].kill()

    seen, parts = [], {"model": "plant.py:Pid", "optimizer": "plant.py:CrossEntropy"}
    parts |= {"wrapper": "plant.py:Bonus(amount=2)", "train_wrapper": ["plant.py:Thrift"], "max_generations": 12}
    three = es.train("plant.py:Tank", workers=3, oversubscribe=True, callback=kill_a_worker, **parts, **SMALL)
    assert (result(three), three.summary["restarts"], seen) == (expected, 1, list(range(1, 13)))


def test_the_same_bytes_in_a_notebook(expected, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    call = f"""
parts = dict(model=Pid, optimizer=CrossEntropy, wrapper=lambda env: Bonus(env, 2), train_wrapper=Thrift, **{SMALL})
es.train(Tank, max_generations=4, workers=2, oversubscribe=True, out="cell", **parts)
run = es.train(Tank, max_generations=12, workers=1, out="cell", resume=True, **parts)
assert run.policy.act([1.0]) == es.load_policy(run, model=Pid).act([1.0])
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in (SOURCE, call)])
    nbclient.NotebookClient(notebook, timeout=240).execute()
    assert result("cell") == expected


def test_a_train_wrapper_steers_the_search_but_no_score_and_a_wrapper_stays_with_the_policy(es_train):
    for name, flags in {
        "plain": "",
        "bonus": "--train-wrapper plant.py:Bonus",
        "thrift": "--train-wrapper plant.py:Thrift",
        "task": "--wrapper plant.py:Bonus",
    }.items():
        es_train(f"{PID} {flags} --max-generations 3 --workers 1 --out {name}")
    assert result("bonus") == result("plain")
    assert result("thrift")[0] != result("plain")[0]
    assert summary("task")["test"]["mean"] == pytest.approx(summary("plain")["test"]["mean"] + 50_000, abs=0.1)
    score = es.evaluate("task", episodes=3, workers=1)
    assert (score.returns, score.changed) == (summary("task")["test"]["returns"], [])


def test_a_changed_task_is_scored_and_said_to_be_changed_and_so_is_changed_code(es_train):
    es_train(f"{PID} {BRIEF}")
    usual = summary("run")["test"]["mean"]
    line = "run --episodes 3 --workers 1 --env-arg leak=0.5 --wrapper 'plant.py:Bonus(-1)'"
    printed = es_train(line, main=es_eval.main)
    assert "The task was changed: leak=0.5, the wrapper plant.py:Bonus(-1)" in printed
    assert float(printed.split(": ")[1].split()[0]) < usual - 50

    Path("plant.py").rename("moved.py")
    assert "There is no file" in es_train("run", 2, main=es_eval.main)
    assert es.evaluate("run", episodes=3, workers=1, env="moved.py:Tank", model="moved.py:Pid").mean == usual
    with_change("0.2 * action[0]", "0.3 * action[0]")
    assert "plant.py:Tank has changed, plant.py:Pid has changed" in es_train("run --episodes 1", main=es_eval.main)
    assert "has changed since this run was saved" in es_train("--out run --resume --dry-run")


def test_success_info_and_length_reach_the_lines_the_history_tensorboard_and_the_report(es_train):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    printed = es_train(f"{PID} --info error --info Nothing --tensorboard {BRIEF}")
    assert "a number in info['Nothing']" in printed
    row = history("run")[-1]
    assert f"length 50, success {float(row['info_is_success']):.0%}, error {float(row['info_error']):.4g}" in printed
    assert (row["episode_length"], row["info_Nothing"]) == ("50.0", "")
    assert 0 < float(row["info_error"]) < 1.5

    policy, errors = es.load_policy("run", model="plant.py:Pid"), []
    exec(SOURCE, plant := {})
    for seed in range(3):
        env = plant["Tank"]()
        observation, _ = env.reset(seed=seed)
        policy.reset()
        for _ in range(50):
            observation, *_, info = env.step(policy.act(observation))
        errors.append(info["error"])
    scored = json.loads(es_train("run --episodes 3 --workers 1 --json", main=es_eval.main).splitlines()[0])
    assert scored["info"] == summary("run")["test"]["info"]
    assert scored["info"]["error"] == pytest.approx(np.mean(errors))

    tags = EventAccumulator("run/tensorboard").Reload().Tags()["scalars"]
    assert {"info/error", "info/is_success", "population/episode_length"} <= set(tags)
    es_train("run --out page.html", main=report.main)
    assert all(title in Path("page.html").read_text() for title in ("Success rate", "Info: error", "Episode length"))


@pytest.mark.parametrize(
    ("old", "new", "code", "message", "lines_up"),
    [
        ("self.total += error", "self.total += error / 0", 1, "ZeroDivisionError", 0),
        ("(p, i, d), error = params.tolist(),", "return np.zeros(2); _ = (),", 1, "gave shape (2,)", 1),
        ("(p, i, d), error = params.tolist(),", "return [np.nan]; _ = (),", 1, "NaN or infinity", 1),
        ("size = 3", "size = 0", 2, "size must be its number of parameters", 1),
        (
            "    size = 3\n\n    def reset(self):\n        self.total, self.last = 0.0, 0.0\n\n    def act",
            "    def play",
            2,
            "has no method act",
            1,
        ),
        (
            "self.candidates = rng.normal(",
            "return self.mean; (",
            2,
            "finite numbers of shape (8, 3), not shape (3,)",
            1,
        ),
        ("self.mean = best.mean(axis=0)", "self.mean = best.average()", 2, "AttributeError", 0),
        ("self.amount = amount", "self.amount = amuont", 2, "NameError", 0),
    ],
)
def test_a_mistake_gets_one_message_with_its_file_and_line(old, new, code, message, lines_up, es_train):
    line = with_change(old, new) - lines_up
    errors = [each for each in es_train(f"{ALL} {BRIEF}", code).splitlines() if each.startswith("error: ")]
    assert len(errors) == 1 and message in errors[0] and f"plant.py, line {line})" in errors[0]
    assert Path("run").exists() == (code == 1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("plant.py", "as in plant.py:Tank"),
        ("plant.py:Tnak", "Did you mean Tank?"),
        ("nowhere.py:Tank", "There is no file"),
        ("plant.py:Tank --wrapper 'plant.py:Bonus(open(1))'", "never evaluated"),
        ("plant.py:Tank --train-wrapper 'gymnasium.wrappers:FrameStackObservation(2)'", "Use --wrapper"),
        ("CartPole-v1 --action-mask", "gives none"),
        ("plant.py:Tank --model plant.py:Pid --hidden 4", "Leave them out with --model"),
    ],
)
def test_bad_names_and_combinations_are_refused(flags, message, es_train):
    assert message in es_train(f"{flags} {BRIEF}", 2)


def test_an_optimizer_that_forgets_some_state_is_warned_about(es_train):
    with_change('state["mean"], state["spread"]', 'state["mean"], self.spread')
    assert "does not repeat itself" in es_train(f"{ALL} --dry-run")


def test_a_file_that_a_rank_lacks_is_named_with_its_host_before_training():
    with_change(
        "class Tank(", "import os\nif os.environ.get('OMPI_COMM_WORLD_RANK') == '1':\n    import absent\nclass Tank("
    )
    printed = run(f"es-train {PID} --workers 2 --oversubscribe --out run", 1)
    assert "Start-up failed for rank 1 on " in printed and "absent" in printed and not history("run")


def test_load_policy_imports_nothing_that_the_file_names(es_train):
    shutil.copy("plant.py", "plant_module.py")
    es_train(f"plant_module:Tank --model plant_module:Pid --wrapper plant_module:Bonus {FLAGS} {BRIEF}")
    Path("plant_module.py").write_text("raise SystemExit('imported')")
    code = "import es_controller as es\ntry: es.load_policy('run')\nexcept ValueError as error: print(error)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "model='plant_module:Pid'" in printed


def test_taxi_never_takes_a_masked_action():
    class Strict(gymnasium.Wrapper):
        def reset(self, **arguments):
            observation, self.info = self.env.reset(**arguments)
            return observation, self.info

        def step(self, action):
            assert self.info["action_mask"][action], "a masked action"
            *result, self.info = self.env.step(action)
            return *result, self.info

    flags = {"wrapper": Strict, "action_mask": True, "max_generations": 3, "workers": 1, **SMALL}
    trained = es.train("Taxi", **flags)
    assert es.evaluate(trained, wrapper=Strict, episodes=3, workers=1).returns == trained.summary["test"]["returns"]
    policy = trained.policy
    assert [policy.act(7, mask=np.eye(6, dtype=np.int8)[only]) for only in range(6)] == list(range(6))
    with pytest.raises(RuntimeError, match="a masked action"):
        es.train("Taxi", **flags | {"action_mask": False})


def test_a_callback_stops_the_run_and_its_failure_loses_nothing():
    flags, rows = {"workers": 1, "out": "run", "resume": True, **SMALL}, []
    stopped = es.train("CartPole-v1", callback=lambda row: rows.append(row) or row["generation"] == 4, **flags)
    assert (stopped.summary["stop_reason"], stopped.summary["generations"]) == ("callback", 4)
    assert [{name: "" if cell is None else str(cell) for name, cell in row.items()} for row in rows] == history("run")
    with pytest.raises(RuntimeError, match=r"The callback failed: KeyError.*test_own_parts.py, line"):
        es.train("CartPole-v1", callback=lambda row: row["loss"], **flags)
    assert len(history("run")) == summary("run")["generations"] == 5


def test_no_preset_and_a_flag_for_each_setting(es_train):
    assert "weight decay 0.5" in es_train("CartPole-v1 --weight-decay 0.5 --sigma-decay 0.9 -o openes --dry-run")
    plain = es_train("BipedalWalker-v3 --no-preset --adapt 0 --dry-run")
    assert "none, and no weight decay" in plain and "300 generations" in plain
    assert "none, and no weight decay" not in es_train("BipedalWalker-v3 --simulator gymnasium --dry-run")
