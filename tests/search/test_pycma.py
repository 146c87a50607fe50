import numpy as np
import pytest

from es_controller.search.optimizers.cma_es import FullCma


@pytest.mark.parametrize(("size", "population"), [(1, 4), (10, 10), (30, 101)])
@pytest.mark.parametrize(
    "cost", [lambda x: (x * x).cumsum(axis=1).sum(axis=1), lambda x: x[:, 0]], ids=["bowl", "slope"]
)
def test_our_shortcuts_agree_with_pycmas_ask_and_tell_to_the_last_bit(size, population, cost):
    ours, twin = (FullCma(np.ones(size), 0.5, population) for _ in range(2))
    for generation in range(80):
        candidates, twin._rng = ours.ask(np.random.default_rng(generation)), np.random.default_rng(generation)
        theirs = twin._search.ask()
        assert candidates.tobytes() == np.array(theirs).tobytes()
        ours.tell(-cost(candidates))
        twin._search.tell(theirs, cost(candidates).tolist())
