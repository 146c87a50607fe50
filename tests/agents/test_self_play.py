import dataclasses
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import TESTS, Command, history, outcome, repeat, search_state, summary
from samples import plan_for

import es_controller as es
from es_controller.cli import report, sweep
from es_controller.core.metrics import DRAW, INFO_PREFIX, RETURN, WIN
from es_controller.core.problem import Batch, Outcomes, Purpose
from es_controller.evaluators.mpi.dispatcher import Dispatcher
from es_controller.evaluators.mpi.roster import Roster
from es_controller.evaluators.mpi.schedule import Schedule
from es_controller.training.plan import Snapshot
from es_controller.training.self_play.league import Rater
from es_controller.training.self_play.pool import Pool

CYCLE = f"{TESTS.parent}/examples/rock_paper_scissors.py"


def policy(generation):
    return Snapshot(np.zeros(1), np.zeros((2, 0)), generation)


def games_with(shares):
    return (np.arange(100) < 100 * np.array(shares)[:, None]).astype(float)


def test_ratings_are_elo_points_from_the_first_policy():
    pool = Pool.of(policy(0)).challenged_by(policy(1), games_with([0.75]), 8)
    pool = pool.challenged_by(policy(2), games_with([0.9, 0.75]), 8)
    assert pool.ratings == pytest.approx(400 * np.log10([1, 3, 9]), abs=0.01) and pool.best.generation == 2


def test_a_policy_that_closes_a_cycle_does_not_join_and_its_victor_is_met_more_often():
    pool = Pool.of(policy(0)).challenged_by(policy(1), games_with([1]), 8)
    pool = pool.challenged_by(policy(2), games_with([0, 1]), 8)
    assert list(pool.for_a_batch) == [0, 1] and pool.lineup_for(0).count(0) > 3 * pool.lineup_for(0).count(1) > 0
    assert list(pool.challenged_by(policy(3), games_with([0.47, 0.6]), 8).for_a_batch) == [0, 1, 3]


def test_after_few_games_the_newest_is_the_best():
    for has_few_games, best in ((False, 1), (True, 2)):
        pool = Pool.of(policy(0), has_few_games).challenged_by(policy(1), games_with([1]), 8)
        assert pool.challenged_by(policy(2), games_with([0.5, 0.5]), 8).best.generation == best


@pytest.mark.parametrize(("task", "has_few_games"), [("games:Tug", False), ("pettingzoo:classic/tictactoe-v3", True)])
def test_the_game_decides_whether_games_are_few_and_not_a_flag(task, has_few_games):
    assert plan_for(task, seeds_by_pair=not has_few_games).has_few_games is has_few_games


@pytest.mark.parametrize(("wins_the_rematch", "champions"), [(True, [0, 1]), (False, [0])])
def test_a_policy_that_would_be_the_best_must_win_again_in_more_and_fresh_games(wins_the_rematch, champions):
    played = []

    def evaluate(batch):
        played.append(set(batch.seeds))
        wins = np.full(batch.episodes, float(len(played) == 1 or wins_the_rematch))
        return Outcomes((RETURN, INFO_PREFIX + WIN, INFO_PREFIX + DRAW), np.outer(wins, [1, 1, 0]), {})

    rater = Rater(plan_for("games:Tug"), evaluate)
    rater.pool = Pool.of(policy(0))
    assert list(rater.pool_after(rater.with_its_score(policy(1)), 8).for_a_batch) == champions
    assert len(played[1] - played[0]) == 4 * len(played[0])


def test_a_full_pool_drops_the_weaker_of_two_that_play_alike():
    pool = Pool.of(policy(0))
    for generation, shares in enumerate(([0.6], [0.95, 0.95], [1, 1, 0.8]), 1):
        pool = pool.challenged_by(policy(generation), games_with(shares), 3)
    assert list(pool.for_a_batch) == [1, 2, 3]


def test_each_champion_goes_to_a_rank_once():
    orders, job = [], None
    link = SimpleNamespace(send=lambda rank, order: orders.append(order))
    batch = Batch(Purpose.TRAINING, 1, np.zeros((1, 1)), [0], np.zeros(0))
    dispatcher = Dispatcher(link, roster := Roster(range(2), [range(1, 2)]))
    for pool in ("a", "ab", "ab", "bc"):
        champions = {ord(name): name for name in pool}
        dispatcher.begin(Schedule.of_all(dataclasses.replace(batch, champions=champions), 2))
        dispatcher.supply_all(0.0)
        roster.ranks[1].jobs.clear()
        assert (job := orders[-1].as_job(job)).batch.champions == champions
    assert [each for order in orders for each in order.outline.champions.values() if each] == ["a", "b", "c"]


@pytest.mark.slow
def test_in_a_cycle_the_best_beats_every_player_that_repeats_a_move(es_train):
    es_train(f"{CYCLE}:RockPaperScissors --workers 1 --out run")
    for move in range(3):
        score = es.evaluate("run", opponent=f"{CYCLE}:Repeater(move={move})", episodes=10, workers=1, quiet=True)
        assert score.matches["wins"] >= 9


def test_the_best_has_the_highest_rating_of_a_bounded_pool_and_the_report_shows_who_beats_whom(es_train):
    es_train(f"{CYCLE}:RockPaperScissors --max-env-steps 2000000 --champions 6 --test-episodes 4 --workers 1 --out run")
    pool = summary("run")["champions"]
    assert len(pool["ratings"]) == 6 and summary("run")["best_eval_return"] == max(pool["ratings"]) > 0
    assert es.load_policy("run").saved.origin["generation"] == pool["best"]
    es_train("run --out report.html", main=report.main)
    assert all(each in Path("report.html").read_text() for each in ("Who beats whom", "Rating against", "lost against"))


@pytest.mark.parametrize(
    ("line", "workers"),
    [
        ("games:Tug", 3),
        repeat("games:Tug --adapt 0 --eval-every 3", 2),
        repeat("pettingzoo:classic/tictactoe-v3 --population 2", 2),
    ],
)
def test_it_gives_the_same_bytes_on_more_workers_and_across_a_kill(line, workers, es_train):
    line += " --champions 4 --max-generations 400 --test-episodes 0"
    es_train(f"{line} --workers 1 --out whole")
    es_train(f"{line} --workers 1 --out parts --max-generations 37")
    command = Command(f"es-train {line} --out parts --resume --workers {workers} --oversubscribe")
    command.wait_for_generation("parts", 38)
    command.kill_everything()
    es_train("--out parts --resume --workers 1")
    assert outcome("parts") == outcome("whole") and search_state("parts") == search_state("whole")
    assert summary("parts")["champions"] == summary("whole")["champions"] and len(history("whole")) == 400


def test_patience_counts_ratings_and_tuning_is_refused(es_train):
    es_train(
        "games:Tug --adapt 0 --eval-every 1 --patience 3 --search-restarts 0 --test-episodes 0 --workers 1 --out run"
    )
    result = summary("run")
    assert result["stop_reason"] == "patience" and result["champions"]["best"] <= result["generations"] - 3
    assert "means nothing outside" in es_train("games:Tug --trials 2 --vary sigma=0.1:1", 2, main=sweep.main)
