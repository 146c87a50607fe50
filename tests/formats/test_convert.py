import dataclasses
import json
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from helpers import TESTS
from hypothesis import given
from samples import IMAGES, LEAVES, by_name, nested, random_policy

from es_controller import evaluate, load_policy
from es_controller.cli.convert import main
from es_controller.formats.onnx_graph import export_onnx
from es_controller.tasks.task import Task

ZOO = TESTS.parent.parent / "shared/data/estool"
TO_PENDULUM = "--from estool --env Pendulum-v1 --out new.h5"


def test_onnx_drives_like_the_shipped_pixel_policy(es_train):
    es_train("car_racing --out car.onnx", main=main)
    session, policy = onnxruntime.InferenceSession("car.onnx"), load_policy("car_racing")
    env = gymnasium.make("es_controller/FastCarRacing-v0")
    observation, _ = env.reset(seed=0)
    for _ in range(500):
        action = policy.act(observation)
        np.testing.assert_allclose(session.run(["action"], {"observation": observation})[0], action, atol=1e-5, rtol=0)
        observation = env.step(action)[0]


@pytest.mark.parametrize("recurrent", [False, True])
def test_onnx_matches_an_mlp_and_a_recurrent_policy(recurrent):
    saved = random_policy(spaces.Box(-5, 5, (24,)), spaces.Box(-1, 1, (4,)), (20, 8), recurrent, scale=0.2)
    session, policy = onnxruntime.InferenceSession(export_onnx(saved)), saved.ready()
    state = {"state": np.zeros(20, "f")} if recurrent else {}
    for observation in np.random.default_rng(0).normal(size=(200, 24)).astype("f"):
        action, *memory = session.run(None, {"observation": observation, **state})
        state = dict(zip(state, memory, strict=True))
        np.testing.assert_allclose(action, policy.act(observation), atol=1e-5, rtol=0)


def test_onnx_with_a_batch_axis_and_an_action_mask(es_train):
    saved = random_policy(spaces.Box(-5, 5, (6,)), spaces.Discrete(4), (5,), recurrent=True)
    dataclasses.replace(saved, task=Task("Any-v0", action_mask=True)).write(Path("policy.h5"))
    es_train("policy.h5 --out policy.onnx --batch", main=main)
    assert "takes no action mask" in es_train("policy.h5 --out policy.c", 2, main=main)
    session, policies = onnxruntime.InferenceSession("policy.onnx"), [saved.ready() for _ in range(7)]
    rng, state = np.random.default_rng(0), np.zeros((7, 5), "f")
    for observations in rng.normal(size=(5, 7, 6)).astype("f"):
        masks = rng.permuted(np.tile(np.int8([0, 0, 1, 1]), (7, 1)), axis=1)
        actions, state = session.run(None, {"observation": observations, "state": state, "action_mask": masks})
        expected = [each.act(seen, mask=mask) for each, seen, mask in zip(policies, observations, masks, strict=True)]
        assert actions.tolist() == expected


@given(nested(LEAVES + IMAGES), nested(LEAVES))
def test_onnx_covers_every_space(observations, actions):
    saved = random_policy(observations, actions, (5,), scale=0.01)
    observations.seed(0)
    observation = observations.sample()
    expected = by_name("action", saved.architecture.actions, saved.ready().act(observation))
    session = onnxruntime.InferenceSession(export_onnx(saved))
    found = session.run(list(expected), by_name("observation", saved.architecture.observations, observation))
    for ours, theirs in zip(expected.values(), found, strict=True):
        np.testing.assert_allclose(theirs, ours, atol=1e-5, strict=True)


def test_the_exports_of_a_released_run_keep_their_keys_and_actions(es_train):
    stored = TESTS / "released"
    for kind in ("json", "onnx"):
        es_train(f"{stored}/run-1-cma --out policy.{kind}", main=main)
    then, now = (json.loads(path.read_text()) for path in (stored / "policy-1.json", Path("policy.json")))
    assert now | then == now
    inputs = {"observation": np.array([0.6, 0.8, -1], "f"), "state": np.array([0.1, -0.2], "f")}
    then, now = (
        onnxruntime.InferenceSession(path).run(["action", "next_state"], inputs)
        for path in (stored / "policy-1.onnx", "policy.onnx")
    )
    np.testing.assert_allclose(np.hstack(now), np.hstack(then), atol=1e-6)


