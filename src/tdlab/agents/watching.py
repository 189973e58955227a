"""The engine's steps and updates, exactly as they happened."""

from typing import TYPE_CHECKING

import numpy as np

from tdlab.agents.batch import UNSEEN
from tdlab.agents.features import MLP
from tdlab.engine.runs import PLAYING
from tdlab.engine.witnesses import STEP, UPDATE, Notebook
from tdlab.errors import InputError, require_room
from tdlab.jit import Array

if TYPE_CHECKING:
    from tdlab.agents.agent import Agent


def watch(agent: "Agent", steps: int) -> tuple[Array, Array]:
    """Learn for so many steps. Returns those steps, and the updates made."""
    if agent.env.continuous or isinstance(agent.settings.features, MLP):
        raise InputError("steps and updates can be listed only for numbered states, on a table or linear features")
    waiting = int(agent._batch.runs["held"][0])
    updates = steps * (1 + agent.settings.planning) + waiting
    require_room(f"a record of {steps:,} steps", 4 * updates * UPDATE.itemsize)
    notebook = Notebook(np.zeros(steps + 1, STEP), np.zeros(updates + 1, UPDATE), np.zeros(2, np.int64))
    agent._batch = agent._batch.rebuilt(witness=notebook)
    try:
        agent.learn(steps)
    finally:
        agent._batch = agent._batch.rebuilt(witness=UNSEEN)
    return notebook.steps[: notebook.written[0]], notebook.updates[: notebook.written[1]]


def position(agent: "Agent") -> int | None:
    """The state in which it will take its next step, once an episode is under way."""
    (run,) = agent._batch.runs
    return int(run["state"]) if run["status"] == PLAYING else None


def traces(agent: "Agent") -> Array:
    """A table's eligibility traces times their step sizes, shaped like `agent.q`."""
    z = agent._batch.memory.get("traces")
    return np.zeros(agent.q.shape) if z is None else z[0, 0, : agent.env.n_states, : agent.env.n_actions]
