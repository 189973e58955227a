"""The engine's part for practice and exploring starts."""

from dataclasses import replace

import numpy as np

from tdlab.engine import practice
from tdlab.engine.protocols import Practice
from tdlab.engine.values.encoders import ENTRY
from tdlab.envs.game import Game
from tdlab.jit import Part
from tdlab.methods import defaults
from tdlab.methods.features import Tiles
from tdlab.methods.fitting import fitted
from tdlab.methods.value_functions import WHOLE_EPISODES
from tdlab.runtime.assembly import Assembly
from tdlab.runtime.games import lows_and_sizes
from tdlab.runtime.layout import NEVER

MOST_CELLS = 1 << 14  # in which continuous states are kept


def practice_for(parts: Assembly) -> Practice:
    env, settings = parts.env, parts.settings
    if not (settings.practice or settings.exploring_starts):
        return practice.NoPractice()
    after = defaults.practice_after(env) if settings.practice else NEVER
    if not (env.starts_anywhere or isinstance(env, Game)):
        cells, size = _cells(parts)
        wear = parts.claim("wear", (parts.runs, size, parts.actions))
        sated = parts.claim("sated", (parts.runs,), bool)
        return practice.Curiosity(after, cells, size, wear, parts.actions, sated, bool(settings.features))
    places = practice.Listed(np.flatnonzero(env.model.reachable)) if env.model else _met(parts)
    detours = not settings.off_policy and WHOLE_EPISODES not in settings.method.needs  # a detour cuts a return short
    return practice.Restarts(after, env.limit or max(practice.LONG_EPISODE, env.n_states), places, detours)


def first_deadline(part: Practice, limit: int) -> int:
    return min(limit, part.after + part.longest) if isinstance(part, practice.Restarts) else limit


def _met(parts: Assembly) -> practice.Met:
    cells, size = _cells(parts)
    found, ages = (parts.claim(name, (parts.runs, size), np.int32) for name in ("met", "met_ages"))
    counts, head_starts = (parts.claim(name, (parts.runs,), np.int64) for name in ("met_count", "head_start"))
    return practice.Met(cells, size, found, counts, ages, head_starts, parts.env.limit or NEVER)


def _cells(parts: Assembly) -> tuple[Part, int]:
    """What tells states apart, and how many cells it has."""
    env, features = parts.env, parts.settings.features
    if not env.continuous:
        return practice.OwnNumbers(), parts.states
    if isinstance(env, Game):
        lows, strides = lows_and_sizes(env)[0], parts.built.observations.encoder.strides
        return practice.PositionNumbers(parts.memory["points"], lows, strides, np.zeros(len(lows))), int(env.size)
    tiles = features if isinstance(features, Tiles) else fitted("tiles", env)
    grid, dimensions = replace(tiles, tilings=1, size=MOST_CELLS).encoding(), len(tiles.low)
    latest = parts.claim("met_points", (parts.runs, grid.size * env.starts_anywhere, dimensions))
    return practice.GridCells(grid.encoder, np.zeros(1, ENTRY), parts.memory["points"], latest, dimensions), grid.size
