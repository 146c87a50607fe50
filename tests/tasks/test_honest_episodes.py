"""Training and the test see the user's own task: varied episodes, legal actions, and no state between them."""

import re
from pathlib import Path

import gymnasium
import habit_envs
import numpy as np
import pytest
import torch
from gymnasium.vector import SyncVectorEnv
from helpers import history, summary

import es_controller as es

SMALL = {"population": 6, "max_generations": 4, "eval_episodes": 2, "test_episodes": 20, "quiet": True}


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("OwnGenerator-v0", "draws from self.rng"),
        ("OwnGenerator-v0 --env-arg kind=python", "draws from self.rng"),
        ("NextCase-v0", "next case"),
        ("NextCase-v0 --env-arg shown=false", "next case"),
    ],
)
def test_one_whose_every_episode_would_be_the_first_is_refused_with_its_line(task, cause, es_train):
    assert re.search(rf"same episode.*{cause}.*habit_envs.py, line", es_train(f"habit_envs:{task}", 2))


def test_a_constructor_that_seeds_the_global_generators_does_not_fix_the_episode():
    first, again = (es.train(habit_envs.SeedsTheGlobals, **SMALL).summary["test"]["returns"] for _ in range(2))
    assert first == again and len(set(first)) == 20


def test_wear_that_no_check_could_see_does_not_pass_between_episodes():
    run = es.train(habit_envs.Wearing, **SMALL)
    assert run.summary["test"]["returns"] == [5] * 20 and {row["return_min"] for row in history(run)} == {"5.0"}
    assert "a copy of a new environment" in (run.path / "train.log").read_text()


@pytest.mark.parametrize("reuse", ["auto", "no"])
def test_nor_between_the_batches_of_a_vector_environment(reuse):
    def many(num_envs):
        return SyncVectorEnv([lambda: habit_envs.Wearing(0)] * num_envs)

    run = es.train(many, reuse_env=reuse, **SMALL | {"max_generations": 15})
    assert {row["return_min"] for row in history(run)} == {"5.0"}


def test_the_registered_time_limit_holds_in_batches(monkeypatch):
    class Endless(habit_envs.LongHaul):
        length = 500

    def many(num_envs, **ignored):
        return SyncVectorEnv([Endless] * num_envs)

    for name, plain in (("Both-v0", Endless), ("Only-v0", None)):
        spec = gymnasium.envs.registration.EnvSpec(name, plain, max_episode_steps=70, vector_entry_point=many)
        monkeypatch.setitem(gymnasium.registry, name, spec)
        run = es.train(name, **SMALL | {"max_generations": 1, "test_episodes": 1})
        assert "in batches" in (run.path / "train.log").read_text()
        assert (history(run)[0]["episode_length"], run.summary["test"]["mean"]) == ("70.0", 70)


class Constant(es.Model):
    size = 1

    def act(self, params, observation):
        return params


def test_a_models_action_is_within_the_space():
    assert es.train(habit_envs.PaysTheAction, model=Constant, sigma=5, **SMALL).summary["test"]["mean"] == 1


def test_whole_numbers_without_an_upper_bound_are_not_stretched_to_the_largest_int64():
    run = es.train(habit_envs.PaysTheAction, env_arg={"whole": True}, sigma=1, **SMALL)
    assert 0 < run.summary["test"]["mean"] < 100


def test_an_action_space_of_no_width_is_refused(es_train):
    assert "only one action in its action space" in es_train("habit_envs:PaysTheAction-v0 --env-arg width=0", 2)


class Reservoir(torch.nn.Module):
    def __init__(self, observations, actions):
        super().__init__()
        self.register_buffer("first", torch.tensor(np.random.default_rng().normal(size=(4, 1))))
        self.second, self.out = np.random.default_rng().normal(size=4).astype("f"), torch.nn.Linear(4, 1)

    def forward(self, x):
        return self.out(torch.tanh(self.first @ x) * torch.from_numpy(self.second))


@pytest.mark.parametrize("model", [Reservoir, habit_envs.RandomGain])
def test_the_file_holds_what_a_model_has_drawn(model, capsys):
    run = es.train(habit_envs.Target, model=model, out="run", **SMALL)
    Path("run/best.h5").rename("alone.h5")
    score = es.evaluate("alone.h5", env=habit_envs.Target, model=model, episodes=20, quiet=True)
    assert score.returns == run.summary["test"]["returns"]
    assert (
        es.train(habit_envs.Target, model=model, out="run", resume=True, **SMALL).summary["test"]["mean"] == score.mean
    )


def test_a_torch_module_may_keep_its_input_and_make_its_state_in_reset():
    class Differences(torch.nn.Linear):
        def reset(self):
            self.last = torch.zeros(1)

        def forward(self, x):
            change, self.last = x - self.last, x
            return change + 0 * super().forward(x)

    def model(*spaces):
        return Differences(1, 1)

    policy = es.train(habit_envs.Target, model=model, **SMALL).policy
    first, same, higher = (policy.act([value])[0] for value in (0.4, 0.4, 0.5))
    assert first > higher > same == 0


def test_a_mask_from_a_method_is_read_and_the_policy_does_not_act_without_one():
    run = es.train(habit_envs.MasksByMethod, action_mask=True, **SMALL)
    assert summary(run)["stop_reason"] == "max_generations" and run.policy.act([0], mask=[1, 0, 0]) == 0
    with pytest.raises(ValueError, match="mask=mask"):
        run.policy.act([0])
