"""Sarsa (Rummery and Niranjan 1994; Sutton and Barto 6.4)."""

from typing import Any

from tdlab.agents.agent import Agent
from tdlab.methods.choices import VisitDecay
from tdlab.methods.method import BOOTSTRAPPING, EXPLORING, Method, Settings


class _Sarsa(Method):
    def usual(self, settings: Settings) -> dict[str, Any]:
        """A small first step, so that one unlucky next action cannot condemn a move that is then never tried again."""
        return {"alpha": VisitDecay(0.1, 1e-4, scale=300)} if settings.env.model and not settings.features else {}


class Sarsa(Agent):
    """On-policy control. It moves Q(s, a) toward reward + gamma * Q(s', a'), for the action a' that it takes next.

    Example:
        >>> agent = td.Sarsa("windy", alpha=0.5, epsilon=0.1, seed=0).learn(steps=8000)
    """

    declaration = _Sarsa("sarsa", EXPLORING | BOOTSTRAPPING | {"double"}, samples=True)
