"""An agent's values and policy under the user's own labels."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from tdlab.agents.agent import Agent


def as_table(agent: "Agent") -> pd.DataFrame:
    env = agent.env
    batch = agent._covering()
    states = np.flatnonzero(env.mask.any(axis=1) if env.model else batch.memory["visited"][0])
    actions = pd.Series([env.action_label(action) for action in range(env.n_actions)])
    table = pd.DataFrame({"state": list(map(env.state_label, states.tolist()))})
    if agent.settings.predicts:
        return table.assign(value=agent.v[states])
    q = pd.DataFrame(agent.q[states], columns=[f"q:{action}" for action in actions]).replace(-np.inf, np.nan)
    return table.assign(action=actions.to_numpy()[agent.policy[states]], value=agent.v[states]).join(q)
