"""es-sweep with real workers, real signals and real mpirun."""

import contextlib
import csv
import json
import os
import shutil
import signal
import tomllib
from pathlib import Path

import pytest
from helpers import (
    ECHO,
    TESTS,
    TWO,
    Command,
    history,
    outcome,
    processes_started_here,
    repeat,
    run,
    summary,
    wait_until,
)
from in_process import launching

import es_controller
from es_controller.cli import report, sweep

SMALL = f"{ECHO} --max-generations 4 --test-episodes 3"
GRID = "--seeds 1-2 --vary optimizer=cma,ars"
TUNING = f"es-sweep {SMALL} --eval-every 1 --max-generations 8 --trials 14 --vary sigma=0.0001:1:log --seeds 1-2"
NAMES = [f"optimizer-{name}_seed-{seed}" for name in ("cma", "ars") for seed in (1, 2)]


def rows(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


def outcomes(folder):
    return {name: (outcome(f"{folder}/{name}"), summary(f"{folder}/{name}")["test"]) for name in NAMES}


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """The runs of GRID, each by its own call."""
    folder = tmp_path_factory.mktemp("alone")
    for name in NAMES:
        optimizer, seed = name.removeprefix("optimizer-").split("_seed-")
        with contextlib.chdir(folder):
            run(f"es-train {SMALL} -o {optimizer} --seed {seed} --workers 1 --out {name}")
    return outcomes(folder)


@pytest.mark.parametrize(("flags", "ranks"), [repeat("--workers 1", 0), repeat(TWO, 0), ("", 2)])
def test_each_run_has_the_bytes_of_es_train_alone(flags, ranks, alone):
    run(f"es-sweep {SMALL} {GRID} {flags} --out grid", ranks=ranks)
    assert outcomes("grid") == alone
    table = rows("grid/runs.csv")
    assert list(table[0])[:7] == ["optimizer", "seed", "test_mean", "env_steps", "seconds", "stop_reason", "path"]
    assert [float(row["test_mean"]) for row in table] == [alone[name][1]["mean"] for name in NAMES]
    results = rows("grid/results.csv")
    assert list(results[0])[:7] == ["optimizer", "runs", "median", "worst", "iqm", "low", "high"]
    assert float(results[1]["worst"]) == min(alone[name][1]["mean"] for name in NAMES[2:])
    assert "too few seeds" in Path("grid/report.html").read_text()


@pytest.mark.parametrize("number", [pytest.param(signal.SIGKILL, marks=pytest.mark.launches), repeat(signal.SIGTERM)])
def test_a_sweep_resumes_after_a_kill(number, alone):
    command = Command(f"es-sweep {SMALL} {GRID} --env-arg pause=0.001 {TWO} --out grid")
    command.wait_for_generation(f"grid/{NAMES[0]}")
    command.process.send_signal(number)
    command.finish(75 if number == signal.SIGTERM else None)
    wait_until(lambda: not processes_started_here())
    assert not Path(f"grid/{NAMES[1]}/summary.json").exists() or not summary(f"grid/{NAMES[1]}")["test"]
    with launching(is_real=False):
        run("es-sweep --out grid --resume")
    assert outcomes("grid") == alone


def test_the_tasks_of_a_job_array_share_the_runs(alone):
    tasks = []
    for number in "12":
        os.environ |= {"SLURM_ARRAY_TASK_COUNT": "2", "SLURM_ARRAY_TASK_ID": number}
        tasks.append(Command(f"es-sweep {SMALL} {GRID} --workers 1 --out grid --resume"))
    for task in tasks:
        task.finish()
    assert outcomes("grid") == alone
    assert all(Path(f"grid/{name}/train.log").read_text().count("Run folder") == 1 for name in NAMES)
    assert all(row["test_mean"] for row in rows("grid/runs.csv")) and Path("grid/report.html").exists()


def test_a_failed_run_is_recorded_and_the_others_go_on():
    said = run(f"es-sweep {SMALL} --seeds 1 --vary env_arg.fault=raise,segfault,none {TWO} --out grid", 1)
    assert "2 runs failed" in said
    table = rows("grid/runs.csv")
    assert [row["stop_reason"] for row in table] == ["failed", "failed", "max_generations"]
    assert "the toy broke" in table[0]["error"] and "Segmentation fault" in table[1]["error"]
    assert [row["failed"] for row in rows("grid/results.csv")] == ["1", "1", "0"]


@pytest.mark.parametrize("fault", ["exit", repeat("hang_with_gil")])
def test_a_worker_that_is_lost_once_changes_nothing(fault, alone):
    trouble = f"--env-arg fault={fault} --env-arg after=40 --env-arg once=struck --episode-timeout 2"
    run(f"es-sweep {SMALL} {GRID} {trouble} --workers 1 --out grid")
    assert Path("struck").exists() and outcomes("grid") == alone


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["hang", "hang_with_gil"])
def test_a_worker_that_hangs_before_its_first_episode_is_replaced(fault, alone, monkeypatch):
    monkeypatch.setenv("ES_CONTROLLER_STARTUP_TIMEOUT", "12")
    trouble = f"--env-arg fault={fault} --env-arg in_setup=true --env-arg once=struck"
    run(f"es-sweep {SMALL} {GRID} {trouble} --workers 1 --out grid")
    assert Path("struck").exists() and outcomes("grid") == alone


