"""An agent's own experience, as a log."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tdlab.agents.watching import watch
from tdlab.errors import count
from tdlab.files import FilePath, check_writable, write_table
from tdlab.logs.log import Array

if TYPE_CHECKING:
    from tdlab.agents.agent import Agent


def record(agent: "Agent", steps: int, path: FilePath | None = None) -> pd.DataFrame:
    """Episodes are numbered from 1. The last row is marked only if its episode terminated."""
    if path is not None:
        check_writable(path)
    seen, _ = watch(agent, count("steps", steps))
    begins = np.diff(seen["episode_began"], prepend=-1) != 0
    log = pd.DataFrame(
        {
            "episode": begins.cumsum(),
            "state": _labelled(seen["state"], agent.env.state_label),
            "action": _labelled(seen["action"], agent.env.action_label),
            "reward": seen["reward"],
            "next_state": _labelled(seen["next_state"], agent.env.state_label),
            "terminated": seen["terminated"],
            "truncated": np.append(begins, False)[1:] & ~seen["terminated"],
        }
    )
    if path is not None:
        write_table(log, path)
    return log


def _labelled(indices: Array, label: Callable[[int], Any]) -> Array:
    distinct, inverse = np.unique(indices, return_inverse=True)
    return pd.Series(list(map(label, distinct.tolist()))).to_numpy()[inverse]
