"""Compiled code checks no bounds, so every index that a saved file supplies is checked here."""

from typing import Any

import numpy as np

from tdlab.agents.batch import Batch
from tdlab.engine.runs import DIVERGED
from tdlab.envs.game import Game
from tdlab.jit import Array


def require_sound(batch: Batch, saved: dict[str, Array]) -> None:
    """Raise ValueError unless the batch, which was built from `saved`, is a state that the engine could have left."""
    memory, env, settings, (run,) = batch.memory, batch.env, batch.settings, batch.runs
    if {name: (a.shape, a.dtype) for name, a in saved.items()} != {
        name: (a.shape, a.dtype) for name, a in memory.items()
    }:
        raise ValueError("the arrays are not those of these settings")

    weights, actions, held = memory["weights"], env.n_actions, int(run["held"])
    ends: dict[str, float] = {
        "state": batch.states,
        "next_state": batch.states,
        "action": actions,
        "next_action": actions,
    }
    ends |= {
        "newest_slot": batch.states,
        "feature": batch.assembly.cells[2],
        "index": 1,
        "first_row": 1,
        "status": DIVERGED + 1,
        "draw": 1 << 32,
        "times": np.inf,
    }
    ends |= dict.fromkeys(["steps", "episodes", "oldest", "held"], 1 << 62)
    ends["practising"] = 1 << 62 if settings.practice else 1
    sound: list[Any] = [batch.episodes.rows > 0, batch.episodes.per_row > 0]
    for array in memory.values():
        for field in ends.keys() & set(array.dtype.names or ()):
            sound.append(((array[field] >= 0) & (array[field] < ends[field])).all())

    if settings.features:
        sound.append(np.isfinite(weights).all())
    else:
        sound += [np.isfinite(weights[..., :actions]).all(), np.isneginf(weights[..., actions:]).all()]
    if "moves" in memory:
        after = memory["moves"]["after"]
        sound += [(memory["move_weights"] // weights.size == 0).all(), np.isfinite(memory["moves"]["reward"]).all()]
        sound.append(not isinstance(env, Game) or (after // env.coding.size == 0).all())
    if "barred" in memory:
        barred = memory["barred"]
        sound += [
            np.isin(barred, [0, -np.inf]).all(),
            np.isneginf(barred[:, actions:]).all(),
            (barred == 0).any(1).all(),
        ]
    if "waiting" in memory:
        sound.append(held <= memory["waiting"].size and held < (settings.n or np.inf))
    if "traces" in memory:
        sound += [held <= memory["traced"].size, (memory["traced"][0, :held] // weights.size == 0).all()]
    if "tried" in memory:
        tried, times = memory["tried"][0, :held], memory["memories"]["times"][0, ..., 0]
        listed = np.zeros(times.shape, bool)
        listed[tried["state"], tried["action"] if times.shape[1] > 1 else 0] = True
        sound += [listed.sum() == held, (listed == (times > 0)).all(), (memory["memories"]["times"] % 1 == 0).all()]
    if not all(sound):
        raise ValueError("an index or a value is out of range")
