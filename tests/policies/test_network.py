import copy
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from samples import IMAGES, LEAVES, nested, random_policy

from es_controller.errors import UsageError
from es_controller.formats.policy_file import read_policy
from es_controller.kernels.jit import kernel
from es_controller.kernels.lanes import WIDTH
from es_controller.policies.actions import describe_actions
from es_controller.policies.forward import forward, new_activity
from es_controller.policies.forward_in_lanes import act_in_lanes
from es_controller.policies.network import NetworkArchitecture
from es_controller.policies.observations import Encoder, describe_observations
from es_controller.policies.policy import Policy
from es_controller.training.planning import make_plan
from es_controller.training.request import Request


@given(observations=nested(LEAVES + IMAGES), actions=nested(LEAVES), scale=st.sampled_from([0.1, 100]))
def test_any_space_gives_a_valid_action_that_a_saved_policy_repeats(observations, actions, scale, tmp_path_factory):
    saved, file = random_policy(observations, actions, scale=scale), tmp_path_factory.getbasetemp() / "policy.h5"
    saved.write(file)
    observations.seed(0)
    observation = observations.sample()
    action = saved.ready().act(observation)
    assert actions.contains(action)
    np.testing.assert_equal(read_policy(file).ready().act(observation), action)


@given(st.integers(1, 40), st.lists(st.integers(1, 35), max_size=3), st.booleans())
def test_the_kernel_matches_plain_numpy(inputs, hidden, recurrent):
    recurrent = recurrent and bool(hidden)
    saved = random_policy(spaces.Box(-9, 9, (inputs,)), spaces.Box(-2, 4, (3,)), tuple(hidden), recurrent, scale=0.3)
    policy, memory = saved.ready(), np.zeros(hidden[0] if recurrent else 0)
    for observation in np.random.default_rng(1).normal(0, 3, (3, inputs)).astype("f"):
        values, rest = (
            np.append((observation - saved.normaliser[0]) * saved.normaliser[1], memory),
            saved.params.astype(float),
        )
        for layer, (rows, columns) in enumerate(saved.architecture.shapes):
            matrix, biases, rest = np.split(rest, [rows * columns, rows * (columns + 1)])
            values = np.tanh(matrix.reshape(rows, columns) @ values + biases)
            memory = values if recurrent and layer == 0 else memory
        np.testing.assert_allclose(policy.act(observation), 1 + 3 * values, atol=2e-5)


@kernel
def _exactly_in_lanes(state, features, outputs):
    return act_in_lanes(state, features, outputs, 2**WIDTH - 1)


@given(
    st.integers(1, 70),
    st.lists(st.integers(1, 40), max_size=2),
    st.booleans(),
    st.sampled_from([spaces.Box(-2, 4, (5,)), spaces.Discrete(3)]),
)
def test_exact_lanes_give_the_bits_of_one_network_at_a_time(inputs, hidden, recurrent, actions):
    saved = random_policy(spaces.Box(-9, 9, (inputs,)), actions, tuple(hidden), recurrent and bool(hidden))
    wiring, sizes, rng = saved.architecture.wiring(), saved.architecture.sizes, np.random.default_rng(1)
    params, activity = (
        rng.normal(0, 0.3, (WIDTH, len(saved.params))).astype("f"),
        np.array([new_activity(sizes)] * WIDTH),
    )
    lanes = saved.architecture.controller(SimpleNamespace(episodes_at_once=WIDTH, on_arrays=True, in_lanes=True))
    lanes.start((), saved.normaliser)
    lanes.state.params[0], alone = params.T, np.zeros((WIDTH, sizes[-1]), "f")
    for features in rng.normal(0, 3, (3, WIDTH, inputs)).astype("f"):
        features[0, 0] = np.nan
        finite = _exactly_in_lanes(lanes.state, features.T.copy(), lanes.actions)
        for lane in range(WIDTH):
            is_finite = forward(wiring, params[lane], saved.normaliser, features[lane], activity[lane], alone[lane])
            assert is_finite == (finite >> lane & 1) == (lane > 0)
        assert alone[1:].tobytes() == lanes.actions.T[1:].tobytes()


