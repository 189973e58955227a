"""The table behind `Agent.record`: a row for each step that the agent takes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tdlab.errors import count
from tdlab.io.files import FilePath, check_writable, write_table
from tdlab.jit import Array
from tdlab.runtime.batch import Batch
from tdlab.runtime.watching import watch


def record(batch: Batch, steps: int, path: FilePath | None = None) -> pd.DataFrame:
    """Episodes are numbered from 1. The last row is never marked as truncated, though it may be terminated."""
    if path is not None:
        check_writable(path)
    seen, _ = watch(batch, count("steps", steps))
    begins = np.diff(seen["episode_began"], prepend=-1) != 0
    log = pd.DataFrame(
        {
            "episode": begins.cumsum(),
            "state": _labelled(seen["state"], batch.env.state_label),
            "action": _labelled(seen["action"], batch.env.action_label),
            "reward": seen["reward"],
            "next_state": _labelled(seen["next_state"], batch.env.state_label),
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
