"""A vector environment as the task."""

import pytest
from helpers import TWO, history, outcome, summary

import es_controller

SHORT = "--population 12 --episodes 3 --max-generations 5 --max-steps 60 --eval-episodes 5 --test-episodes 3"


def returns(folder):
    return [float(row["return_mean"]) for row in history(folder)]


@pytest.mark.parametrize(
    "task",
    [
        "plants:Carts",
        "plants:OnlyCarts-v0",
        "plants:BothCarts-v0",
        "plants:synchronous --env-arg num_envs=5 --env-arg mode=Disabled",
        "plants:synchronous --env-arg mode=SameStep",
    ],
)
def test_it_trains_in_batches_as_its_plain_twin_does(task, es_train):
    said = es_train(f"{task} {SHORT} --workers 1 --out batched")
    assert "in batches" in said and "Warning" not in said
    es_train(f"plants:PlainCart {SHORT} --workers 1 --out plain")
    assert returns("batched") == pytest.approx(returns("plain"))
    assert summary("batched")["test"]["returns"] == pytest.approx(summary("plain")["test"]["returns"])


def test_the_same_bytes_in_batches_of_any_size_and_its_info_is_recorded(es_train):
    es_train(f"plants:Carts {SHORT} --workers 1 --out one")
    es_train(f"plants:Carts {SHORT} --env-arg num_envs=5 --out two")
    assert outcome("one") == outcome("two")
    assert 0 < float(history("one")[-1]["info_is_success"]) < 1
    assert es_controller.evaluate("one", episodes=3, workers=1, quiet=True).returns == summary("one")["test"]["returns"]


def test_a_result_that_depends_on_its_place_gets_fixed_batches_or_is_avoided(es_train):
    line = f"plants:Carts --env-arg one_generator=true --env-arg num_envs=8 {SHORT}"
    es_train(f"{line} --workers 1 --out one"), es_train(f"{line} {TWO} --out two")
    assert outcome("one") == outcome("two") and all(rank["episodes"] for rank in summary("two")["ranks"])
    said = es_train("plants:MixedCarts-v0 --dry-run")
    assert "that differs from the plain one" in said and "in batches" not in said
