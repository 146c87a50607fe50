"""Measurements of other tools. It runs in their venv, so it imports nothing of ours. Times are in microseconds."""

import json
import logging
import sys
import time
import types
import warnings
from importlib.metadata import version
from pathlib import Path

import gymnasium
import numpy as np

warnings.simplefilter("ignore")
_PARTS = ("x", "y", "vx", "vy")


def drive(policy, frame):
    """The action of a JSON export."""
    luma = frame.reshape(16, 6, 16, 6, 3).mean(axis=(1, 3)) @ (0.299, 0.587, 0.114)
    values, output = (luma.ravel() - policy["normaliser"]["mean"]) * policy["normaliser"]["scale"], policy["output"]
    for layer in policy["layers"]:
        values = np.tanh(np.dot(layer["weights"], values) + layer["biases"])
    return np.clip(values * output["scale"] + output["offset"], output["low"], output["high"]).astype(np.float32)


def time_laps(env, laps, policy):
    """A step of the laps that the policy drives, as we time ours. The policy's own time is left out."""
    seconds = steps = 0
    for _ in range(laps):
        frame, ended = env.reset()[0], False
        while not ended:
            action = drive(policy, frame).reshape(*frame.shape[:-3], 3)
            began = time.process_time()
            frame, _, terminated, truncated, _ = env.step(action)
            seconds, steps, ended = seconds + time.process_time() - began, steps + 1, terminated or truncated
    return seconds / steps * 1e6


def car_racing(policy_file):
    import envpool

    policy = json.loads(Path(policy_file).read_text())
    pool = envpool.make_gymnasium("CarRacing-v3", num_envs=1, num_threads=1)
    return {
        f"Gymnasium {version('gymnasium')}": time_laps(gymnasium.make("CarRacing-v3"), 1, policy),
        f"EnvPool {version('envpool')}": time_laps(pool, 4, policy),
    }


def _outputs(policy, observations):
    """Of a JSON export with bounds of -1 and 1, or with a choice."""
    values = (observations - policy["normaliser"]["mean"]) * policy["normaliser"]["scale"]
    for layer in policy["layers"]:
        values = np.tanh(values @ np.transpose(layer["weights"]) + layer["biases"])
    return values.argmax(axis=1) if policy["action"]["kind"] == "choice" else values.astype(np.float32)


def steps(env_id, policy_file=None):
    """A step with its share of the resets, under this policy or with no action. The policy's own time is left out.

    EnvPool gets 32 environments on one thread, so that they share the cost of each call.
    """
    import envpool

    policy = policy_file and json.loads(Path(policy_file).read_text())

    def timed(envs, calls):
        observations, seconds, space = envs.reset()[0], 0.0, gymnasium.make(env_id).action_space
        idle = np.zeros((len(observations), *space.shape), space.dtype)
        for _ in range(calls):
            actions = _outputs(policy, observations) if policy else idle
            began = time.process_time()
            observations = envs.step(actions)[0]
            seconds += time.process_time() - began
        return seconds / calls / len(observations) * 1e6

    class AsABatch(gymnasium.Wrapper):
        def reset(self):
            return [self.env.reset(seed=0)[0][None]]

        def step(self, actions):
            return [self.env.step(actions[0])[0][None]]

    return {
        "Gymnasium": timed(AsABatch(gymnasium.wrappers.Autoreset(gymnasium.make(env_id))), 8000),
        "EnvPool": timed(envpool.make_gymnasium(env_id, num_envs=32, num_threads=1), 1000),
    }


INSIDE = types.SimpleNamespace(seconds=0.0, steps=0)


class Timed(gymnasium.Wrapper):
    """Adds up the time inside all environments, so that the rest is the tool's own."""

    def step(self, action):
        began = time.perf_counter()
        result = self.env.step(action)
        INSIDE.seconds += time.perf_counter() - began
        INSIDE.steps += 1
        return result

    def reset(self, **arguments):
        began = time.perf_counter()
        result = self.env.reset(**arguments)
        INSIDE.seconds += time.perf_counter() - began
        return result


