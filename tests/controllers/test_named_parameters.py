"""`Real`, `Integer` and `Choice`, for an ordinary model and for `minimize`."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import TESTS, history, repeat, search_state, summary
from hypothesis import given
from hypothesis import strategies as st

import es_controller as es
from es_controller.core.parameters import Parameters
from es_controller.search.named_space import NamedSpace

MODEL = """
import es_controller as es

class Pump(es.Model):
    parameters = {"gain": es.Real(0, 0.5), "law": es.Choice(["off", "on", "inverse"]), "n": es.Integer(1, 9)}

    def act(self, p, observation):
        assert type(p.n) is int
        return {"off": 0, "on": 1, "inverse": -1}[p["law"]] * p.gain * observation + 0.05 * p.n
"""
PUMP = "tank.py:Tank --model pump.py:Pump --test-episodes 2 --reuse-env yes"
MIXED = {
    "rate": es.Real(1e-5, 1, log=True),
    "above": es.Real(2),
    "fixed": es.Integer(3, 3),
    "layers": es.Integer(-1, 2, shape=2),
    "units": es.Integer(4, 999, log=True),
    "kind": es.Choice([abs, "b", (1, 2)], start="b"),
}


@pytest.fixture
def pump():
    shutil.copy(TESTS.parent / "examples/tank.py", ".")
    Path("pump.py").write_text(MODEL)


@given(st.lists(st.floats(-1e4, 1e4), min_size=8, max_size=8))
def test_any_point_of_the_search_gives_allowed_values_and_comes_back(point):
    space = NamedSpace.of(named := Parameters.of(MIXED))
    params = space.params_of(np.array(point))
    assert (named.vector(named.plain(params)) == params).all()  # which refuses all that is out of bounds or not whole
    assert space.params_of(space.values_of(params)) == pytest.approx(params, rel=1e-9)


def test_the_search_begins_at_the_start_with_steps_of_the_scale():
    seen, declared = [], {"a": es.Real(start=500, scale=20), "b": es.Real(0, 10), "c": es.Real(1e-4, 1, log=True)}
    es.minimize(lambda p: print(*p.values(), file=open("seen", "a")) or p.a, declared, maxiter=1, popsize=400)  # noqa: SIM115
    seen = np.loadtxt("seen")
    assert seen[0] == pytest.approx([500, 5, 0.01])
    assert np.std([seen[:, 0], seen[:, 1], np.log10(seen[:, 2])], axis=1) == pytest.approx([20, 2, 0.8], rel=0.15)


def test_minimize_finds_mixed_values_and_says_which_is_on_a_bound(capsys):
    def f(p):
        return (
            np.log(p.rate / 3e-4) ** 2
            + p.above
            + ((p.layers - [2, 0]) ** 2).sum()
            + abs(p.units - 77)
            + (p.kind is not abs)
        )

    best = es.minimize(f, MIXED)
    assert best.success and best.x.pop("layers").tolist() == [2, 0]
    assert best.x == {
        "rate": pytest.approx(3e-4, rel=1e-4),
        "above": pytest.approx(2),
        "fixed": 3,
        "units": 77,
        "kind": abs,
    }
    assert summary(best.path)["parameters"]["kind"] == "abs" and "param_layers[1]" in history(best.path)[0]
    assert "above ends on its lower bound and layers[0] ends on its upper" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("optimizer", ["cma", repeat("sep-cma"), "mirrored-cma"])
def test_integers_do_not_stall_when_the_reals_converge_first(optimizer):
    weights = 1000 ** np.linspace(1, 0, 10)
    declared = {"x": es.Real(shape=5, start=2), "n": es.Integer(-10, 10, shape=5, start=3)}

    def f(p):
        return np.sum((weights * np.r_[p.x, p.n]) ** 2)

    for seed in range(2):
        assert es.minimize(f, declared, optimizer=optimizer, target_return=-1e-8, maxfev=6000, seed=seed).fun < 1e-8


def test_only_discrete_values_converge_too_and_resume_exactly():
    def f(p):
        return np.abs(p.n - [3, -2, 7]).sum() + {"a": 1, "b": 3, "c": 0, "d": 3}[p.kind]

    declared = {"n": es.Integer(-20, 20, shape=3), "kind": es.Choice(list("abcd"))}
    whole = es.minimize(f, declared, out="whole")
    es.minimize(f, declared, out="parts", maxiter=whole.nit - 9)
    es.minimize(f, declared, out="parts", maxiter=999, resume=True)
    assert whole.fun == 0 and whole.message == "converged" and search_state("parts") == search_state("whole")
    with pytest.raises(ValueError, match="n has changed its upper bound"):
        es.minimize(f, declared | {"n": es.Integer(-20, 21, shape=3)}, out="parts", resume=True)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        (es.Real(0, 5, start=6), "starts at 6, which is outside its range of 0 to 5"),
        (es.Real(0, 5, log=True), "has a log scale, so its range must lie above 0"),
        (es.Real(5, 0), "has the empty range"),
        (es.Real(shape=(2, 3), start=[1, 2]), "needs numbers of shape (2, 3) as its start"),
        (es.Real(scale=0), "needs a scale above 0"),
        (es.Real(start=np.nan), "needs a finite start"),
        (es.Real(shape=10**9), "needs one shape"),
        (es.Integer(0, 2.5), "needs a whole number"),
        (es.Choice("ab"), "needs a list"),
        (es.Choice([1, 2], start=3), "has no option 3"),
        ((0, 5), "must be an es.Real"),
    ],
)
def test_a_bad_declaration_is_refused_by_its_name(declaration, message):
    with pytest.raises(ValueError, match=re.escape(f"The parameter kp {message}")):
        es.minimize(sum, {"ki": es.Real(), "kp": declaration})


def test_an_ordinary_model_is_tuned_and_goes_on_with_a_wider_range(es_train, pump):
    said = es_train(f"{PUMP} --adapt 0 --population 12 --episodes 1 --max-generations 25 --out run")
    assert "law=on" in said and "gain ends on its upper bound" in said and "sigma 1," in said
    Path("pump.py").write_text(MODEL.replace("0, 0.5", "0, 5"))
    assert "gain has changed its upper bound" in es_train("--out run --resume --max-generations 30", 2)
    said = es_train(f"{PUMP} --init run --param n=4 --max-generations 15 --out wider")
    assert "law=on, n=4" in said and summary("wider")["test"]["mean"] > summary("run")["test"]["mean"]
    Path("pump.py").write_text(MODEL.replace('"gain":', '"kp":'))
    with pytest.raises(ValueError, match="kp is new"):
        es.load_policy("run", model="pump.py:Pump")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--param gian=1", "--param names gian, which is no parameter. Did you mean gain?"),
        ("--param gain=1", "gain starts at 1, which is outside"),
        ("--param n=1.5", "n needs a whole number"),
        ("--param law=up", "law has no option 'up'"),
        ("--param n=2 --model tank.py:Pid", "--param names n, but tank.py:Pid has no named parameters"),
        ("--raw", "has raw observations already"),
    ],
)
def test_a_bad_start_is_refused_before_anything_is_written(flags, message, es_train, pump):
    assert message in es_train(f"{PUMP} {flags} --out run", 2) and not Path("run").exists()
