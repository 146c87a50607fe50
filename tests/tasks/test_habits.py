"""Environments as people really write them: each is adapted, warned about, or refused in one sentence."""

import functools
import json
import os
import re
import shutil
import types
from pathlib import Path

import gymnasium
import habit_envs
import numpy as np
import pytest
from helpers import TESTS, TWO, history, outcome, processes_started_here, repeat, run, summary, wait_until
from in_process import launching

from es_controller import evaluate, load_policy, train
from es_controller.cli import doctor, report
from es_controller.cli import evaluate as es_eval
from es_controller.formats.policy_file import read_policy
from es_controller.tasks.inspection import inspect_task
from es_controller.tasks.task import Task, open_for_inspection

FEW = "--population 4 --max-generations 2 --eval-episodes 2 --test-episodes 3"
BRIEF = f"{FEW} --workers 1 --out run"
KEYWORDS = {"population": 4, "max_generations": 2, "eval_episodes": 2, "test_episodes": 3, "workers": 1, "quiet": True}


def plan_of(line, es_train):
    return " ".join(es_train(f"{line} --dry-run").split())


def scored(line, es_train):
    return json.loads(es_train(f"{line} --episodes 3 --workers 1 --json", main=es_eval.main))


@pytest.mark.parametrize(("flags", "trained"), [("", 1500), ("--max-steps 50", 50)])
def test_an_environment_that_ends_by_itself_is_validated_and_tested_in_full(flags, trained, es_train):
    assert "ends by itself. An episode may take 100,000 steps" in es_train(f"habit_envs:LongHaul-v0 {BRIEF} {flags}")
    result = summary("run")
    assert (result["best_eval_return"], result["test"]["mean"], result["test"]["cut_episodes"]) == (1500, 1500, 0)
    assert float(history("run")[0]["return_mean"]) == trained


def test_a_score_from_cut_episodes_says_so(es_train):
    printed = es_train(f"toy_envs:Endless-v0 --env-arg reward=1 --eval-every 2 {BRIEF}")
    for phrase in ("did not end within 100,000 steps", "(2 cut short)", "3 episodes (all cut at 1,000 steps)"):
        assert phrase in printed
    score = scored("run", es_train)
    assert (score["mean"], score["cut_episodes"], score["step_limit"]) == (1000, 3, 1000)


def test_a_released_run_keeps_its_cut_for_training_but_is_scored_in_full_unless_asked(es_train):
    shutil.copytree(TESTS / "released/long-haul-run-1", "run")
    assert scored("run --trust", es_train)["mean"] == 1500
    old_way = scored("run --trust --max-steps 1000", es_train)
    assert (old_way["returns"], old_way["cut_episodes"]) == ([1000] * 3, 3)
    for generations in (4, 6):
        es_train(f"--out run --resume --trust --workers 1 --test-episodes 1 --max-generations {generations}")
        assert (history("run")[-1]["return_mean"], history("run")[-1]["eval_return"]) == ("1000.0", "1000.0")
        assert summary("run")["test"]["mean"] == 1500


@pytest.mark.launches
@pytest.mark.parametrize("ranks", [repeat(0), 2])
def test_an_environment_that_changes_the_folder_moves_nothing(ranks, es_train):
    run(f"es-train habit_envs:Roaming-v0 {FEW} --out run", ranks=ranks)
    assert {"best.h5", "summary.json", "curve.png"} <= set(os.listdir("run"))
    assert not os.listdir("models")
    es_train("run", main=report.main)
    assert Path("run/report.html").exists()


def test_each_environment_gets_its_own_arguments_and_a_tuple_stays_one(es_train):
    line = f"habit_envs:EatsItsArguments-v0 --env-arg queue=[0.3] --env-arg grid=(2,(3,4)) {BRIEF}"
    es_train(line)
    es_train(f"{line} --resume --max-generations 3")
    es_train("--out run --resume --max-generations 4 --workers 1")
    assert scored("run", es_train)["returns"] == summary("run")["test"]["returns"]
    assert read_policy("run").task.arguments == {"queue": [0.3], "grid": (2, (3, 4))}


@pytest.mark.parametrize(
    ("line", "phrase", "features"),
    [
        ("Table-v0", "32 x 32 as plain numbers, not an image", 1024),
        ("Table-v0 --observe-as image", "32 x 32 as a grey image", 256),
        ("StackedLast-v0", "16 x 16 x 3 as 3 frames", 768),
        ("StackedLast-v0 --observe-as image", "as an RGB image", 256),
        ("WithAMission-v0", "mission: ignored, as a network cannot read a Text", 1),
    ],
)
def test_the_plan_says_how_the_observation_is_read_and_the_policy_keeps_that(line, phrase, features, es_train):
    assert phrase in es_train(f"habit_envs:{line} {BRIEF}")
    assert len(load_policy("run").params) == features + 1
    assert scored("run", es_train)["returns"] == summary("run")["test"]["returns"]


