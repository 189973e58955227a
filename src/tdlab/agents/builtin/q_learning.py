"""Q-learning (Watkins 1989; Sutton and Barto 6.5)."""

from tdlab.agents.agent import Agent
from tdlab.methods.method import BOOTSTRAPPING, EXPLORING, Method


class QLearning(Agent):
    """Off-policy control. It moves Q(s, a) toward reward + gamma * max Q(s', .), however it explores.

    Example:
        >>> agent = td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0).learn(episodes=500)
    """

    declaration = Method("q-learning", EXPLORING | BOOTSTRAPPING | {"double", "correction", "behavior"}, greedy=True)
