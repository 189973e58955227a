"""The methods: presets over the one learner. Each moves an estimate toward reward + gamma * v_next."""

from typing import Any

from tdlab.agents.agent import Agent
from tdlab.errors import InputError, one_of


class TD(Agent):
    """Prediction: v_next = V(s'). Learns the value of `policy`, which is uniformly random by default."""

    method = "td"


class Sarsa(Agent):
    """On-policy control: v_next = Q(s', a'), for the action that is then taken."""

    method = "sarsa"


class ExpectedSarsa(Agent):
    """v_next = sum of pi(a | s') * Q(s', a), where pi is the exploring policy, or `policy` if one is given."""

    method = "expected-sarsa"


class QLearning(Agent):
    """Off-policy control: v_next = max of Q(s', a)."""

    method = "q-learning"


class MonteCarlo(Agent):
    """v_next = the rest of the episode's return. Control, or prediction when given a `policy`."""

    method = "monte-carlo"


BY_NAME = {cls.method: cls for cls in (QLearning, Sarsa, ExpectedSarsa, TD, MonteCarlo)}


def method_name(method: Any) -> str:
    if isinstance(method, type) and issubclass(method, Agent):
        return method.method
    if isinstance(method, str) and "," in method:
        raise InputError(f"{method!r} names several methods; a sweep compares them")
    return one_of("method", method, BY_NAME)