def test_the_plan_names_every_aid(es_train):
    assert "Aids training on the fast simulator, training episodes cut at 70 steps Validation" in plan_of(
        "Pendulum-v1", es_train
    )
    assert "Aids none, and no weight decay" in plan_of("FrozenLake-v1 --adapt 0", es_train)
    assert "Aids those that the race tries" in plan_of("FrozenLake-v1", es_train)
    Path("decay.toml").write_text("weight_decay = 0.01")
    plan = plan_of("lunar_lander --config decay.toml --cap_time 1", es_train)
    assert "300 steps, a reward shift of -0.15 a step, 25% of the seeds" in plan
    assert "training episodes cut at twice the last mean length" in plan
    assert "weight decay 0.01" in plan
    plan = plan_of("car_racing", es_train)
    assert "fast simulator, a cut-off after 40 steps without progress, 50% of the seeds" in plan
    assert "more twisted tracks, steering noise" in plan


def test_an_environment_that_ignores_its_seed_gets_a_warning_even_when_quiet(es_train):
    assert es_train(f"habit_envs:Unrepeatable-v0 {BRIEF} --quiet").startswith(
        "Warning: The environment ignores its seed"
    )


def test_the_callers_environment_is_used_as_given():
    result = train(habit_envs.Reaching, env_arg={"reach": 0.1, "length": 7}, **KEYWORDS)

    def returns(env):
        return evaluate(result, env=env, episodes=3, workers=1).returns

    assert returns(habit_envs.Reaching) == result.summary["test"]["returns"]  # the same function again
    far = returns(functools.partial(habit_envs.Reaching, reach=1))
    assert far == returns(lambda: habit_envs.Reaching(1, 5)) != result.summary["test"]["returns"]
    assert returns("habit_envs:Reaching-v0") == returns(habit_envs.Target) != far


def test_a_resume_on_another_environment_gets_a_warning(capsys):
    keywords = KEYWORDS | {"out": "run", "resume": True}
    for generations, reach, warned in ((1, 0.5, False), (2, 0.5, False), (3, 0.2, True)):
        train(functools.partial(habit_envs.Reaching, reach), **keywords | {"max_generations": generations})
        assert ("Warning: The environment does not behave as it did" in capsys.readouterr().err) == warned


def test_an_id_that_only_this_process_has_registered_trains(monkeypatch):
    monkeypatch.setitem(
        gymnasium.registry, "Local-v0", gymnasium.envs.registration.EnvSpec("Local-v0", habit_envs.Target)
    )
    result = train("Local-v0", **KEYWORDS)
    assert evaluate(result, episodes=3, workers=1).returns == result.summary["test"]["returns"]


@pytest.mark.parametrize("optimizer", ["cma", "ars"])
def test_huge_returns_leave_valid_json_and_a_report(optimizer, es_train):
    printed = es_train(f"habit_envs:Astronomical-v0 {BRIEF} -o {optimizer}")
    assert "overflow" not in printed and "No curve" not in printed
    result = json.loads(Path("run/summary.json").read_text(), parse_constant=pytest.fail)
    assert result["test"]["std"] == pytest.approx(np.std(np.array(result["test"]["returns"]) / 1e200) * 1e200)
    assert np.isfinite(scored("run", es_train)["interval"]).all()
    assert load_policy("run").params.any()
    es_train("run", main=report.main)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("habit_envs:Leaves-v0", "it called sys.exit(0)"),
        pytest.param("habit_envs:Crashes-v0", "its process ended by SIGKILL", marks=pytest.mark.launches),
        ("habit_envs:OldReset-v0", "old Gym API (its reset takes no seed): convert it with shimmy.GymV21"),
        ("habit_envs:OldStep-v0", "old Gym API (its step returns four values"),
        ("habit_envs:Loose-v0 --env-arg rewards=2", "A reward is one number"),
        ("habit_envs:Misdescribed-v0", "does not fit its observation_space"),
        (
            "Elsewhere/Pong-v5",
            "'Elsewhere/Pong-v5'. If a package registers it, put that package's module first: MODULE:",
        ),
        ("HypothesisGame-v0", "module first: hypothesis:HypothesisGame-v0"),
    ],
)
def test_what_cannot_work_is_refused_in_one_line(line, message, es_train):
    printed = es_train(line, 2)
    assert message in printed and printed.count("\n") == 1
    assert not os.listdir()