def added_by(work):
    INSIDE.seconds, INSIDE.steps, began = 0.0, 0, time.perf_counter()
    work()
    return (time.perf_counter() - began - INSIDE.seconds) / INSIDE.steps * 1e6


def overhead(env_id):
    import torch
    from evotorch.neuroevolution import GymNE
    from sb3_contrib import ARS

    torch.set_num_threads(1)
    logging.getLogger("evotorch").setLevel(logging.ERROR)
    ars = ARS("LinearPolicy", Timed(gymnasium.make(env_id)), seed=0, device="cpu")
    problem = GymNE(
        lambda: Timed(gymnasium.make(env_id)), "Linear(obs_length, act_length)", observation_normalization=True
    )

    def evolve():
        while INSIDE.steps < 5000:
            problem.evaluate(problem.generate_batch(4))

    return {"SB3 ARS": added_by(lambda: ars.learn(5000)), "EvoTorch": added_by(evolve)}


def ppo_actor(env_id, weights):
    """It trains one, saves its layers, and gives its mean on our test's seeds."""
    import torch
    from stable_baselines3 import PPO

    torch.set_num_threads(1)
    model = PPO("MlpPolicy", env_id, gamma=0.9, learning_rate=1e-3, seed=0, device="cpu").learn(40_000)
    torch.save(
        torch.nn.Sequential(*model.policy.mlp_extractor.policy_net, model.policy.action_net).state_dict(), weights
    )
    return _test(gymnasium.make(env_id), lambda observation: model.predict(observation, deterministic=True)[0], 100)


def _flat(env_id):
    return gymnasium.wrappers.FlattenObservation(gymnasium.make(env_id))


