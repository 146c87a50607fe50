"""The plants of plants.py in JAX, under an evolution strategy that is one jitted function. It runs in the peers' venv.

Prints the nanoseconds of CPU time for a step, with the weights in each of two layouts.
"""

import json
import os
import sys
import time

import jax
import jax.numpy as jnp

STEPS = 400


def uniform(key, low, high):
    low, high = jnp.array(low), jnp.array(high)
    return jax.random.uniform(key, low.shape, minval=low, maxval=high)


class SwingUp:
    sizes, draws = (5, 1), 0

    def start(key):
        return tuple(uniform(key, [-0.2] * 4, [0.2] * 4) + jnp.array([0, 0, jnp.pi, 0]))

    def observe(state):
        return state[0], state[1], jnp.cos(state[2]), jnp.sin(state[2]), state[3]

    def advance(state, action, noise):
        place, speed, angle, spin = state
        sin, cos = jnp.sin(angle), jnp.cos(angle)
        push = 10 * action[0] - 0.1 * speed + 0.3 * spin**2 * sin
        tipping = (9.8 * sin - cos * push) / (0.6 * (4 / 3 - 0.5 * cos**2))
        rates = speed, push - 0.3 * tipping * cos, spin, tipping
        return tuple(x + 0.01 * rate for x, rate in zip(state, rates, strict=True)), cos - 0.01 * place**2, False


class Hopper:
    sizes, draws = (5, 2), 0

    def start(key):
        return tuple(uniform(key, [1.1, 0, -0.1, 0, 0], [1.5, 0, 0.1, 0, 0]))

    def observe(state):
        return state

    def advance(state, action, noise):
        height, rise, lean, spin, speed = state
        stands, sin = height < 1, jnp.sin(lean)
        force = jnp.where(
            stands, 300 * (1 - height) + jnp.where(rise > 0, 20 * jnp.maximum(action[0], 0), -2 * rise), 0
        )
        spin = jnp.clip(spin + 0.01 * jnp.where(stands, 4 * action[1] + 0.2 * force * sin, 0.5 * action[1]), -4, 4)
        rise, speed = rise + 0.01 * (force * jnp.cos(lean) - 9.8), speed + 0.01 * (force * sin - 0.5 * speed)
        height, lean = height + 0.01 * rise, lean + 0.01 * spin
        fell = (jnp.abs(lean) > 0.6) | (height < 0.4)
        return (height, rise, lean, spin, speed), jnp.where(fell, -10, 1 + 0.1 * speed), fell


class Drone:
    sizes, draws = (6, 2), 2

    def start(key):
        return tuple(uniform(key, [-1, -1, 0, 0, 0, 0], [1, 1, 0, 0, 0, 0]))

    def observe(state):
        return state

    def advance(state, action, noise):
        x, y, tilt, across, up, spin = state
        thrust = 9.8 + 3 * (action[0] + action[1])
        across += 0.02 * (-thrust * jnp.sin(tilt) - 0.3 * across + noise[0])
        up += 0.02 * (thrust * jnp.cos(tilt) - 9.8 - 0.3 * up + noise[1])
        spin += 0.02 * (10 * (action[0] - action[1]) - spin)
        x, y, tilt = x + 0.02 * across, y + 0.02 * up, tilt + 0.02 * spin
        return (x, y, tilt, across, up, spin), jnp.exp(-0.5 * (x**2 + y**2)), False


def by_candidate(matrix, biases, values):
    """A matrix for each candidate, as `vmap` gives it: (candidates, outputs, inputs) on (candidates, seeds, inputs)."""
    return jnp.tanh(jnp.einsum("coi,csi->cso", matrix, values) + biases[:, None])


def by_weight(matrix, biases, values):
    """The candidates last, so that all is elementwise: (outputs, inputs, candidates) on (inputs, seeds, candidates)."""
    return jnp.tanh(sum(matrix[:, i, None] * values[i] for i in range(len(values))) + biases[:, None])


def generation_of(plant, hidden, layer, population, episodes):
    """All candidates meet the same starts and the same noise, which is therefore drawn once for each seed."""
    sizes = [plant.sizes[0], *[hidden] * bool(hidden), plant.sizes[1]]
    shapes, is_last = list(zip(sizes[1:], sizes, strict=False)), layer is by_weight
    shape = (episodes, population) if is_last else (population, episodes)

    def spread(of_seeds):
        return jnp.broadcast_to(of_seeds[:, None] if is_last else of_seeds, shape)

    def returns(params, key):
        layers, (of_starts, of_noise) = [], jax.random.split(key)
        for outputs, inputs in shapes:
            matrix, biases, params = jnp.split(params, [outputs * inputs, outputs * (inputs + 1)], axis=1)
            matrix = matrix.reshape(-1, outputs, inputs)
            layers.append((jnp.moveaxis(matrix, 0, -1), biases.T) if is_last else (matrix, biases))

        def step(carry, noise):
            state, earned, steps, alive = carry
            values = jnp.stack(plant.observe(state), 0 if is_last else -1)
            for matrix, biases in layers:
                values = layer(matrix, biases, values)
            action = values if is_last else jnp.moveaxis(values, -1, 0)
            state, reward, ended = plant.advance(state, action, [spread(each) for each in noise])
            return (state, earned + jnp.where(alive, reward, 0), steps + alive, alive & ~jnp.asarray(ended)), None

        state = tuple(map(spread, jax.vmap(plant.start)(jax.random.split(of_starts, episodes))))
        carry = state, jnp.zeros(shape), jnp.zeros(shape, int), jnp.ones(shape, bool)
        _, earned, steps, _ = jax.lax.scan(step, carry, jax.random.normal(of_noise, (STEPS, plant.draws, episodes)))[0]
        return earned.mean(axis=0 if is_last else 1), steps.sum()

    @jax.jit
    def generation(mean, key):
        key, of_search, of_episodes = jax.random.split(key, 3)
        noise = jax.random.normal(of_search, (population // 2, len(mean)))
        noise = jnp.concatenate([noise, -noise])
        fitness, steps = returns(mean + 0.1 * noise, of_episodes)
        ranks = fitness.argsort().argsort() / (population - 1) - 0.5
        return mean + 0.3 * ranks @ noise / population, key, steps

    return generation, jnp.zeros(sum(outputs * (inputs + 1) for outputs, inputs in shapes))


def nanoseconds(generation, mean):
    """The best generation of many, for the steps of episodes that had not ended."""
    key, times = jax.random.key(0), []
    for _ in range(30):
        began = time.process_time()
        mean, key, steps = jax.block_until_ready(generation(mean, key))
        times.append((time.process_time() - began) / int(steps) * 1e9)
    return min(times)


if __name__ == "__main__":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # XLA then starts one thread
    plant, (hidden, population, episodes) = globals()[sys.argv[1]], map(int, sys.argv[2:])
    layouts = (by_candidate, by_weight)
    print(json.dumps([nanoseconds(*generation_of(plant, hidden, layer, population, episodes)) for layer in layouts]))
