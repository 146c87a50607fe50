"""`minimize`, and the folding of its bounds."""

import itertools
import random

import numpy as np
import pytest
import scipy.optimize
from helpers import history, summary
from hypothesis import given
from hypothesis import strategies as st

import es_controller as es
from es_controller.search.bounds import BoundedSpace
from es_controller.tasks.supply import Reseeder, seed_global_generators

ONE = {"workers": 1, "quiet": True}


def test_it_reaches_double_precision_and_stops_by_itself():
    best = es.minimize(lambda x: 100 + np.sum(10 ** np.arange(5) * (x - 1 / 3) ** 2), np.zeros(5), **ONE)
    assert best.message == "converged" and best.fun - 100 < 1e-10
    assert np.abs(best.x - 1 / 3).max() < 1e-5
    assert (best.nfev, best.nit) == (8 * len(history(best.path)) + 3, len(history(best.path))) and best.success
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


@pytest.mark.parametrize(
    ("f", "cause"), [(lambda x: x, "one number"), (lambda x: (1.0, x), "jac=True"), (lambda x: 1 // 0, "ZeroDivision")]
)
def test_a_function_that_fails_is_named_with_x_its_line_and_the_way_to_resume(f, cause):
    with pytest.raises(RuntimeError, match=rf"(?s)x = \[1.0, 2.0\].*{cause}.*test_minimize.py, line.*resume=True"):
        es.minimize(f, [1, 2], **ONE)


def bowl(x, centre=(3, 4)):
    return float(np.sum((x - centre) ** 2))


@pytest.mark.parametrize(
    ("x0", "bounds", "expected"),
    [
        ([1, 3], [(0, 5), (2, 10)], [3, 4]),
        ([1, 1], [(None, 2), (0, None)], [2, 4]),
        ([0, 0], ([-1, -1], [1, 2]), [1, 2]),
        ([1, 6], scipy.optimize.Bounds([0, 5], [2, 10]), [2, 5]),
        ([1, 6], ([-9, 6], [9, 6]), [3, 6]),
    ],
)
def test_bounds_are_read_in_the_way_that_holds_x0(x0, bounds, expected):
    assert es.minimize(bowl, x0, bounds=bounds, **ONE).x == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("told_by", ["bounds", "x0", "sigma"])
def test_the_first_steps_fit_each_axis(told_by):
    size = np.array([1e5, 1, 1e-5])
    hint = {"bounds": {"bounds": [(0, 3 * each) for each in size]}, "x0": {}, "sigma": {"sigma": size}}[told_by]
    x0 = size if told_by == "x0" else 0 * size
    assert es.minimize(lambda x: bowl(x / size, 2), x0, maxfev=600, **hint, **ONE).fun < 1e-8


def test_it_is_never_worse_than_x0_and_keeps_to_its_budget():
    best = es.minimize(lambda x: bowl(x, 1), np.full(8, 1.01), maxfev=200, **ONE)
    assert best.fun <= bowl(np.full(8, 1.01), 1) and best.nfev <= 200 and not best.success


def test_noise_is_noticed_and_the_value_is_a_fresh_average():
    best = es.minimize(lambda x: bowl(x) + np.random.normal(0, 0.5), [0, 0], maxfev=1500, target_return=1, **ONE)
    assert best.fun == pytest.approx(bowl(best.x), abs=0.3) and bowl(best.x) < 0.5
    assert best.message == "max_episodes" and best.nfev <= 1500


@pytest.mark.parametrize(
    ("f", "x0"),
    [
        (lambda x: bowl(x) if bowl(x) < 1e-4 else np.inf, [3.001, 4.001]),
        (lambda x: bowl(x) if bowl(x) < 1e-4 else 1e10, [3.001, 4.001]),
        (lambda x: min(bowl(x), 16), [0, 0]),
    ],
    ids=["infinite", "penalty", "plateau"],
)
def test_steps_that_see_no_slope_are_narrowed_or_widened(f, x0):
    assert es.minimize(f, x0, **ONE).x == pytest.approx([3, 4], abs=1e-5)


def test_a_search_that_ends_on_equal_values_says_so(capsys):
    assert (flat := es.minimize(lambda x: 1, [0, 0])).message == "flat" and not flat.success
    assert es.minimize(lambda x: max(bowl(x), 1), [0, 0]).success
    assert "collapsed" not in capsys.readouterr().out


def test_another_function_never_gets_the_answer_of_a_stored_fit():
    for target in (1, 5, 5):
        best = es.minimize(bowl, [0, 0], args=(target,), maxiter=60, resume=True, **ONE)
        assert best.x == pytest.approx([target] * 2, abs=1e-2)
    assert best.path.name.endswith("-2")
    with pytest.raises(ValueError, match="another function"):
        es.minimize(bowl, [0, 0], args=(2,), out=best.path, resume=True)
    assert summary(best.path)["fun"] == best.fun


def test_scipy_can_call_it():
    seen, options = [], {"maxiter": 50, "popsize": 8}

    def with_gradient(x, centre):
        return bowl(x, centre), 2 * (x - centre)

    def watch(intermediate_result):
        seen.append(intermediate_result.fun)

    keywords = {"jac": True, "bounds": [(0, 5), (2, None)], "callback": watch, "tol": 1e-3, "options": options}
    found = scipy.optimize.minimize(with_gradient, [1, 6], args=([3, 1],), method=es.scipy_method, **keywords)
    assert found.x == pytest.approx([3, 2], abs=0.01) and found.success and found["nfev"] == 8 * found.nit + 3
    assert seen == sorted(seen, reverse=True) and seen[-1] == found.fun


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"x0": [[0, 1]]}, "x0 must be a vector"),
        ({"bounds": (1, 2)}, "within the bounds"),
        ({"bounds": (1, -1)}, "each low below its high"),
        ({"hidden": 4}, "not hidden"),
        ({"x0": [1, 6], "bounds": [(0, 5), (2, 10)]}, "ambiguous"),
        ({"sigma": [1, 2, 3]}, "2 such numbers"),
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


def test_every_call_finds_the_global_generators_seeded_whether_or_not_the_last_one_drew():
    reseed, draws = Reseeder(), (random.random, np.random.rand, lambda: random.gauss(0, 1), np.random.randn)
    for seed, draw in itertools.product((1, 2), draws):
        seed_global_generators(seed)
        expected = draw()
        for _ in range(3):
            reseed(seed), reseed(seed)
            assert draw() == expected
