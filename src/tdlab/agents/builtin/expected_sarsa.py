"""Expected Sarsa (van Seijen and others 2009; Sutton and Barto 6.6)."""

from tdlab.agents.agent import Agent
from tdlab.errors import InputError
from tdlab.methods.choices import UCB
from tdlab.methods.method import BOOTSTRAPPING, EXPLORING, Method, Settings


class _ExpectedSarsa(Method):
    def check(self, settings: Settings) -> None:
        if settings.double and isinstance(settings.exploration, UCB) and not settings.off_policy:
            raise InputError(
                f"double cannot be combined with ucb in {self.name}: one table's bounds favour poor actions"
            )


class ExpectedSarsa(Agent):
    """Control that moves Q(s, a) toward reward + gamma * the mean of Q(s', .) under a policy.

    That is the policy by which it explores, or `policy` if one is given.

    Example:
        >>> agent = td.ExpectedSarsa("cliff", alpha=1, epsilon=0.1, seed=0).learn(episodes=500)
    """

    declaration = _ExpectedSarsa(
        "expected-sarsa", EXPLORING | BOOTSTRAPPING | {"double", "correction", "policy", "behavior"}
    )
