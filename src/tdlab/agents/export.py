"""Values and a policy as a DataFrame, under the user's own labels."""

from typing import Any

import numpy as np
import pandas as pd

from tdlab.envs.columns import headed, split, variable_names
from tdlab.exact.problem import Array


def as_table(env: Any, states: Array, v: Array, q: Array | None, policy: Array) -> pd.DataFrame:
    """A row for each of these states. With no `q`, it has only their values."""
    labels = list(map(env.state_label, states.tolist()))
    variables = headed(split(labels, variable_names(env)))
    table = pd.DataFrame({"state": labels} | {name: list(column) for name, column in variables.items()})
    if q is None:
        return table.assign(value=v[states])
    actions = pd.Series([env.action_label(action) for action in range(env.n_actions)])
    by_action = pd.DataFrame(q[states], columns=[f"q:{action}" for action in actions]).replace(-np.inf, np.nan)
    return table.assign(action=actions.to_numpy()[policy[states]], value=v[states]).join(by_action)
