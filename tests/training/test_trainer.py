"""The training loop against an evaluator that runs no episodes."""

import signal
from pathlib import Path

import numpy as np
import pytest
from fakes import ScriptedEvaluator
from helpers import history, outcome, search_state

from es_controller.core.backend import SimulatorAids
from es_controller.core.problem import Job, Purpose
from es_controller.errors import Interrupted, RunError
from es_controller.formats.policy_file import read_policy
from es_controller.store.run_folder import RunFolder
from es_controller.tasks.aids import Aids
from es_controller.training import planning
from es_controller.training.planning import make_plan
from es_controller.training.request import Request
from es_controller.training.stopping import Progress
from es_controller.training.trainer import Trainer
from es_controller.ui.console import Console

SMALL = {"optimizer": "openes", "population": 6, "episodes": 2, "eval_every": 2, "eval_episodes": 3, "test_episodes": 4}


def trainer_for(returns, **flags):
    folder, evaluator = RunFolder(Path("run")), ScriptedEvaluator(returns)
    folder.path.mkdir(exist_ok=True)
    plan = make_plan(Request.read({"task": "toy_envs:Echo-v0", "adapt": False, **SMALL, **flags}), None, lambda: 10**12)
    return Trainer(plan, folder, evaluator, Console(quiet=True), restarts=0), evaluator


def uphill(batch, params, seed):
    return float(params.sum())


def validating_at(*scores):
    """Training goes uphill, and the batches of validation and confirmation get these scores in turn."""
    batches = []

    def returns(batch, params, seed):
        if batch.purpose is not Purpose.VALIDATION:
            return uphill(batch, params, seed)
        if not batches or batches[-1] is not batch:
            batches.append(batch)
        return scores[len(batches) - 1]

    return returns


def with_purpose(purpose, evaluator):
    return [batch for batch in evaluator.batches if batch.purpose is purpose]


def test_it_trains_validates_when_due_and_at_the_end_and_then_tests():
    trainer, evaluator = trainer_for(uphill, max_generations=5)
    summary = trainer.train()
    assert "".join(batch.purpose.name[:2] + " " for batch in evaluator.batches) == "TR TR VA TR TR VA TR VA TE "
    assert (summary["generations"], summary["episodes"], summary["env_steps"]) == (5, 60, 60)
    assert len({tuple(batch.seeds) for batch in with_purpose(Purpose.TRAINING, evaluator)}) == 5
    assert len({tuple(batch.seeds) for batch in with_purpose(Purpose.VALIDATION, evaluator)}) == 1
    assert evaluator.batches[-1].seeds == range(4)
    assert summary["test"]["mean"] == read_policy("run").params.sum() > 0.1


@pytest.mark.parametrize(("by_pair", "different"), [(False, 1), (True, 3)])
def test_pairs_of_candidates_can_have_seeds_of_their_own(by_pair, different):
    trainer, evaluator = trainer_for(uphill, max_generations=2, seeds_by_pair=by_pair)
    trainer.train()
    for batch in with_purpose(Purpose.TRAINING, evaluator):
        seeds = np.reshape([episode.seed for episode in Job(batch, range(batch.episodes))], (3, 2, 2))
        assert (seeds[:, 0] == seeds[:, 1]).all() and len(np.unique(seeds)) == 2 * different
        assert seeds.ravel().tolist() == [batch.seed_of(number) for number in range(batch.episodes)]
    assert not any(batch.seeds_by_pair for batch in evaluator.batches if batch.purpose is not Purpose.TRAINING)


@pytest.mark.parametrize(("ramp", "least", "most"), [(0, -0.05, 0.05), (10, -0.05, 0.05), (4000, 0.2, 1)])
def test_a_strong_weight_decay_holds_the_search_back_only_after_its_ramp(ramp, least, most):
    trainer, evaluator = trainer_for(uphill, max_generations=80, weight_decay=200, weight_decay_ramp=ramp)
    trainer.train()
    assert least < evaluator.batches[-2].candidates[0].mean() < most


def test_validations_can_come_at_doubling_intervals():
    trainer_for(uphill, max_generations=20, eval_doubling=True)[0].train()
    assert [row["generation"] for row in history("run") if row["eval_return"]] == ["2", "4", "8", "16"]


def test_the_policy_that_validates_best_is_kept_and_tested():
    trainer, evaluator = trainer_for(validating_at(1, 5, np.nan, 2), max_generations=8)
    assert trainer.train()["best_eval_return"] == 5
    second = with_purpose(Purpose.VALIDATION, evaluator)[1].candidates[0]
    for params in (read_policy("run").params, evaluator.batches[-1].candidates[0]):
        np.testing.assert_array_equal(params, second)
    assert [row["eval_return"] for row in history("run")[1::2]] == ["1.0", "5.0", "", "2.0"]


@pytest.mark.parametrize(
    ("rule", "scores", "generations"),
    [({"patience": 2}, (1, 0, 2, 2, 1), 10), ({"target_return": 5}, (1, 5, 4, 6, 5), 6)],
)
def test_patience_and_a_confirmed_target_end_the_run(rule, scores, generations):
    summary = trainer_for(validating_at(*scores), **rule)[0].train()
    assert (summary["stop_reason"], summary["generations"]) == (*rule, generations)


