"""Compiled code checks no bounds, so every index that a saved file supplies is checked here."""

from typing import Any

import numpy as np

from tdlab.engine.runs import DIVERGED
from tdlab.jit import Array
from tdlab.runtime.batch import Batch


def require_sound(batch: Batch, saved: dict[str, Array]) -> None:
    """Raise ValueError unless the batch, which was built from `saved`, is a state that the engine could have left."""
    memory, states, actions = batch.memory, batch.parts.states, batch.env.n_actions
    if _outline(saved) != _outline(memory):
        raise ValueError("the arrays are not those of these settings")

    ends = dict.fromkeys(["state", "next_state", "newest_slot"], states) | {"feature": batch.parts.built.cells[2]}
    ends |= {"action": actions, "next_action": actions, "index": 1, "first_row": 1, "status": DIVERGED + 1}
    ends |= {"draw": 1 << 32, "steps": 1 << 62, "episodes": 1 << 62}
    ends |= {"practising": 1 << 62 if batch.settings.practice else 1}
    sound: list[Any] = [batch.episodes.rows > 0, batch.episodes.per_row > 0]
    for array in memory.values():
        for field in ends.keys() & set(array.dtype.names or ()):
            sound.append(((array[field] >= 0) & (array[field] < ends[field])).all())

    weights, used = memory["weights"], slice(None) if batch.settings.features else slice(actions)
    sound.append(batch.settings.method.is_users_code or np.isfinite(weights[..., used]).all())
    sound.append(batch.settings.features or np.isneginf(weights[..., actions:]).all())
    if "moves" in memory:
        sound += [(memory["move_weights"] // weights.size == 0).all(), np.isfinite(memory["moves"]["reward"]).all()]
    if "signs" in memory:  # the rules check each position as they list its moves again
        sound += [np.isin(memory["signs"], [-1, 0, 1]).all(), (abs(memory["points"]) <= 2**53).all()]
    if "met" in memory:
        met, ages = memory["met"][0], memory["met_ages"][0]
        sound += [(met // len(met) == 0).all(), (ages >= 0).all(), memory["met_count"] == np.count_nonzero(ages)]
        sound += [0 <= memory["head_start"] <= 1 << 30, np.isfinite(memory.get("met_points", 0)).all()]
    if "earlier_policies" in memory:
        sound.append((memory["earlier_policies"] // actions == 0).all())
    sound.append([type(step) for step in batch.notes.get("kept_at", [0, 0])] == [int, int])
    if "barred" in memory:
        barred = memory["barred"]
        sound += [np.isin(barred, [0, -np.inf]).all(), np.isneginf(barred[:, actions:]).all()]
        sound.append((barred == 0).any(1).all())
    if not (all(sound) and batch.learner.credit.is_sound()):
        raise ValueError("an index or a value is out of range")


def _outline(arrays: dict[str, Array]) -> dict[str, Any]:
    return {name: (array.shape, array.dtype) for name, array in arrays.items()}
