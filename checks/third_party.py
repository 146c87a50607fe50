"""Trains briefly on environments from PyPI, and compares each test score with a plain loop over `policy.act`.

pip install ale-py minigrid highway-env flappy-bird-gymnasium gymnasium-robotics
python checks/third_party.py [TASK ...]
"""

import contextlib
import sys
import tempfile

import gymnasium

import es_controller as es

TASKS = (
    "ale_py:ALE/Pong-v5",
    "minigrid:MiniGrid-Empty-Random-5x5-v0",
    "highway_env:highway-fast-v0",
    "flappy_bird_gymnasium:FlappyBird-v0",
    "gymnasium_robotics:PointMaze_UMazeDense-v3",
)
BRIEF = {"population": 4, "episodes": 1, "max_generations": 2, "eval_episodes": 1, "test_episodes": 3, "quiet": True}


def plain_return(task, policy, seed):
    with contextlib.closing(gymnasium.make(task)) as env:
        observation, earned, ended = env.reset(seed=seed)[0], 0.0, False
        policy.reset()
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
            earned, ended = earned + float(reward), terminated or truncated
    return earned


def agrees(task):
    with tempfile.TemporaryDirectory() as out:
        run = es.train(task, out=out, **BRIEF)
        ours, plain = run.summary["test"]["returns"], [plain_return(task, run.policy, seed) for seed in range(3)]
    print(f"{task}: {ours} {'equals' if ours == plain else 'DIFFERS FROM'} {plain}", flush=True)
    return ours == plain


if __name__ == "__main__":
    results = [agrees(task) for task in sys.argv[1:] or TASKS]
    sys.exit(not all(results))
