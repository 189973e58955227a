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
        parts.claim("earlier_weights", (2, *parts.memory["weights"].shape))
    else:
        parts.claim("earlier_policies", (2, parts.states), np.int32)
        parts.claim("earlier_values", (2, parts.states))


def are_kept(batch: Any) -> bool:
    return "earlier_weights" in batch.memory or "earlier_values" in batch.memory


def keep(batch: Any) -> None:
    batch.cover()
    memory = batch.memory
    if batch.env.continuous:
        batch.settle_weights()
        latest = {"earlier_weights": (slice(None), memory["weights"])}
    else:
        states = np.flatnonzero(memory["visited"][0]) if "visited" in memory else np.arange(batch.env.n_states)
        q = batch.values(0, states)
        latest = {"earlier_policies": (states, q.argmax(axis=1)), "earlier_values": (states, q.max(axis=1))}
    for name, (places, now) in latest.items():
        memory[name][0], memory[name][1, places] = memory[name][1], now
    batch.notes["kept_at"] = [batch.notes.get("kept_at", [0, 0])[1], int(batch.runs["steps"][0])]


def earlier(batch: Any, states: Array) -> tuple[int, Array, Array] | None:
    """The latest milestone that is long enough ago, with the greedy actions and values of these states or points."""
    kept_at, memory = batch.notes.get("kept_at", [0, 0]), batch.memory
    slot = int(kept_at[1] <= LONG_AGO * batch.runs["steps"][0])
    if not kept_at[slot]:
        return None
    if not batch.env.continuous:
        return kept_at[slot], memory["earlier_policies"][slot, states], memory["earlier_values"][slot, states]
    then = type(batch)(batch.env, batch.settings, batch.seeds, rows=1, earlier={"weights": memory["earlier_weights"][slot]})
    q = then.values_at(states)[0]
    return kept_at[slot], q.argmax(axis=1), q.max(axis=1)
