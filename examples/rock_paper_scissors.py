"""A plant for two players: es-train examples/rock_paper_scissors.py:RockPaperScissors"""

from gymnasium.spaces import Box, Discrete

import es_controller as es


class RockPaperScissors(es.CompiledEnv):
    """Fifty rounds. A player sees the last move of both, and now and then a hand trembles."""

    players, state_size, max_episode_steps = 2, 2, 50
    observation_space, action_space = Box(0, 1, (6,)), Discrete(3)
    constants = {"trembling": 0.1}

    @staticmethod
    def start(state, c, rng):
        state[:] = -1

    @staticmethod
    def observe(state, c, player, observation):
        for move in range(3):
            observation[move] = state[player] == move
            observation[3 + move] = state[1 - player] == move

    @staticmethod
    def advance(state, c, actions, rng):
        for player in range(2):
            state[player] = int(3 * rng.random()) if rng.random() < c.trembling else actions[player]
        return (state[0] - state[1] + 1) % 3 - 1, False


class Repeater(es.Model):
    """An opponent that always makes one move: --opponent 'examples/rock_paper_scissors.py:Repeater(move=1)'"""

    def __init__(self, observation_space, action_space, move=0):
        self.move = move

    def act(self, params, observation):
        return self.move
