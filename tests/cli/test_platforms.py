"""SageMaker's contract against a mock /opt/ml, and the launch scripts. checks/ runs them on the real components."""

import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from unittest import mock

import gymnasium
import pytest
from helpers import BIN, TESTS, Command, outcome, run, summary

from es_controller import load_policy
from es_controller.cli import container, sagemaker
from es_controller.launcher.mpirun import find_mpirun

LAUNCH = TESTS.parent / "launch"
ECHO = {
    "task": '"toy_envs:Echo-v0"',
    "population": '"8"',
    "episodes": "2",
    "adapt": "0",
    "eval-every": '"\\"3\\""',
    "eval_episodes": "4",
    "max_generations": "40",
    "recurrent": "False",
    "hidden": "[]",
    "max_time": "null",
    "workers": "1",
    "_tuning_objective_metric": "validation:mean",
    "sagemaker_container_log_level": "20",
}


def mock_tree(hosts=1, **hyperparameters):
    Path("ml/input/config").mkdir(parents=True)
    Path("ml/input/config/hyperparameters.json").write_text(json.dumps(ECHO | hyperparameters))
    Path("ml/input/config/resourceconfig.json").write_text(json.dumps({"hosts": [f"algo-{n}" for n in range(hosts)]}))
    return Path("ml")


def test_success_leaves_a_model_and_lines_for_every_metric(capsys, undisturbed):
    assert sagemaker.main(mock_tree()) == 0
    assert load_policy("ml/model").params.tobytes() == undisturbed[0]
    assert Path("ml/output/data/curve.png").exists() and not Path("ml/output/failure").exists()
    printed, job = capsys.readouterr().out, json.loads((LAUNCH / "sagemaker/job.json").read_text())
    metrics = {
        metric["Name"]: [float(value) for value in re.findall(metric["Regex"], printed)]
        for metric in job["AlgorithmSpecification"]["MetricDefinitions"]
    }
    validated = [row for row in undisturbed[1] if row["eval_return"]]
    for name, column in (("generation",) * 2, ("population:mean", "return_mean"), ("validation:mean", "eval_return")):
        assert metrics[name] == pytest.approx([float(row[column]) for row in validated], abs=1e-6)
    assert metrics["test:mean"] == [pytest.approx(summary("ml/model")["test"]["mean"])]


@pytest.mark.parametrize(
    ("change", "code", "cause"),
    [
        ({"sigmaa": "1"}, 2, "Did you mean sigma"),
        ({"population": '"many"'}, 2, "--population is 'many'"),
        ({"out": "/tmp"}, 2, "no place on SageMaker"),
        ({"hosts": 2}, 2, "2 instances"),
        ({"env_arg": '{"fault": "raise", "after": 30}'}, 1, "ZeroDivisionError: the toy broke"),
    ],
)
def test_a_failure_leaves_its_cause(change, code, cause):
    assert sagemaker.main(mock_tree(**change)) == code
    assert cause in Path("ml/output/failure").read_text().splitlines()[0]
    assert Path("ml/checkpoints/checkpoint.h5").exists() == (code == 1)


@pytest.mark.parametrize("encode", [str, json.dumps])
@pytest.mark.parametrize("value", [{"steps": 5, "in_setup": False, "fault": "none"}, ["steps=5", "luck=0.5"], [8, 4]])
def test_a_dict_or_list_is_read_as_python_text_and_as_json(value, encode):
    assert sagemaker.read_flags(mock_tree(env_arg=encode(value)))["env_arg"] == value


def test_a_lock_that_came_back_from_s3_does_not_stop_the_job():
    root = mock_tree(max_generations="1", test_episodes="0")
    Path("ml/checkpoints").mkdir()
    with Path("ml/checkpoints/.lock").open("w") as lock:
        print("algo-1 7 1700000000", end="", file=lock, flush=True)
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert sagemaker.main(root) == 0


def test_the_checkpoint_location_is_no_prefix_of_another_runs():
    assert json.loads((LAUNCH / "sagemaker/job.json").read_text())["CheckpointConfig"]["S3Uri"].endswith("/")


@mock.patch.dict(gymnasium.registry)  # the copy registers its ids again
def test_sigterm_leaves_a_model_and_the_next_start_resumes_with_a_module_from_a_channel(undisturbed, capsys):
    mock_tree(task="from_channel:Echo-v0", env_arg="pause=0.0004")
    Path("ml/input/data/code").mkdir(parents=True)
    shutil.copy(TESTS / "toy_envs.py", "ml/input/data/code/from_channel.py")
    line = "python -c \"import pathlib, es_controller.cli.sagemaker as s; exit(s.main(pathlib.Path('ml')))\""
    command = Command(line)
    command.wait_for_generation("ml/checkpoints")
    command.process.send_signal(signal.SIGTERM)
    command.finish(75)
    assert load_policy("ml/model").params.any() and not Path("ml/output/failure").exists()
    assert sagemaker.main(Path("ml")) == 0 and "resuming after generation" in capsys.readouterr().out
    assert outcome("ml/checkpoints") == undisturbed


def test_the_entry_point_tells_sagemaker_commands_and_tasks_apart(monkeypatch, es_train):
    monkeypatch.setattr(sagemaker, "main", lambda: 42)
    assert container.main(["train"]) == 42
    assert "CartPole-v1" in es_train("cartpole --dry-run", main=container.main)
    assert "usage: es-eval" in run("python -m es_controller.cli.container es-eval --help")


@pytest.mark.parametrize("script", ["slurm/nodes_mpirun.sbatch", "pbs/train.pbs"])
def test_a_site_script_loads_the_library_of_a_module_that_sets_only_the_path(script):
    Path("site/bin").mkdir(parents=True)
    Path("site/lib").symlink_to(find_mpirun().library().parent)
    programs = {
        "mpirun": 'while [ "$1" != env ]; do shift; done; exec "$@"',
        "es-train": f"exec {BIN}/python -v -c 'import es_controller.evaluators.mpi.link'",
    }
    for name, code in programs.items():
        Path("site/bin", name).write_text(f"#!/bin/sh\n{code}\n")
        Path("site/bin", name).chmod(0o755)
    job = {"PATH": f"{os.getcwd()}/site/bin:/usr/bin:/bin", "PBS_O_WORKDIR": ".", "PBS_NODEFILE": os.devnull}
    done = subprocess.run(["bash", LAUNCH / script], env=job, capture_output=True, text=True, check=True)
    assert f"MPI library from '{os.getcwd()}/site/" in done.stderr


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_the_scripts_pass_shellcheck():
    scripts = [*LAUNCH.glob("*/*.sbatch"), *LAUNCH.glob("*/*.pbs"), *TESTS.parent.glob("checks/*.sh")]
    assert len(scripts) > 5
    subprocess.run(["shellcheck", *scripts, TESTS.parent / ".ci/run"], check=True)
