"""Bringing a saved agent of format 1 up to date."""

from typing import Any

import numpy as np
from numpy.lib import recfunctions

from tdlab.engine.credit.window import EXTENT, WAITING
from tdlab.engine.runs import RUN
from tdlab.engine.values.network import with_room
from tdlab.envs.game import Game

PLAIN_NETWORK: dict[str, Any] = {"norm": False, "scale": 1.0, "bits": 64}  # the only kind that there was
PLAIN_NETWORK_TEXT = "".join(f", {name}={value}" for name, value in PLAIN_NETWORK.items())


def from_version_1(settings: dict[str, Any], memory: dict[str, Any], env: Any) -> None:
    """Change `settings` and `memory` in place. The manual's page on formats lists the differences."""
    if "visited" in memory:
        memory["visited"] = memory["visited"].astype(np.uint8) * 255
    runs = memory["runs"]
    memory["runs"] = recfunctions.repack_fields(runs[list(RUN.names or ())])
    for name in memory.keys() & {"waiting", "replay"}:
        memory[name] = memory[name].astype(WAITING)
    if "waiting" in memory:
        memory["extent"] = runs[["held", "oldest"]].astype(EXTENT)
    elif memory.keys() & {"traces", "tried", "replay"}:
        memory["count"] = runs["held"].copy()
    if "replay" in memory:
        settings["features"] = f"{settings['features'].removesuffix(')')}{PLAIN_NETWORK_TEXT})"
        size = memory["weights"].shape[1]
        for name in "weights", "moments":
            memory[name] = np.pad(memory[name], [(0, 0), (0, with_room(size) - size)])
    if isinstance(env, Game):
        used = memory.pop("moves")["legal"].any(axis=2)
        del memory["move_weights"]
        memory["signs"] = used * (-1.0 if env.players == 2 else 1.0)
        digits = np.unravel_index(memory["points"][..., 0], list(map(len, env.form.ranges)))
        memory["points"] = np.stack(digits, axis=-1) + [float(cell.start) for cell in env.form.ranges]