def test_reset_forgets_and_a_copy_acts_by_itself():
    policy = random_policy(LEAVES[0], LEAVES[0], (5,), recurrent=True).ready()
    first, second = policy.act([1, 2, 3]), policy.act([1, 2, 3])
    policy.reset()
    assert isinstance(policy, Policy)
    assert list(first) == list(policy.act([1, 2, 3])) == list(copy.deepcopy(policy).act([1, 2, 3])) != list(second)


@pytest.mark.parametrize(("observation", "message"), [([1, 2], "shape"), (1.0, "shape"), ([np.inf, 0, 0], "infinity")])
def test_a_wrong_observation_is_refused(observation, message):
    with pytest.raises(ValueError, match=message):
        random_policy(LEAVES[0], LEAVES[0], (4,)).ready().act(observation)


def test_images_become_block_means_of_luma():
    image = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
    expected = (image @ [0.299, 0.587, 0.114]).reshape(16, 6, 16, 6).mean(axis=(1, 3)).ravel()
    for picture in (image, image.transpose(2, 0, 1)):
        encoder = Encoder(describe_observations(spaces.Box(0, 255, picture.shape, np.uint8), "image"))
        np.testing.assert_allclose(encoder.encode(picture), expected, atol=1e-3)


def test_three_stacked_grey_frames_stay_three():
    env = gymnasium.wrappers.GrayscaleObservation(gymnasium.make("es_controller/FastCarRacing-v0"))
    stacked = gymnasium.wrappers.FrameStackObservation(env, 3)
    frames = np.random.default_rng(0).integers(0, 256, (3, 96, 96), np.uint8)
    features = Encoder(describe_observations(stacked.observation_space)).encode(frames)
    np.testing.assert_allclose(features, frames.reshape(3, 16, 6, 16, 6).mean(axis=(2, 4)).ravel(), atol=1e-3)


def test_the_normaliser_standardises_and_does_not_amplify_a_constant():
    architecture = NetworkArchitecture(describe_observations(LEAVES[0]), describe_actions(LEAVES[0]), ignored=(2,))
    seen = np.array([[1.0, 7, 1], [5, 7, 2]])
    table = architecture.normaliser(np.array([seen.sum(0), (seen**2).sum(0)]), 2, 1e-8)
    np.testing.assert_allclose(table, [[3, 7, 1.5], [0.5, 1, 0]])


@pytest.mark.parametrize("describe", [describe_observations, describe_actions])
def test_an_unsupported_space_is_named(describe):
    with pytest.raises(UsageError, match="Sequence"):
        describe(spaces.Dict(a=spaces.Sequence(spaces.Discrete(2))))


@pytest.mark.parametrize("layers", [{"hidden": 0}, {"hidden": "6,4"}, {"hidden": 4, "recurrent": True}])
def test_a_symmetric_network_steers_the_other_way_in_a_mirror(layers):
    plan, rng = (
        make_plan(Request.read({"task": "car_racing", **layers}), None, lambda: 10**12),
        np.random.default_rng(0),
    )
    assert plan.space.size < 0.6 * plan.architecture.parameter_count
    params = plan.space.params_of(rng.normal(0, 0.1, plan.space.size))
    plan.architecture.split(params)[-1][1][0] = 0  # the steering's bias has no twin, so it is free
    frames = rng.integers(0, 3, (5, 96, 96, 3), np.uint8)
    frames[:, 84:] = 0  # the dashboard has a mirror image of its own
    actions = []
    for seen in (frames, frames[:, :, ::-1]):
        network = plan.architecture.build()
        actions.append(np.array([network.act(params, frame).copy() for frame in seen]))
    assert np.ptp(actions[0][:, 0]) > 0.001
    np.testing.assert_allclose(actions[1], actions[0] * [-1, 1, 1], atol=1e-5)
