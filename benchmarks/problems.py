"""Problems that are generated afresh from a seed. Commands load them as benchmarks/problems.py:NAME."""

import gymnasium
import numpy as np
from scipy import sparse

import tdlab as td

LIMIT = 200  # steps in an episode
SUCCESSORS = 3


def model(states, actions, seed, legal=1.0):
    """Each action leads to three random states, at random odds. A share `legal` of the actions may be taken."""
    rng, pairs = np.random.default_rng(seed), states * actions
    odds = rng.dirichlet(np.ones(SUCCESSORS), pairs).ravel()
    moves = odds, rng.integers(states, size=len(odds)), np.arange(pairs + 1) * SUCCESSORS
    mask = (rng.random((states, actions)) < legal) | (np.arange(actions) == rng.integers(actions, size=(states, 1)))
    rewards = rng.normal(size=(states, actions))
    return td.MDP.from_arrays(sparse.csr_array(moves, (pairs, states)), rewards, mask=mask, limit=LIMIT)


def grid(side, seed):
    """A slippery grid with a wall in one cell of ten."""
    cells = np.random.default_rng(seed).choice([".", "#"], (side, side), p=[0.9, 0.1])
    cells[-1, -1] = "G"
    return td.GridWorld(["".join(row) for row in cells], start="any", slip=0.2, limit=LIMIT)


def simulator(states, actions, seed):
    stride = int(np.random.default_rng(seed).integers(1, 1000))

    def step(state, action, rng):
        return (state + stride * action + (rng.random() < 0.5)) % states, (state * action % 7) / 7, False

    return td.Simulator(step, states=states, actions=actions, limit=LIMIT)


def python(states, actions, seed):
    """The simulator behind a wrapper, which makes it an ordinary Gymnasium environment."""
    return gymnasium.Wrapper(simulator(states, actions, seed))


def continuous(seed):
    """CartPole under another gravity, which is learned on tiles."""
    env = gymnasium.make("CartPole-v1")
    env.unwrapped.gravity = np.random.default_rng(seed).uniform(8, 12)
    return env
