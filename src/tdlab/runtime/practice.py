"""The engine's part for practice and exploring starts."""

from typing import Any

import numpy as np

from tdlab.engine import practice
from tdlab.engine.protocols import Practice
from tdlab.engine.values.encoders import ENTRY
from tdlab.methods import defaults
from tdlab.methods.features import Tiles
from tdlab.runtime.assembly import Assembly
from tdlab.runtime.layout import NEVER

MOST_CELLS = 1 << 14  # in which continuous states are kept


def practice_for(parts: Assembly) -> Practice:
    env, settings = parts.env, parts.settings
    if not (settings.practice or settings.exploring_starts):
        return practice.NoPractice()
    after = defaults.practice_after(env) if settings.practice else NEVER
    if not env.starts_anywhere:
        return practice.Curiosity(after, parts.claim("wear", (parts.runs, parts.states, parts.actions)), parts.actions)
    places = practice.Listed(np.flatnonzero(env.model.reachable)) if env.model else _met(parts)
    return practice.Restarts(after, env.limit or max(practice.LONG_EPISODE, env.n_states), places)


def first_deadline(part: Practice, limit: int) -> int:
    return min(limit, part.after + part.longest) if isinstance(part, practice.Restarts) else limit


def _met(parts: Assembly) -> practice.Met:
    env, runs, size = parts.env, parts.runs, parts.states
    cells: Any = practice.OwnNumbers()
    if env.continuous:
        features = parts.settings.features
        bounds = (features.low, features.high) if hasattr(features, "low") else env.finite_bounds()
        grid = Tiles(1, getattr(features, "tiles", 8), MOST_CELLS, low=bounds[0], high=bounds[1]).encoding()
        size, dimensions = grid.size, len(bounds[0])
        latest = parts.claim("met_points", (runs, size, dimensions))
        cells = practice.GridCells(grid.encoder, np.zeros(1, ENTRY), parts.memory["points"], latest, dimensions)
    found, ages = (parts.claim(name, (runs, size), np.int32) for name in ("met", "met_ages"))
    counts, head_starts = (parts.claim(name, (runs,), np.int64) for name in ("met_count", "head_start"))
    return practice.Met(cells, size, found, counts, ages, head_starts, env.limit or NEVER)