def test_a_resume_adds_seeds_and_generations_but_changes_nothing_else(es_train, alone):
    run(f"es-sweep {SMALL} --max-generations 2 --seeds 1 --vary optimizer=cma --out grid")
    assert "--resume" in es_train(f"{SMALL} --out grid", 2, sweep.main)
    assert "another --sigma" in es_train("--out grid --resume --sigma 0.5", 2, sweep.main)
    run(f"es-sweep --out grid --resume {GRID} --max-generations 4")
    assert {name: outcome(f"grid/{name}") for name in NAMES} == {name: alone[name][0] for name in NAMES}


def test_trials_are_chosen_by_validation_and_the_best_runs_again_on_fresh_seeds(es_train):
    run(f"{TUNING} {TWO} --out tuned")
    *trials, first, second = rows("tuned/runs.csv")
    best = max(trials, key=lambda row: float(row["validation_mean"]))
    assert len(trials) == 14 and not any(row["test_mean"] for row in trials)
    assert first["sigma"] == second["sigma"] == best["sigma"]
    assert {first["seed"], second["seed"]} == {"1", "2"} and best["seed"] not in ("1", "2")
    pruned = [row for row in trials if row["stop_reason"] == "pruned"]
    assert pruned and all(len(history(row["path"])) < 8 for row in pruned)
    assert tomllib.loads(Path("tuned/best.toml").read_text())["sigma"] == float(best["sigma"])
    es_train("--config tuned/best.toml --seed 1 --workers 1 --out again")
    assert outcome("again") == outcome(first["path"])


@pytest.mark.slow
def test_the_same_trials_are_chosen_on_any_workers():
    run(f"{TUNING} {TWO} --out two"), run(f"{TUNING} --workers 1 --out one")
    assert [row["sigma"] for row in rows("one/runs.csv")] == [row["sigma"] for row in rows("two/runs.csv")]


def test_the_best_of_many_trials_is_chosen_in_a_final_on_other_seeds():
    run(f"es-sweep {SMALL} --trials 20 --vary sigma=0.0001:1:log --seeds 1 {TWO} --out tuned")
    *tuning, rerun = rows("tuned/runs.csv")
    trials, final = tuning[:20], tuning[20:]
    leaders = sorted(trials, key=lambda row: -float(row["validation_mean"]))[:4]
    assert [row["sigma"] for row in final] == [row["sigma"] for row in leaders for _ in range(3)]
    assert len({row["seed"] for row in [*tuning, rerun]}) == 5 and not any(row["test_mean"] for row in tuning)
    medians = [sorted(float(row["validation_mean"]) for row in final[at : at + 3])[1] for at in range(0, 12, 3)]
    assert medians[0] < max(medians), "this case no longer tells the final from the trials"
    assert rerun["sigma"] == leaders[medians.index(max(medians))]["sigma"] and rerun["test_mean"]
    assert rows("tuned/results.csv")[0]["runs"] == "1"


def test_from_python():
    flags = {"population": 4, "max_generations": 2, "test_episodes": 2, "workers": 1, "quiet": True}
    swept = es_controller.sweep("toy_envs:Echo-v0", seeds=range(2), vary={"hidden": [0, (4, 2)]}, **flags)
    assert [(row["hidden"], row["seed"]) for row in swept.runs] == [((), 0), ((), 1), ((4, 2), 0), ((4, 2), 1)]
    assert swept.best["hidden"] == max(swept.results, key=lambda row: row["iqm"])["hidden"]
    assert es_controller.load_policy(swept.runs[2]["path"]).params.size == 28


def test_a_dry_run_lists_the_runs_and_writes_nothing(es_train):
    said = es_train(f"{SMALL} {GRID} --out grid --dry-run", main=sweep.main)
    assert all(f"grid/{name}" in said for name in NAMES) and not Path("grid").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--vary sigam=0.1,0.2", "sigma"),
        ("--vary sigma=", "no values"),
        ("--vary sigma=0.1,,0.2", "empty value"),
        ("--vary sigma=0.1,-1", "sigma"),
        ("--vary sigma=0.1,0.10", "twice"),
        ("--vary sigma=0.1:1", "needs --trials"),
        ("--vary sigma=1:0.1 --trials 5", "empty range"),
        ("--vary sigma=0.1:1:lg --trials 5", "0.01:1:log"),
        ("--vary optimizer=cma,sma", "sma"),
        ("--vary population=4,8", "both given and varied"),
        ("--vary workers=1,2", "does not change a result"),
        ("--seeds 10-1", "empty range"),
        ("--seeds 1-99999999999", "10,000"),
        ("--seeds 1-5000 --vary sigma=1,2,3", "15,000 runs"),
        ("--trials 5", "something to choose"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(flags, message, es_train):
    assert message in es_train(f"{SMALL} {flags} --out grid", 2, sweep.main)
    assert not Path("grid").exists()


def test_a_stored_sweep_is_reported_and_resumes(es_train):
    shutil.copytree(TESTS / "released/sweep-1", "old")
    before = rows("old/results.csv")
    es_train("old --out table.csv", main=report.main)
    assert rows("table.csv") == before
    trials = json.loads(Path("old/sweep.json").read_text())["trials"]
    run("es-sweep --out old --resume --trust --seeds 1-2")
    assert [row["stop_reason"] for row in rows("old/runs.csv")] == ["max_generations"] * (trials + 2)
    assert not any("start" in history(Path("old", Path(row["path"]).name))[0] for row in rows("old/runs.csv"))
