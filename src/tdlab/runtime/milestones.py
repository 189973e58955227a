"""What a run believed at earlier round numbers of steps, to show whether it is still changing."""

from typing import Any

import numpy as np

from tdlab.envs.game import AnyGame
from tdlab.jit import Array
from tdlab.runtime.assembly import Assembly

LONG_AGO = 0.7  # of the steps so far


def claim_for_milestones(parts: Assembly) -> None:
    """The two latest. A table keeps only each state's greedy action and value."""
    if parts.runs > 1 or isinstance(parts.env, AnyGame) or parts.settings.method.trial_limit:
        return
    if parts.env.continuous:
        parts.claim("earlier_weights", (2, *parts.memory["weights"].shape), parts.memory["weights"].dtype)
    else:
        parts.claim("earlier_policies", (2, parts.states), np.int32)
        parts.claim("earlier_values", (2, parts.states))


def are_kept(batch: Any) -> bool:
    return "earlier_weights" in batch.memory or "earlier_values" in batch.memory


def keep(batch: Any) -> None:
    batch.cover()
    memory = batch.memory
    if batch.env.continuous:
        batch.solve_lstd()
        now: dict[str, Any] = {"earlier_weights": (slice(None), memory["weights"])}
    else:
        states = np.flatnonzero(memory["visited"][0]) if "visited" in memory else np.arange(batch.env.n_states)
        q = batch.values(0, states)
        now = {"earlier_policies": (states, q.argmax(axis=1)), "earlier_values": (states, q.max(axis=1))}
    for name, (places, array) in now.items():
        memory[name][0], memory[name][1, places] = memory[name][1], array
    batch.notes["kept_at"] = [batch.notes.get("kept_at", [0, 0])[1], int(batch.runs["steps"][0])]


def latest(batch: Any) -> tuple[int, int] | None:
    """The step and the slot of the latest milestone that is long enough ago."""
    kept_at = batch.notes.get("kept_at", [0, 0])
    slot = int(kept_at[1] <= LONG_AGO * batch.runs["steps"][0])
    return (kept_at[slot], slot) if kept_at[slot] else None


def earlier(batch: Any, states: Array) -> tuple[int, Array, Array]:
    """Its step, with the greedy actions and the values that these states or points had then."""
    (step, slot), memory = latest(batch) or (0, 0), batch.memory
    if not batch.env.continuous:
        return step, memory["earlier_policies"][slot, states], memory["earlier_values"][slot, states]
    weights = {"weights": memory["earlier_weights"][slot]}
    q = type(batch)(batch.env, batch.settings, batch.seeds, rows=1, earlier=weights).values_at(states)[0]
    return step, q.argmax(axis=1), q.max(axis=1)
