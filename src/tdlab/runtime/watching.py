"""The engine's steps and updates, exactly as they happened."""

import numpy as np

from tdlab.engine.recorders import STEP, UPDATE, Notebook
from tdlab.engine.runs import PLAYING
from tdlab.errors import InputError, require_room
from tdlab.jit import Array
from tdlab.runtime.batch import UNSEEN, Batch
from tdlab.runtime.training import train


def watch(batch: Batch, steps: int) -> tuple[Array, Array]:
    """Learn for so many steps. Returns those steps, and the updates made."""
    if batch.env.continuous or batch.settings.replays:
        raise InputError("steps and updates can be listed only for numbered states, and without replay")
    waiting = int(batch.memory["extent"]["length"][0]) if "extent" in batch.memory else 0
    updates = steps * (1 + batch.settings.planning) + waiting
    require_room(f"a record of {steps:,} steps", 4 * updates * UPDATE.itemsize)
    notebook = Notebook(np.zeros(steps + 1, STEP), np.zeros(updates + 1, UPDATE), np.zeros(2, np.int64))
    batch.rebuild(recorder=notebook)
    try:
        train(batch, steps)
    finally:
        batch.rebuild(recorder=UNSEEN)
    return notebook.steps[: notebook.written[0]], notebook.updates[: notebook.written[1]]


def position(batch: Batch) -> int | None:
    """The state in which it will take its next step, once an episode is under way."""
    (run,) = batch.runs
    return int(run["state"]) if run["status"] == PLAYING else None


def traces(batch: Batch) -> Array:
    """A table's eligibility traces times their step sizes, shaped like `agent.q`."""
    z = batch.memory.get("traces")
    return np.zeros(batch.values(0).shape) if z is None else z[0, 0, : batch.env.n_states, : batch.env.n_actions]
