"""Seeing and dreaming through a world model, with random weights: the arithmetic against torch, ONNX and itself."""

import copy
import dataclasses

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from random_models import random_controller, random_model
from samples import IMAGES, LEAVES, by_name, dreamed, nested, run_whole, simulated

from es_controller.core.environment import STEP_RESULT, Conditions
from es_controller.core.metrics import RETURN, STEPS
from es_controller.core.problem import Batch, Job, Purpose, Watcher
from es_controller.formats.onnx_graph import export_onnx
from es_controller.policies.observations import describe_observations
from es_controller.world_models.dream import Dream
from es_controller.world_models.inference.layers import Layer
from es_controller.world_models.inference.perception import Memory, Vision
from es_controller.world_models.inference.pictures import Shrinker, decode
from es_controller.world_models.making.recipe import SIZES
from es_controller.world_models.model import END, MIXTURES, REWARD
from es_controller.zoo.car_racing.names import ENV_ID, FAST_ENV_ID


@pytest.mark.parametrize("size", SIZES)
@torch.no_grad()
def test_inference_matches_torch(size):
    model, vae, rnn = random_model(size)
    pictures, actions = torch.rand(50, 7, model.side, model.side, 3), torch.rand(50, 7, 3)
    latents = vae.encode(pictures.flatten(0, 1))[0].unflatten(0, (50, 7))
    memories, outputs = rnn.predict(latents, actions)
    outputs[..., REWARD] *= rnn.reward_scale
    vision, memory, head = Vision(model), Memory(model), Layer(*model.layer("head"))
    memory.begin(7)
    assert min(latents.std(), memories.std()) > 0.02
    for step in range(50):
        z = vision(pictures[step].numpy())
        h = memory.advance(z, actions[step].numpy(), np.zeros(7))
        for ours, theirs in ((z, latents), (h, memories), (head(h.copy())[:, : outputs.shape[2]], outputs)):
            np.testing.assert_allclose(ours, theirs[step], atol=1e-4, rtol=0)
    np.testing.assert_allclose(decode(model, z), vae.decode(latents[-1]), atol=1e-4, rtol=0)


@torch.no_grad()
def test_the_controller_acts_on_this_frame_and_the_memory_of_those_before():
    model, vae, rnn = random_model()
    saved, frames = random_controller(model), np.random.default_rng(0).integers(256, size=(9, 96, 96, 3), dtype="u1")
    policy = saved.ready()
    actions = torch.tensor(np.array([policy.act(frame) for frame in frames]))
    z = vae.encode(torch.tensor(frames.reshape(9, 32, 3, 32, 3, 3).mean(axis=(2, 4)) / 255).float())[0]
    h = torch.cat([torch.zeros(1, model.units), rnn.predict(z[:, None], actions[:, None])[0][:-1, 0]])
    sums = (np.hstack([z, h]) - saved.normaliser[0]) @ saved.params[:-3].reshape(3, -1).T + saved.params[-3:]
    np.testing.assert_allclose(actions, np.tanh(sums) * [1, 0.5, 0.5] + [0, 0.5, 0.5], atol=1e-4)
    policy.reset()
    for twin in (policy, copy.deepcopy(policy)):
        assert (twin.act(frames[0]) == actions[0].numpy()).all()


@given(st.integers(16, 70), st.integers(16, 70), st.sampled_from([32, 64]))
def test_shrinking_takes_area_averages(height, width, side):
    frame = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype="u1")
    shrink = Shrinker(describe_observations(spaces.Box(0, 255, frame.shape, np.uint8)), side)
    rows = frame.repeat(side, axis=0).reshape(side, height, width, 3).mean(axis=1)
    np.testing.assert_allclose(
        shrink(frame), rows.repeat(side, axis=1).reshape(side, side, width, 3).mean(2) / 255, 1e-5
    )