def ppo(env_id, seed, seconds, episodes):
    """On its defaults, with eight normalised environments, until this process has used so much CPU time."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    torch.set_num_threads(1)
    envs = VecNormalize(DummyVecEnv([lambda: _flat(env_id)] * 8))
    model, began = PPO("MlpPolicy", envs, seed=int(seed), device="cpu"), time.process_time()
    model.learn(10**9, lambda *_: time.process_time() - began < float(seconds))
    return _test(_flat(env_id), lambda x: model.predict(envs.normalize_obs(x), deterministic=True)[0], int(episodes))


def lander_grid(episodes):
    """pyribs with the settings of its tutorial: the coverage, and the sum of each cell's return plus 600."""
    from ribs.archives import GridArchive
    from ribs.emitters import EvolutionStrategyEmitter
    from ribs.schedulers import Scheduler

    env = gymnasium.make("LunarLander-v3")

    def fly(weights):
        seen, earned, ended = [env.reset(seed=52)[0]], 0.0, False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(int((weights.reshape(4, 8) @ seen[-1]).argmax()))
            seen.append(observation)
            earned, ended = earned + reward, terminated or truncated
        flight = np.array(seen[1:])
        touches = flight[flight[:, 6:].any(axis=1)]
        return earned, *(touches[0, [0, 3]] if len(touches) else (flight[-1, 0], flight[:, 3].min()))

    archive = GridArchive(solution_dim=32, dims=[50, 50], ranges=[(-1, 1), (-3, 0)], qd_score_offset=-600, seed=0)
    settings = {"x0": np.zeros(32), "sigma0": 1.0, "ranker": "2imp", "batch_size": 30}
    scheduler = Scheduler(archive, [EvolutionStrategyEmitter(archive, seed=seed, **settings) for seed in range(5)])
    for _ in range(int(episodes) // 150):
        results = np.array(list(map(fly, scheduler.ask())))
        scheduler.tell(results[:, 0], results[:, 1:])
    return float(archive.stats.coverage), float(archive.stats.qd_score)


def shared_ppo(game_id, seed, seconds, episodes):
    """Likewise on eight copies of a parallel game of mpe2, with one network for all agents: their mean return."""
    import mpe2
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    games = [mpe2.pettingzoo.make("parallel", game_id) for _ in range(9)]
    tested, agents = games.pop(), games[0].possible_agents
    spaces = {side: getattr(tested, side)(agents[0]) for side in ("observation_space", "action_space")}

    class Seats(DummyVecEnv):
        def reset(self):
            starts = [game.reset(seed=10**7 * int(seed) + place)[0] for place, game in enumerate(games)]
            return np.array([seen[agent] for seen in starts for agent in agents])

        def step_wait(self):
            rows = []
            for game, actions in zip(games, self.actions.reshape(len(games), -1), strict=True):
                seen, rewards, *_ = game.step(dict(zip(agents, actions, strict=True)))
                now = game.reset()[0] if (is_over := not game.agents) else seen
                for agent in agents:
                    info = {"terminal_observation": seen[agent], "TimeLimit.truncated": True} if is_over else {}
                    rows.append((now[agent], rewards[agent], is_over, info))
            *arrays, infos = zip(*rows, strict=True)
            return *map(np.array, arrays), list(infos)

    torch.set_num_threads(1)
    envs = VecNormalize(Seats([type("Seat", (gymnasium.Env,), spaces)] * len(games) * len(agents)))
    model, began, earned = PPO("MlpPolicy", envs, seed=int(seed), device="cpu"), time.process_time(), 0.0
    model.learn(10**9, lambda *_: time.process_time() - began < float(seconds))
    for episode in range(int(episodes)):
        seen = tested.reset(seed=episode)[0]
        while tested.agents:
            actions = model.predict(envs.normalize_obs(np.array([seen[each] for each in agents])), deterministic=True)
            seen, rewards, *_ = tested.step(dict(zip(agents, actions[0], strict=True)))
            earned += np.mean(list(rewards.values()))
    return float(earned / int(episodes))


def _slime_volley():
    import slimevolleygym

    return slimevolleygym.SlimeVolleyEnv()


def slime_matches(file, games):
    """The mean score of a JSON export against the built-in player, and the time of a step without that export."""
    policy, env, scores, steps, seconds = json.loads(Path(file).read_text()), _slime_volley(), [], 0, 0.0
    mean, scale = (np.array(policy["normaliser"][name]) for name in ("mean", "scale"))
    layers = [(np.array(layer["weights"]), np.array(layer["biases"])) for layer in policy["layers"]]
    for game in range(int(games)):
        env.seed(game)
        seen, score, is_over = env.reset(), 0, False
        memory = np.zeros(layers[0][0].shape[1] - len(seen))
        while not is_over:
            values = np.concatenate([(seen - mean) * scale, memory])
            for number, (weights, biases) in enumerate(layers):
                values = np.tanh(weights @ values + biases)
                memory = values if not number and len(memory) else memory
            began = time.perf_counter()
            seen, reward, is_over, _ = env.step(values)
            score, steps, seconds = score + reward, steps + 1, seconds + time.perf_counter() - began
        scores.append(score)
    return float(np.mean(scores)), float(np.std(scores)), seconds / steps * 1e6


def slime_steps(games):
    """Its built-in player against itself, partly at random: the state, the buttons and the results of each step."""
    env, rng, rows = _slime_volley(), np.random.default_rng(0), []
    ours = type(env.policy)()
    for game in range(int(games)):
        env.seed(game)
        seen, is_over, court = env.reset(), False, env.game
        while not is_over:
            state = [getattr(x, part) for x in (court.agent_right, court.agent_left, court.ball) for part in _PARTS]
            state += [court.delayScreen.life, 5 - court.agent_left.life, 5 - court.agent_right.life]
            buttons = [ours.predict(seen), env.policy.predict(court.agent_left.getObservation())]
            buttons = np.where(rng.random((2, 1)) < game / int(games), rng.integers(0, 2, (2, 3)), buttons)
            seen, reward, is_over, info = env.step(*buttons)
            has_won = min(court.agent_left.life, court.agent_right.life) == 0
            rows.append([state, buttons.tolist(), [*seen, *info["otherObs"], reward, has_won]])
    return rows


def random_policy(env_id, episodes):
    (env := gymnasium.make(env_id)).action_space.seed(0)
    return _test(env, lambda _: env.action_space.sample(), int(episodes))


def _test(env, act, episodes):
    earned = 0.0
    for seed in range(episodes):
        observation, ended = env.reset(seed=seed)[0], False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            earned, ended = earned + reward, terminated or truncated
    return float(earned / episodes)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
