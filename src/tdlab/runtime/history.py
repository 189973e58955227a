"""An agent's history, which grows to a million rows and then merges neighbouring ones."""

from typing import TYPE_CHECKING

import numpy as np

from tdlab.envs.base import Environment
from tdlab.methods.defaults import practice_after
from tdlab.runtime.batch import Batch

if TYPE_CHECKING:
    import pandas as pd

FIRST_ROWS, MOST_ROWS = 1000, 1_000_000


def first_rows(env: Environment) -> int:
    """Growing builds the batch again, which for a large table costs more than the room does."""
    return FIRST_ROWS if env.n_states * env.n_actions < MOST_ROWS else MOST_ROWS


def capacity(batch: Batch) -> int:
    """In episodes."""
    return batch.episodes.rows * batch.episodes.per_row


def make_room(batch: Batch) -> None:
    """In its history, for at least one more episode."""
    rows, per_row = batch.episodes.rows, batch.episodes.per_row
    if batch.runs["episodes"][0] < capacity(batch):
        return
    if rows < MOST_ROWS:
        batch.rebuild(rows=min(rows * 64, MOST_ROWS))
        return
    merged = batch.history[:, ::2].copy()
    for field in "steps", "reward":
        merged[field] += batch.history[field][:, 1::2]
    batch.rebuild({"history": merged}, per_row=per_row * 2)


def as_frame(batch: Batch) -> "pd.DataFrame":
    import pandas as pd

    episodes, per_row = int(batch.runs["episodes"][0]), batch.episodes.per_row
    last = np.minimum(np.arange(per_row, episodes + per_row, per_row), episodes)
    rows, merged = batch.history[0, : len(last)], np.diff(last, prepend=0)
    steps = rows["steps"].astype(np.int64) if per_row == 1 else rows["steps"] / merged
    frame = pd.DataFrame({"episode": last, "steps": steps, "return": rows["reward"] / merged})
    if batch.episodes.endless and batch.settings.practice:  # so that a curve can show the run's own count of steps
        frame.attrs = {"practice_after": practice_after(batch.env), "all_steps": int(batch.runs["episode_began"][0])}
    return frame
