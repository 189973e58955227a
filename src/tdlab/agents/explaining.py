"""The engine's updates, a row each, to follow with a pencil."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tdlab.agents.watching import watch
from tdlab.errors import count

if TYPE_CHECKING:
    from tdlab.agents.agent import Agent

MOST_STEPS = 1_000_000


def explain(agent: "Agent", steps: int) -> pd.DataFrame:
    env, settings, before = agent.env, agent.settings, agent.steps
    _, updates = watch(agent, count("steps", steps, high=MOST_STEPS // (1 + settings.planning)))
    error = updates["target"] - updates["old"]
    columns = {
        "step": before + updates["after_steps"],
        "state": list(map(env.state_label, updates["state"].tolist())),
        "action": list(map(env.action_label, updates["action"].tolist())),
        "reward": updates["reward"],
        "next_state": list(map(env.state_label, updates["next_state"].tolist())),
        "next_value": updates["rest"],
        "why": [_why(agent, update) for update in updates],
        "average_reward": updates["average_reward"] if settings.average_reward else None,
        "target": updates["target"],
        "error": error,
        "alpha": updates["alpha"],
        "trace": _traces(updates, error) if settings.trace else None,
        "old": updates["old"],
        "new": updates["new"],
        "remembered": np.diff(updates["after_steps"], prepend=0) == 0 if settings.planning else None,
    }
    return pd.DataFrame({name: column for name, column in columns.items() if column is not None})


def _traces(updates: Any, error: Any) -> Any:
    """What makes new = old + alpha * trace * error."""
    plain = updates["alpha"] * error
    return np.divide(updates["new"] - updates["old"], plain, out=np.full(len(plain), np.nan), where=plain != 0)


def _why(agent: "Agent", update: Any) -> str:
    """Which value stood for the next state."""
    settings, label = agent.settings, agent.env.action_label
    if update["terminated"]:
        return "nothing: the end"
    if settings.method == "monte-carlo":
        scaled = settings.correction and not settings.weighted
        return "the rest of the return" + (", times pi/mu" if scaled else "")
    if (settings.n or 1) > 1:
        return f"the return over up to {(settings.n or 1) - 1} more steps"
    if settings.predicts:
        return "the state's value"
    whose = ", by the other table" if settings.double else ""
    if settings.method == "sarsa":
        return f"{label(int(update['next_action']))}, taken next{whose}"
    if settings.greedy_target:
        return f"{label(int(update['best_next']))}, the best{whose}"
    return f"the policy's mean{whose}"
