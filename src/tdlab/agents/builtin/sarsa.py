"""Sarsa (Rummery and Niranjan 1994; Sutton and Barto 6.4)."""

from tdlab.agents.agent import Agent
from tdlab.methods.method import BOOTSTRAPPING, EXPLORING, Method


class Sarsa(Agent):
    """On-policy control. It moves Q(s, a) toward reward + gamma * Q(s', a'), for the action a' that it takes next.

    Example:
        >>> agent = td.Sarsa("windy", alpha=0.5, epsilon=0.1, seed=0).learn(steps=8000)
    """

    declaration = Method("sarsa", EXPLORING | BOOTSTRAPPING | {"double"}, samples=True)