@pytest.mark.parametrize("retrain", [False, True])
def test_only_retrain_goes_back_to_the_best_after_a_worse_validation(retrain):
    trainer, evaluator = trainer_for(validating_at(5, 1, 9), max_generations=5, retrain=retrain)
    trainer.train()
    best, worse, _ = (batch.candidates[0] for batch in with_purpose(Purpose.VALIDATION, evaluator))
    assert np.abs(best - worse).max() > 0.005
    next_mean = with_purpose(Purpose.TRAINING, evaluator)[4].candidates.mean
    np.testing.assert_allclose(next_mean, best if retrain else worse, atol=1e-7)


def test_seeds_that_the_policy_fails_are_trained_on_again():
    trainer, evaluator = trainer_for(lambda batch, params, seed: seed % 2 - 0.5, max_generations=14, replay=1)
    trainer.train()
    batches = with_purpose(Purpose.TRAINING, evaluator)
    failed = {seed for seed in batches[10].seeds if seed % 2 == 0}
    assert batches[10].size == 1
    assert {seed for batch in batches[11:] for seed in batch.seeds} <= failed != set(batches[10].seeds)


def test_training_and_scouting_keep_to_the_step_limit_of_the_aids(monkeypatch):
    class Growing(SimulatorAids):
        def step_limit(self, generation):
            return 10 + generation

    monkeypatch.setattr(planning, "Aids", lambda general, _: Aids(general, Growing()))
    trainer, evaluator = trainer_for(uphill, max_generations=14, replay=1, max_steps=22)
    trainer.train()
    assert [batch.max_steps for batch in with_purpose(Purpose.TRAINING, evaluator)] == [*range(10, 21), 20, 21, 22, 22]
    assert not any(batch.max_steps for batch in evaluator.batches if batch.purpose is not Purpose.TRAINING)


@pytest.mark.parametrize("task", ["bipedal_walker", "bipedal_walker_hardcore"])
def test_progress_weighs_each_generation_by_its_episodes_and_their_step_limit(task):
    plan = make_plan(Request.read({"task": task}), None, lambda: 10**12)
    rules, last = plan.stop_rules, plan.settings.stop.max_generations
    episodes = np.array([rules.episodes_in(generation) for generation in range(last)])
    steps = episodes * [plan.step_limit(generation) for generation in range(last)]
    for done in (0, 1, last // 3, 2 * last // 3, last):
        used = rules.budget_used(Progress(done, episodes[:done].sum()))
        assert used == pytest.approx(steps[:done].sum() / steps.sum(), rel=0.01)


def flat(batch, params, seed):
    """Training goes uphill, but the validation never rises."""
    return 1.0 if batch.purpose is Purpose.VALIDATION else -float(np.sum((params - 1) ** 2)) + seed % 7


@pytest.mark.parametrize(("optimizer", "populations"), [("cma", [6, 12, 24]), ("openes", [6, 6, 6])])
def test_a_stalled_search_starts_afresh_as_often_as_allowed(optimizer, populations):
    trainer, evaluator = trainer_for(
        flat, optimizer=optimizer, learning_rate=0.03, max_generations=140, search_restarts=2
    )
    summary = trainer.train()
    batches = with_purpose(Purpose.TRAINING, evaluator)
    assert (summary["search_restarts"], summary["restarts"], summary["generations"]) == (2, 0, 140)
    assert [batch.size for batch in batches] == np.repeat(populations, [42, 42, 56]).tolist()
    before, after = (np.mean([batch.candidates[each] for each in range(6)]) for batch in batches[41:43])
    assert abs(after) < 0.1 < 0.25 < before


def test_a_search_that_improves_through_noise_is_left_alone():
    scores = np.arange(100) + np.random.default_rng(0).normal(0, 8, 100)
    assert trainer_for(validating_at(*scores), max_generations=200)[0].train()["search_restarts"] == 0


def test_a_larger_population_never_exceeds_the_budget_of_episodes():
    summary = trainer_for(flat, optimizer="cma", max_episodes=42 * 12 + 23)[0].train()
    assert (summary["stop_reason"], summary["episodes"]) == ("max_episodes", 42 * 12)


def test_the_best_of_all_searches_is_kept():
    trainer, evaluator = trainer_for(validating_at(9, *[1] * 30), max_generations=50)
    assert trainer.train()["search_restarts"] == 1
    first = with_purpose(Purpose.VALIDATION, evaluator)[0].candidates[0]
    np.testing.assert_array_equal(read_policy("run").params, first)


@pytest.mark.parametrize("optimizer", ["cma", "mirrored-cma"])
def test_a_stop_before_at_or_after_a_restart_leaves_no_trace(optimizer):
    trainer_for(flat, optimizer=optimizer, max_generations=90)[0].train()
    Path("run").rename("whole")
    for generations in (20, 41, 42, 43, 90):
        trainer_for(flat, optimizer=optimizer, max_generations=generations)[0].train()
    assert outcome("run") == outcome("whole") and search_state("run") == search_state("whole")


@pytest.mark.parametrize(
    ("trouble", "reason"), [(Interrupted(signal.SIGTERM), "interrupted"), (RunError("no"), "failed")]
)
def test_trouble_keeps_the_finished_generations_and_drops_the_one_under_way(trouble, reason):
    def returns(batch, params, seed):
        if batch.generation == 3:
            raise trouble
        return uphill(batch, params, seed)

    trainer, _ = trainer_for(returns, max_generations=9)
    with pytest.raises(type(trouble)):
        trainer.train()
    summary = trainer.save_after(trouble)
    assert (summary["stop_reason"], summary["generations"], len(history("run"))) == (reason, 3, 3)
    assert RunFolder(Path("run")).read_checkpoint().description["progress"]["generations"] == 3
