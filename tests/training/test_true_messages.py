"""Numbers keep their digits, the search stays sane, and what is said about a run is true."""

import re
import shutil
from pathlib import Path
from unittest import mock

import habit_envs
import numpy as np
import pytest
from helpers import ECHO, MAINS, history, run, summary
from samples import plan_for

import es_controller as es
from es_controller.cli import evaluate, report
from es_controller.search.optimizers.registry import optimizers
from es_controller.search.search import Search
from es_controller.training import meter
from es_controller.training.stopping import Progress
from es_controller.training.validation import Validator

SMALL = "--population 8 --eval-every 4 --eval-episodes 4 --test-episodes 0 --out run"


def test_tiny_returns_keep_their_digits(es_train):
    said = es_train(f"habit_envs:Tiny-v0 --adapt 0 {SMALL} --max-generations 20")
    first, *_, last = (float(row["return_mean"]) for row in history("run"))
    assert first < 2 * last < 0 and "flat" not in said and not re.search(r"return +-?0 ", said)


@pytest.mark.parametrize("name", optimizers())
def test_the_step_size_stays_bounded_where_larger_steps_always_win(name):
    plan = plan_for("Pendulum-v1", no_preset=True, optimizer=name, population=8)
    search = Search(
        plan.settings.optimizer, plan.settings.search, np.zeros(4), plan.space, np.float32, plan.largest_sigma
    )
    for generation in range(120):
        asked = search.ask(generation)
        search.tell(np.array([np.abs(asked[each] - search.average).sum() for each in range(8)]), generation)
    assert search.sigma <= 100.001


def test_steps_at_which_every_candidate_fails_are_narrowed(es_train):
    es_train(f"habit_envs:Brittle-v0 {SMALL} --max-generations 20 --sigma 3")
    assert history("run")[0]["return_mean"] == "" and float(history("run")[-1]["return_max"]) < 0
    es_train("run", main=report.main)


def test_a_few_wild_candidates_do_not_make_a_run_flat(es_train):
    line = "habit_envs:Brittle-v0 --env-arg limit=0.6 --env-arg penalty=-1e6 -o openes --sigma 0.2"
    assert "flat" not in es_train(f"{line} {SMALL} --max-generations 24")
    scores = [float(row["eval_return"]) for row in history("run") if row["eval_return"]]
    assert scores[-1] > scores[0]


def test_advice_and_commands_suit_the_run(es_train):
    Path("gain.py").write_text(
        "import es_controller\nclass Idle(es_controller.Model):\n size = 1\n act = lambda *_: [0, 0]"
    )
    said = es_train(f"{ECHO} --model gain.py:Idle --env-arg luck=1 --max-generations 12 --out run")
    assert "Returns are flat" in said and "--hidden" not in said
    said += es_train("run --episodes 2", main=evaluate.main)
    commands = re.findall(r"(es-(?:train|eval|report)) (.*)", said)
    assert len(commands) == 4
    for program, arguments in commands:
        es_train(arguments, main=MAINS[program].load())
    settings = re.findall(r"\w+", Path("run/report.html").read_text().partition("Settings and command")[2])
    assert "population" in settings and not {"dream_mode", "hidden", "mean_rate", "fall_refund"} & set(settings)


def test_a_long_argument_is_shortened_and_an_enormous_one_refused(capsys):
    def market(prices):
        return habit_envs.Target()

    es.train(market, env_arg={"prices": np.sin(np.arange(8760))}, dry_run=True)
    assert "...] (8,760 values)" in (said := capsys.readouterr().out) and len(said) < 2000
    with pytest.raises(ValueError, match="over 10 MB"):
        es.train(market, env_arg={"prices": "x" * 11_000_000}, dry_run=True)


def test_a_damaged_checkpoint_is_mentioned_even_when_quiet(finished_run, es_train):
    shutil.copytree(finished_run, "run")
    Path("run/checkpoint.h5").write_bytes(b"")
    assert "Using the checkpoint before it" in es_train("--out run --resume --quiet")
    assert summary("run")["generations"] == 40


def test_an_enormous_policy_is_refused_before_it_is_allocated():
    capped = ["sh", "-c", 'ulimit -v 3000000; exec "$@"', "-"]
    line = "es-train cartpole --dry-run --hidden 9000,9000"
    assert "needs about" in run(line, 2, prefix=capped, env={"OPENBLAS_NUM_THREADS": "1"})
    with pytest.raises(ValueError, match="too large"):
        es.train("cartpole", hidden=[50000, 50000], dry_run=True)


def test_the_time_left_is_within_a_quarter_once_a_tenth_is_done(monkeypatch):
    """On a made-up clock: the car's episodes take 1.5 ms each, and its validations come ever more seldom."""
    now, said, plan = [0.0], [], plan_for("car_racing")
    for module in ("training.meter", "ui.pace"):
        monkeypatch.setattr(f"es_controller.{module}.awake_seconds", lambda: now[0])
    listener, progress, validator = mock.Mock(), Progress(), Validator(plan, None)
    listener.status = lambda text, done, left: said.append((now[0], left))
    training = meter.TrainingMeter(listener, plan.stop_rules, progress, None, validator.count_between)
    for generation in range(plan.settings.stop.max_generations):
        episodes = plan.stop_rules.episodes_in(generation)
        now[0], progress.generations, progress.episodes = (
            now[0] + 0.0015 * episodes,
            generation + 1,
            progress.episodes + episodes,
        )
        if validator.is_due(generation + 1):
            with training.validating():
                now[0] += 1.5
        training.in_training(0, episodes)
    errors = [left / (now[0] + 1.5 - then) for then, left in said if 0.1 * now[0] < then < 0.95 * now[0]]
    assert min(errors) > 0.75 and max(errors) < 1.25
