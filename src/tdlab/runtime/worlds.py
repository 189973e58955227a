"""Turns an environment into the engine's part for it."""

import math
import weakref
from typing import Any

import numpy as np

from tdlab.engine.worlds import model as worlds
from tdlab.engine.worlds.board import list_again
from tdlab.engine.worlds.observations import Observed
from tdlab.envs.builtin.classic_control import Physics
from tdlab.envs.game import AnyGame
from tdlab.envs.gym.bridge import Bridge
from tdlab.envs.mdp import MDP
from tdlab.jit import Array, Part, bind, fixed
from tdlab.runtime.assembly import Assembly
from tdlab.runtime.callbacks.base import Caller
from tdlab.runtime.callbacks.gym import GymCaller
from tdlab.runtime.callbacks.simulator import SimulatorCaller

_WIDEST_EVEN = 4
_NEAR = 1 << 16  # outcomes that stay in the CPU's cache
_packed: weakref.WeakKeyDictionary[MDP, worlds.Model] = weakref.WeakKeyDictionary()


def claim_for_world(parts: Assembly) -> None:
    """The world is made only when learning begins, but its memory is saved from the start."""
    env = parts.env
    if env.continuous and not isinstance(env, AnyGame):
        parts.claim("current", (parts.runs, parts.built.observations.dimensions))
        parts.claim("physics", (parts.runs, 4 if env.laws else 0))


def world_for(parts: Assembly) -> tuple[Part, Caller | None]:
    """The part, and what calls the user's code for it."""
    env: Any = parts.env
    if isinstance(env, MDP):
        return world_of(env), None
    if isinstance(env, AnyGame):
        if "signs" in parts.memory and parts.memory["signs"].any():
            bind(list_again, parts.built.observations, parts.memory["runs"])()
        return parts.built.observations, None
    if env.laws:
        world, caller = Physics(env.laws, parts.memory["physics"]), None
    else:
        caller = GymCaller(env, parts) if isinstance(env, Bridge) else SimulatorCaller(env, parts)
        world = caller.part
    return Observed(world, parts.built.observations, parts.memory["current"]) if env.continuous else world, caller


def world_of(model: MDP) -> Part:
    if model not in _packed:
        _packed[model] = _pack(model.worlds)
    world: Part = _packed[model]
    noises = [each.reward_noise for each in model.worlds]
    if any(noise is not None for noise in noises):
        world = worlds.Noisy(world, np.array([np.zeros(model.mask.shape) if n is None else n for n in noises], float))
    if not model.changes:
        return world
    packed = _packed[model]
    return worlds.Changing(world, model.n_states, np.array(model.changes), packed.starts, packed.start_chances)


def _pack(models: list[MDP]) -> worlds.Model:
    """The pairs of each model follow those of the one before."""

    def joined(arrays: list[Array]) -> Array:
        return np.concatenate(arrays) if len(arrays) > 1 else arrays[0]

    lengths = joined([np.diff(model.first) for model in models])
    first, widest = np.r_[0, lengths.cumsum()], int(lengths.max())
    odds = joined([model.probability for model in models]) * np.repeat(lengths, lengths)  # 1 where all are as likely
    order: Array | slice = slice(None)
    if widest <= _WIDEST_EVEN and np.isin(lengths, [0, 1, widest]).all() and (abs(odds - 1) < 1e-12).all():
        within = np.arange(widest) * (lengths[:, None] == widest)
        order = np.minimum(first[:-1, None] + within, len(odds) - 1).ravel()
        lines = min(math.ceil(widest * models[0].n_actions / worlds.PER_LINE), 3)  # those of one state
        chances: Part = worlds.Even(fixed(widest), fixed(lines * (len(order) > _NEAR)))
    else:
        chances = _alias(first, odds)
    outcomes = np.zeros(len(odds[order]) + 1, worlds.OUTCOME)  # one spare, which an empty last list points at
    for field in outcomes.dtype.names or ():
        outcomes[field][:-1] = joined([getattr(model, field) for model in models])[order]
    starts = [np.flatnonzero(model.start) for model in models]
    start_odds = joined([model.start[own] * len(own) for model, own in zip(models, starts, strict=True)])
    start_chances = _alias(np.cumsum([0, *map(len, starts)]), start_odds)
    return worlds.Model(outcomes, chances, models[0].n_actions, joined(starts), start_chances)


def _alias(first: Array, odds: Array) -> worlds.Alias:
    lists = worlds.Alias(np.ascontiguousarray(first, np.int64), np.zeros(len(odds) + 1, worlds.SLOT))
    lists.slots["alias"] = np.arange(len(odds) + 1)
    if (abs(odds - 1) > 1e-12).any():
        bind(worlds.fill_aliases, lists, odds, short=len(odds) < 100_000)()
    return lists