@settings(max_examples=25)
@given(st.sampled_from(IMAGES), nested(LEAVES), st.booleans(), st.booleans())
def test_onnx_follows_any_image_and_action_over_time(observations, actions, recurrent, with_memory):
    model = random_model("compact", observations, actions)[0]
    saved = random_controller(model, (4,) * recurrent, recurrent, with_memory)
    session, policy = onnxruntime.InferenceSession(export_onnx(saved)), saved.ready()
    state = {each.name: np.zeros(each.shape, "f") for each in session.get_inputs()[1:]}
    assert list(state) == ["state"] * (recurrent or with_memory)
    observations.seed(0)
    for _ in range(4):
        observation = observations.sample()
        expected = by_name("action", saved.architecture.actions, policy.act(observation))
        found = session.run([*expected, *["next_state"] * len(state)], {"observation": observation, **state})
        state = dict.fromkeys(state, found[-1])
        for ours, theirs in zip(expected.values(), found, strict=False):
            np.testing.assert_allclose(theirs, ours, atol=1e-4, strict=True)


@pytest.mark.parametrize("is_dreamed", [False, True])
def test_episodes_that_end_at_different_times_do_not_disturb_each_other(is_dreamed):
    saved = random_controller(random_model()[0], (3,), recurrent=True)
    problem = dreamed(saved.architecture, 150) if is_dreamed else simulated("car_racing", saved.architecture)
    vectors = np.random.default_rng(0).normal(saved.params, 0.1, (5, len(saved.params))).astype("f")
    for candidate, vector in enumerate(vectors):
        vector[-3:] = candidate / 2 - 1, 2, -3  # full gas, so that each leaves the road in its own time
    batch = Batch(Purpose.TRAINING, 5, dict(enumerate(vectors)), [7, 8, 9], saved.normaliser, max_steps=150)
    together = run_whole(problem, batch)
    alone = [problem.run(Job(batch, range(number, number + 1)), Watcher()).table for number in range(15)]
    assert len(set(together.metrics[STEPS])) > 2
    assert together.table.tobytes() == np.vstack(alone).tobytes()


@pytest.mark.parametrize(("size", "env_id"), [("compact", ENV_ID), ("paper", FAST_ENV_ID)])
def test_the_batched_cars_see_what_a_policy_sees_in_a_plain_loop(size, env_id):
    saved = random_controller(random_model(size)[0], scale=0)
    saved.params[-3:] = 0.01, 1, -3
    batch = Batch.of_one(Purpose.VALIDATION, saved.params, saved.normaliser, [3], max_steps=80, observed=1)
    batched = run_whole(simulated("car_racing", saved.architecture), batch)
    env, policy = gymnasium.make(env_id), saved.ready()
    observation, earned, features = env.reset(seed=3)[0], 0.0, []
    for _ in range(80):
        observation, reward, *_ = env.step(policy.act(observation))
        earned += reward
        features.append(policy._model.features.copy())
    assert batched.metrics[RETURN][0] == pytest.approx(earned, abs=1e-3)
    gap = np.abs(batched.extras[0][0] / 80 - np.mean(features, axis=0))
    assert gap.max() < 0.1 * np.std(features, axis=0).max()


@pytest.mark.parametrize("temperature", [0.25, 1, 4])
def test_a_dream_draws_from_the_mixture_at_its_temperature(temperature):
    model = random_model()[0]
    mixture = np.array([[0, -1, -99, -99, -99], [-50, 50, 0, 0, 0], [0] * MIXTURES])
    biases = np.append(np.tile(mixture.ravel(), model.latent), [0, 0]).astype("f")
    biases[REWARD], biases[END] = 2.5, np.log(0.2 / 0.8)
    flat = {"head.kernel": 0 * model.arrays["head.kernel"], "head.bias": biases, "carry": 0 * model.arrays["carry"]}
    dream = Dream(dataclasses.replace(model, arrays=model.arrays | flat), temperature)
    latents, results = np.zeros((2000, model.latent), "f"), np.zeros(2000, STEP_RESULT)
    dream.start([Conditions(seed, 1) for seed in range(2000)])
    dream.advance(np.zeros((2000, 3), "f"), results)
    dream.observe(latents)
    rewards, ended = results["reward"], results["ended"]
    assert np.mean(latents > 0) == pytest.approx(1 / (1 + np.exp(1 / temperature)), abs=0.01)
    assert np.var(latents[latents < 0]) == pytest.approx(temperature, rel=0.05)
    assert ended.mean() == pytest.approx(0.2, abs=0.03)
    assert set(rewards) == {2.5}
