"""An agent's values and policy under the user's own labels."""

import numpy as np
import pandas as pd

from tdlab.jit import Array
from tdlab.runtime.batch import Batch


def as_table(batch: Batch, q: Array, policy: Array) -> pd.DataFrame:
    env = batch.env
    states = np.flatnonzero(env.mask.any(axis=1) if env.model else batch.memory["visited"][0])
    actions = pd.Series([env.action_label(action) for action in range(env.n_actions)])
    table = pd.DataFrame({"state": list(map(env.state_label, states.tolist()))})
    if batch.settings.predicts:
        return table.assign(value=q[states].max(axis=1))
    by_action = pd.DataFrame(q[states], columns=[f"q:{action}" for action in actions]).replace(-np.inf, np.nan)
    return table.assign(action=actions.to_numpy()[policy[states]], value=q[states].max(axis=1)).join(by_action)
