"""The table behind `Agent.explain`: a row for each update, with the numbers that went into it."""

from typing import Any

import numpy as np
import pandas as pd

from tdlab.errors import count
from tdlab.runtime.batch import Batch
from tdlab.runtime.watching import watch

MOST_STEPS = 1_000_000


def explain(batch: Batch, steps: int) -> pd.DataFrame:
    env, settings, before = batch.env, batch.settings, int(batch.runs["steps"][0])
    _, updates = watch(batch, count("steps", steps, high=MOST_STEPS // (1 + settings.planning)))
    error = updates["target"] - updates["old"]
    columns = {
        "step": before + updates["after_steps"],
        "state": list(map(env.state_label, updates["state"].tolist())),
        "action": list(map(env.action_label, updates["action"].tolist())),
        "reward": updates["reward"],
        "next_state": list(map(env.state_label, updates["next_state"].tolist())),
        "next_value": updates["v_next"],
        "why": [why(batch, update) for update in updates],
        "average_reward": updates["average_reward"] if settings.average_reward or settings.centring else None,
        "target": updates["target"],
        "error": error,
        "alpha": updates["alpha"],
        "trace": _traces(updates, error) if settings.trace else None,
        "old": updates["old"],
        "new": updates["new"],
        "remembered": np.diff(updates["after_steps"], prepend=0) == 0 if settings.planning else None,
    }
    if len(updates) and np.isnan(updates["target"]).all():  # a rule of the user's own, which need have no target
        columns |= dict.fromkeys(["next_value", "why", "target", "error"])
    return pd.DataFrame({name: column for name, column in columns.items() if column is not None})


def _traces(updates: Any, error: Any) -> Any:
    """Each update's trace, worked out from new = old + alpha * trace * error."""
    plain = updates["alpha"] * error
    return np.divide(updates["new"] - updates["old"], plain, out=np.full(len(plain), np.nan), where=plain != 0)


def why(batch: Batch, update: Any) -> str:
    """Words that say which value was used for the next state."""
    taken, best = (batch.env.action_label(int(update[name])) for name in ("next_action", "best_next"))
    return "nothing: the end" if update["terminated"] else batch.settings.method.next_value(batch.settings, taken, best)
