"""Our elementary functions against the C library's long doubles, and our generator against numpy's."""

import numpy as np
import pytest

from es_controller.core.candidates import Perturbations
from es_controller.kernels import elementary, generator
from es_controller.kernels.elementary import atan, atan2, cos, exp, fmod, hypot, log, power, sin, tan, tanh
from es_controller.kernels.jit import kernel

EXACT = [np.sin, np.cos, np.tan, np.exp, np.tanh, np.log, np.arctan, np.arctan2, np.hypot, np.fmod, np.power]
SPECIAL = [0.0, 0.5, 1, 2, 3, 5e-324, 1e-310, 1e-150, 1e150, 709.7, 709.9, 745, 746, 1e12, 1.7e308, np.inf, np.nan]


@kernel
def all_of(xs, ys, results):
    for i, (x, y) in enumerate(zip(xs, ys)):  # noqa: B905
        values = (
            sin(x),
            cos(x),
            tan(x),
            exp(x),
            tanh(x),
            log(x),
            atan(x),
            atan2(x, y),
            hypot(x, y),
            fmod(x, y),
            power(x, y),
        )
        for which, value in enumerate(values):
            results[which, i] = value


def numbers(rng, count=20_000):
    sizes = [
        2 ** rng.uniform(-1074, 1023, count),
        2 ** rng.uniform(-45, 45, count),
        rng.uniform(0, 4, count),
        rng.uniform(0, 760, count),
        1 + rng.normal(0, 1, count) * 2 ** rng.uniform(-50, -1, count),
        np.round(2 ** rng.uniform(0, 42, count)) * np.pi / 2,
        rng.integers(0, 9, count) / 2,
    ]
    return np.concatenate(sizes) * rng.choice([-1, 1], len(sizes) * count)


@pytest.fixture(scope="module")
def table():
    rng, special = np.random.default_rng(0), np.array([*SPECIAL, *np.negative(SPECIAL)])
    pairs = [numbers(rng), numbers(rng)], [numbers(rng), rng.permutation(numbers(rng))], np.meshgrid(special, special)
    xs, ys = np.hstack([np.reshape(pair, (2, -1)) for pair in pairs])
    all_of(xs, ys, results := np.zeros((len(EXACT), len(xs))))
    return xs, ys, results


@pytest.mark.xdist_group("elementary")
@pytest.mark.parametrize("exact", EXACT, ids=lambda function: function.__name__)
def test_each_is_within_a_few_ulp_over_its_whole_range(table, exact):
    assert len(EXACT) == len(elementary.REPLACEMENTS)
    *arguments, results = table
    with np.errstate(all="ignore"):
        wanted, ours = exact(*np.array(arguments[: exact.nin], np.longdouble)), results[EXACT.index(exact)]
        rounded = wanted.astype(float)
        error = np.abs(ours - wanted) / np.spacing(np.abs(rounded))
    is_plain = np.isfinite(rounded) & (wanted != 0)
    assert error[is_plain].max() <= {np.fmod: 0, np.tan: 4}.get(exact, 3)
    np.testing.assert_array_equal(ours[~is_plain], rounded[~is_plain])
    assert (np.signbit(ours) == np.signbit(rounded))[~np.isnan(rounded)].all()


@kernel
def seeded(streams, seed):
    generator.seed_stream(streams, 3, seed, 0)


@pytest.mark.parametrize("seed", [0, 1, 10**7, 2**31 - 1, 2**32, 2**63 - 1])
def test_a_stream_is_seeded_as_numpy_does_it(seed):
    seeded(streams := generator.new_streams(), seed)
    low, spare, high, increment_low, increment_high = streams[:, 3].tolist()
    assert np.random.PCG64(seed).state["state"] == {
        "state": high << 64 | low,
        "inc": increment_high << 64 | increment_low,
    }
    assert not spare and not np.delete(streams, 3, axis=1).any()


@pytest.mark.parametrize(("count", "antithetic"), [(6, True), (600, True), (600, False)])
def test_the_directions_of_a_search_are_numpys_however_they_are_made(count, antithetic):
    recipe = Perturbations(np.zeros(900), 1.0, 2**63 - 5, count, antithetic)
    wanted = np.array([np.random.default_rng([k, recipe.seed]).standard_normal(900, np.float32) for k in range(count)])
    wanted = np.stack([wanted, -wanted], axis=1).reshape(-1, 900)[:count] if antithetic else wanted
    np.testing.assert_array_equal(recipe.all_noise(), wanted)
    np.testing.assert_array_equal(recipe.rows(range(3, 5)), wanted[3:5])
