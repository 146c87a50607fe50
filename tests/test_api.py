"""The Python interface, in a script and in a notebook."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
import toy_envs
from helpers import Command, outcome, run, summary

from es_controller import evaluate, load_policy, train
from es_controller.cli import evaluate as es_eval
from es_controller.formats.policy_file import POLICY

SMALL = {"population": 8, "episodes": 2, "eval_every": 3, "eval_episodes": 4}


def test_train_and_evaluate_with_a_factory(undisturbed):
    result = train(
        lambda size: toy_envs.Echo(size=size),
        env_arg={"size": 2},
        max_generations=40,
        adapt=False,
        **SMALL,
    )
    assert outcome(result) == undisturbed
    assert (result.summary, result.policy.params.tobytes()) == (summary(result.path), undisturbed[0])
    assert evaluate(result, env=toy_envs.Echo, workers=1).returns == result.summary["test"]["returns"]
    with pytest.raises(ValueError, match="env=function"):
        evaluate(result)


def test_errors_are_ordinary_exceptions():
    with pytest.raises(ValueError, match="Did you mean max_time"):
        train("cartpole", max_tim="1m")
    with pytest.raises(ValueError, match="not a gymnasium"):
        train(lambda: None)
    with pytest.raises(RuntimeError, match="ZeroDivisionError: the toy broke"):
        train("toy_envs:Echo-v0", env_arg={"fault": "raise"}, workers=1)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_in_a_script_saves_and_raises_keyboard_interrupt():
    Path("script.py").write_text(
        "from es_controller import train\n"
        "try:\n    train('toy_envs:Echo-v0', max_time='1h', out='run', env_arg={'pause': 0.001})\n"
        "except KeyboardInterrupt:\n    print('caught')"
    )
    script = Command("python script.py", prefix=["env", "--default-signal=INT"] * (sys.platform == "linux"))
    script.wait_for_generation("run")
    script.process.send_signal(signal.SIGINT)
    assert script.finish().endswith("caught\n")
    assert summary("run")["stop_reason"] == "interrupted"


def test_a_script_under_mpirun_can_train_twice():
    Path("script.py").write_text(
        "from es_controller import train\n"
        "for seed in (1, 2):\n"
        "    if run := train('toy_envs:Echo-v0', max_generations=2, seed=seed, quiet=True):\n"
        "        print(run.path.name, run.summary['workers'])"
    )
    assert run("python script.py", ranks=2).split() == ["toy_envs_Echo-v0-1", "2", "toy_envs_Echo-v0-2", "2"]


def test_loading_a_policy_needs_no_mpi_and_no_environment(finished_run):
    code = f"import sys, es_controller as e; e.load_policy({str(finished_run)!r}).act([0, 1]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "numba" in modules
    assert not {"mpi4py", "cma", "toy_envs"} & set(modules)


def test_a_policy_from_another_gymnasium_gets_a_note(finished_run, es_train):
    description, arrays = POLICY.read(finished_run / "best.h5")
    Path("old.h5").write_bytes(POLICY.encode(description | {"versions": {"gymnasium": "1.3.0"}}, arrays))
    assert "made with Gymnasium 1.3.0" in es_train("old.h5 --episodes 1", main=es_eval.main)


@pytest.mark.slow
def test_a_notebook_trains_an_environment_from_one_of_its_cells(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    cells = [
        """
import gymnasium, numpy as np
from es_controller import evaluate, train

class Aim(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.goal = self.np_random.uniform(-0.5, 0.5, 1).astype(np.float32)
        return self.goal, {}
    def step(self, action):
        return self.goal, -abs(float(action[0] - self.goal[0])), True, False, {}
""",
        "run = train(lambda: Aim(), workers=2, oversubscribe=True, max_generations=30, out='run')",
        "print(evaluate(run, env=Aim, episodes=20, quiet=True).mean)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.NotebookClient(notebook, timeout=240).execute()
    progress = [output.text for output in notebook.cells[1].outputs]
    assert len(progress) > 1  # it came while the cell ran
    assert "generation    10" in "".join(progress)
    assert float(notebook.cells[2].outputs[-1].text) > -0.05
    assert all(rank["episodes"] for rank in summary("run")["ranks"])
    assert summary("run")["workers"] == 2
    assert np.isfinite(load_policy("run").params).all()
