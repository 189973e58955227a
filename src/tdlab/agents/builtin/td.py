"""TD prediction (Sutton 1988; Sutton and Barto 6.1)."""

from collections.abc import Mapping
from typing import Any

from tdlab.agents.agent import Agent
from tdlab.methods import defaults
from tdlab.methods.method import BOOTSTRAPPING, Method
from tdlab.methods.value_functions import PREDICTION


class _TD(Method):
    def presets(self, env: Any, given: Mapping[str, Any]) -> dict[str, Any]:
        return defaults.own_prediction(env, given)


class TD(Agent):
    """Prediction. It moves V(s) toward reward + gamma * V(s'), and so learns what `policy` is worth.

    The policy is uniformly random by default.

    Example:
        >>> agent = td.TD("random-walk", alpha=0.1, seed=0).learn(episodes=100)
    """

    declaration = _TD(
        "td", BOOTSTRAPPING | {"correction", "policy", "behavior", "solver"}, prediction=True, needs=(PREDICTION,)
    )