def test_the_json_export_is_enough_to_act(es_train):
    saved = random_policy(LEAVES[0], LEAVES[3], (4, 3), recurrent=True)
    saved.write(Path("policy.h5"))
    es_train("policy.h5 --out policy.json", main=main)
    document = json.loads(Path("policy.json").read_text(), parse_constant=pytest.fail)
    policy, memory, output = saved.ready(), np.zeros(4), document["output"]
    for observation in np.random.default_rng(0).normal(size=(5, 3)):
        values = np.append((observation - document["normaliser"]["mean"]) * document["normaliser"]["scale"], memory)
        for number, layer in enumerate(document["layers"]):
            sums = np.dot(layer["weights"], values) + layer["biases"]
            values = np.tanh(sums)
            memory = memory if number else values
        action = np.where(output["tanh"], values, sums) * output["scale"] + output["offset"]
        action = np.fmin(np.fmax(action, np.array(output["low"], float)), np.array(output["high"], float))
        np.testing.assert_allclose(action, policy.act(observation), atol=1e-5)


def test_an_estool_controller_keeps_its_arithmetic(es_train):
    numbers = np.random.default_rng(0).normal(size=3 * 5 + 5 + 5 + 1)
    Path("old.json").write_text(json.dumps([numbers.tolist(), -140.0]), encoding="utf-8-sig")
    es_train("old.json --from estool --env Pendulum-v1 --hidden 5 --out new.h5", main=main)
    observation = np.array([0.1, -0.2, 0.3])
    hidden = np.tanh(observation @ numbers[:15].reshape(3, 5) + numbers[15:20])
    np.testing.assert_allclose(
        load_policy("new.h5").act(observation), [np.tanh(hidden @ numbers[20:25] + numbers[25])], atol=1e-6
    )


class Buttons(gymnasium.Env):
    observation_space, action_space = spaces.Box(-9, 9, (2,)), spaces.MultiBinary(3)


@pytest.mark.parametrize("hidden", ["10", "10,0", "'[10, 0]'"])
def test_an_estool_controller_presses_the_buttons_whose_output_is_positive(hidden, es_train, monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Buttons-v0", gymnasium.envs.registration.EnvSpec("Buttons-v0", Buttons))
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=2 * 10 + 10 + 10 * 3 + 3)
    Path("old.json").write_text(json.dumps([numbers.tolist()]))
    es_train(f"old.json --from estool --env Buttons-v0 --hidden {hidden} --out new.h5", main=main)
    observations, policy = rng.normal(size=(30, 2)), load_policy("new.h5")
    outputs = np.tanh(observations @ numbers[:20].reshape(2, 10) + numbers[20:30]) @ numbers[30:60].reshape(10, 3)
    np.testing.assert_array_equal([policy.act(each) for each in observations], outputs + numbers[60:] > 0)


@pytest.mark.skipif(not ZOO.exists(), reason="estool's zoo is not beside the project")
@pytest.mark.parametrize(("name", "mean"), [("cma", 313.9), ("pepg", 333.5)])
@pytest.mark.slow
def test_estools_own_walkers_score_as_they_should(name, mean, es_train):
    es_train(
        f"{ZOO}/biped.{name}.1.96.best.json --from estool --env BipedalWalker-v3 --hidden 40,40 --out b.h5", main=main
    )
    assert evaluate("b.h5", episodes=20).mean == pytest.approx(mean, abs=2)


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("[[1, 2]]", "--from estool --env Pendulum-v1 --hidden 0 --out new.h5", "holds 2 parameters"),
        ("[[1, 2, 3, NaN]]", "--from estool --env Pendulum-v1 --hidden 0 --out new.h5", "finite numbers"),
        ("[[1, 2", "--from estool --env Pendulum-v1 --hidden 0 --out new.h5", "is not JSON"),
        ("[[1, 9, 0.5, 0.1, 2.0, 0.3, 0.1, 80.5, 90]]", f"{TO_PENDULUM} --hidden 0", "history of a run's returns"),
        ("[[25, -4.5, [0.1, 0.2, 0.3, 0.4]]]", f"{TO_PENDULUM} --hidden 0", "log of a run's evaluations"),
        ("[[1]]", f"{TO_PENDULUM} --hidden 0,10", "--hidden"),
        ("[[1]]", "--from estool --out new.h5", "give --env and --hidden"),
        ("[[1]]", "--out new.h5", "--from estool"),
        ("[[1]]", "--out new.txt", "must end in"),
        ("[[1]]", "--out old.json", "already exists"),
    ],
)
def test_bad_input_is_refused(content, flags, message, es_train):
    Path("old.json").write_text(content)
    assert message in es_train(f"old.json {flags}", 2, main)
    assert [(file.name, file.read_text()) for file in Path().iterdir()] == [("old.json", content)]