def test_an_environment_of_the_package_gym_is_named_as_that(monkeypatch):
    old = types.new_class("Env", exec_body=lambda body: body.update(__module__="gym.core"))
    monkeypatch.setattr(Task, "make", lambda task: old())
    with pytest.raises(ValueError, match=r"built on the package gym.*shimmy"):
        open_for_inspection(Task("Old-v0"))


def test_a_bare_number_as_observation_and_an_array_as_reward_train_like_the_tidy_twin(es_train):
    es_train(f"habit_envs:Loose-v0 {BRIEF}")
    es_train(f"habit_envs:Target-v0 {BRIEF} --out tidy")
    assert outcome("run") == outcome("tidy")
    assert load_policy("run").act(0.25) == load_policy("tidy").act([0.25])


@pytest.mark.parametrize("name", [repeat("Slow"), "OnGlobalGenerators"])
@pytest.mark.launches
def test_a_costly_environment_is_copied_with_the_same_result(name, es_train):
    assert "gets a copy of a new environment" in es_train(f"habit_envs:{name}-v0 {FEW} {TWO} --out reused")
    assert len(Path("built").read_text().splitlines()) == 3 + 2  # by the check, and on each rank
    with launching(is_real=False):
        assert "a new environment each episode, as asked" in es_train(f"habit_envs:{name}-v0 {BRIEF} --reuse-env no")
    assert len(Path("built").read_text().splitlines()) > 25
    assert outcome("reused") == outcome("run")


def test_it_is_reused_only_when_asked(es_train):
    line = "habit_envs:Slow-v0 --env-arg memory=wear"
    assert "is reused" not in plan_of(line, es_train)
    assert "is reused, as asked" in plan_of(f"{line} --reuse-env yes", es_train)


def test_the_walker_is_never_found_reusable():
    assert inspect_task(Task("BipedalWalker-v3"), thorough=True).follows_its_seed
    assert not inspect_task(Task("BipedalWalker-v3")).known_to_be_reusable


@pytest.mark.launches
@pytest.mark.parametrize("ranks", [0, repeat(2)])
def test_an_environment_with_processes_of_its_own_trains_and_none_outlives_the_run(ranks):
    run(f"es-train habit_envs:WithAHelper-v0 {FEW} {TWO} --out run", ranks=ranks)
    assert summary("run")["stop_reason"] == "max_generations"
    wait_until(lambda: not processes_started_here())


@pytest.mark.launches
@pytest.mark.parametrize("ranks", [repeat(0), 2])
def test_an_environment_may_run_an_mpi_program(ranks):
    assert "Warning" not in run(f"es-train habit_envs:RunsAnMpiProgram-v0 {FEW} {TWO}", ranks=ranks)


@pytest.mark.launches
@pytest.mark.parametrize("ranks", [0, repeat(2)])
def test_what_an_environment_prints_is_kept_but_stays_out_of_the_json(ranks, es_train):
    es_train(f"habit_envs:Noisy-v0 {BRIEF} --reuse-env no")
    log = Path("run/train.log").read_text()
    assert log.count("from C, unfinished") == log.count("from Python") > 10
    only_stdout = ["sh", "-c", 'exec "$@" 2>errors', "-"]
    assert json.loads(run("es-eval run --episodes 2 --json", prefix=only_stdout, ranks=ranks))["episodes"] == 2
    assert "from C, unfinished" in Path("errors").read_text()


@pytest.mark.launches
def test_files_in_the_current_folder_do_not_shadow_our_imports():
    for name in ("signal", "random", "queue", "numpy", "cma", "h5py"):
        Path(f"{name}.py").write_text("raise SystemExit('shadowed')")
    Path("wheel.py").write_text("from habit_envs import Target")  # named like a package that may be installed
    Path("mine.py").write_text("import gymnasium, wheel\ngymnasium.register('Mine-v0', wheel.Target)")
    run(f"es-train mine:Mine-v0 {FEW} {TWO} --out run")
    assert summary("run")["test"]["episodes"] == 3


def test_the_doctor_checks_an_environment_alone(es_train):
    printed = es_train("habit_envs:Slow-v0 --env-arg seconds=0.2", main=doctor.main)
    assert re.search(r"ok +construction +0\.\ds to construct\nok +step +\S+ a step", printed)
    found = json.loads(es_train("habit_envs:Unrepeatable-v0 --json", 1, doctor.main))
    assert [check["name"] for check in found["checks"] if not check["ok"]] == ["seed"]
    assert "the glider broke" in es_train("toy_envs:Glider-v0 --env-arg fault=raise", 1, doctor.main)
    assert "old Gym API" in es_train("habit_envs:OldStep-v0", 1, doctor.main)
