"""`minimize`, and the folding of its bounds."""

import numpy as np
import pytest
from helpers import history
from hypothesis import given
from hypothesis import strategies as st

import es_controller as es
from es_controller.search.bounds import BoundedSpace

ONE = {"workers": 1, "quiet": True}


def test_it_reaches_double_precision_and_stops_by_itself():
    best = es.minimize(lambda x: 100 + np.sum(10 ** np.arange(5) * (x - 1 / 3) ** 2), np.zeros(5), **ONE)
    assert best.message == "converged" and best.fun - 100 < 1e-10
    assert np.abs(best.x - 1 / 3).max() < 1e-5
    assert (best.nfev, best.nit) == (8 * len(history(best.path)), len(history(best.path)))
    with pytest.raises(ValueError, match=r"holds no best\.h5"):
        es.load_policy(best.path)


def test_f_is_called_only_inside_the_bounds_and_the_same_on_any_ranks_and_across_a_resume():
    def f(x):
        assert x[0] >= 1 and x[1] <= 2 and -1 <= x[2] <= 1
        return float(np.sum((x - [0, 5, 0.5]) ** 2) + np.random.normal(0, 1e-9))

    problem = {"f": f, "x0": [3, 2, 0], "sigma": 4, "bounds": ([1, None, -1], [None, 2, 1])}
    whole = es.minimize(**problem, max_generations=90, **ONE)
    assert whole.x == pytest.approx([1, 2, 0.5], abs=1e-3) and whole.fun == pytest.approx(10)
    part = es.minimize(
        **problem, workers=2, oversubscribe=True, out="parts", callback=lambda row: row["generation"] > 9
    )
    assert (part.message, part.nit) == ("callback", 10)
    rest = es.minimize(**problem, max_generations=90, out="parts", resume=True, **ONE)
    assert (rest.x.tobytes(), rest.fun, rest.nfev) == (whole.x.tobytes(), whole.fun, whole.nfev)
    with pytest.raises(ValueError, match="another x0"):
        es.minimize(**problem | {"x0": [4, 2, 0]}, out="parts", resume=True)


def test_a_function_that_gives_no_number_is_named_with_its_line():
    with pytest.raises(RuntimeError, match=r"must return one number.*test_minimize.py, line"):
        es.minimize(lambda x: x, [0, 0], **ONE)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"x0": [[0, 1]]}, "x0 must be a vector"),
        ({"bounds": (1, 2)}, "within the bounds"),
        ({"bounds": (1, -1)}, "each low below its high"),
        ({"hidden": 4}, "not hidden"),
    ],
)
def test_bad_input_is_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        es.minimize(sum, **{"x0": [0, 0]} | keywords)


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e6), st.floats(-1e9, 1e9), st.sets(st.sampled_from([0, 1])))
def test_any_point_folds_into_the_box_and_unfolds_to_its_like(low, width, free, open_sides):
    sides = [(-np.inf, np.inf)[side] if side in open_sides else low + side * width for side in (0, 1)]
    box = BoundedSpace(np.ones(1), low=np.array(sides[:1]), high=np.array(sides[1:]))
    inside = box.params_of(np.array([free]))
    assert sides[0] <= inside[0] <= sides[1]
    assert box.params_of(box.values_of(inside)) == pytest.approx(inside, rel=1e-9, abs=1e-6)
