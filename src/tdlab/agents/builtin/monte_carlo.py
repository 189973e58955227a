"""Monte Carlo (Sutton and Barto 5)."""

from typing import Any

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.engine.credit.monte_carlo import WholeEpisode
from tdlab.errors import InputError
from tdlab.methods import defaults
from tdlab.methods.choices import UCB, VisitDecay
from tdlab.methods.method import EXPLORING, Method, Settings
from tdlab.methods.value_functions import WHOLE_EPISODES


class _MonteCarlo(Method):
    def predicts(self, settings: Settings) -> bool:
        return settings.given_policy is not None

    def usual(self, settings: Settings) -> dict[str, Any]:
        if settings.features:
            sampling = "ordinary" if settings.off_policy else None
            return {"alpha": defaults.falling(settings, 0.01), "visits": "every", "sampling": sampling}
        usual: dict[str, Any] = {"visits": "first", "sampling": "weighted" if settings.off_policy else None}
        return usual | ({"alpha": VisitDecay()} if settings.textbook or settings.off_policy else {})

    def check(self, settings: Settings) -> None:
        if (env := settings.env).continuing:
            raise InputError(
                f"{self.name} needs episodes, and {env.name} never ends; give it a limit or use a TD method"
            )
        if settings.greedy and isinstance(settings.exploration, UCB):
            raise InputError(
                "exploration by ucb is not random, so importance sampling cannot correct for it; use epsilon"
            )
        if settings.sampling == "weighted" and settings.alpha != VisitDecay():
            raise InputError(
                "alpha cannot be combined with weighted sampling, which averages; pass sampling='ordinary'"
            )

    def correction(self, settings: Settings) -> str | None:
        return "importance" if settings.off_policy else None

    def credit(self, parts: Any) -> WholeEpisode:
        last_updated = parts.claim(
            "last_updated", parts.built.cells if parts.settings.visits == "first" else (0,), np.int64
        )
        return WholeEpisode(parts.window(parts.built.longest_wait), last_updated, parts.settings.sampling == "weighted")

    def next_value(self, settings: Settings, taken: Any, best: Any) -> str:
        return "the rest of the return" + (", times pi/mu" if settings.sampling == "ordinary" else "")


class MonteCarlo(Agent):
    """Waits for the end of each episode, and moves each estimate toward the return that followed it.

    It is control, or prediction when given a `policy`.

    Example:
        >>> agent = td.MonteCarlo("blackjack", exploring_starts=True, seed=0).learn(episodes=100_000)
    """

    declaration = _MonteCarlo(
        "monte-carlo",
        EXPLORING | {"policy", "behavior", "visits", "sampling", "exploring_starts"},
        samples=True,
        needs=(WHOLE_EPISODES,),
    )
