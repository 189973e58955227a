"""Turns a model into the engine's part for it."""

import weakref

import numpy as np

from tdlab.engine import worlds
from tdlab.envs.mdp import MDP
from tdlab.jit import Array, Part, bind, fixed

_WIDEST_EVEN = 4
_packed: weakref.WeakKeyDictionary[MDP, worlds.Model] = weakref.WeakKeyDictionary()


def world_of(model: MDP) -> Part:
    if model not in _packed:
        _packed[model] = _pack(model)
    world = _packed[model]
    return world if model.reward_noise is None else worlds.Noisy(world, np.ascontiguousarray(model.reward_noise, float))


def _pack(model: MDP) -> worlds.Model:
    lengths = np.diff(model.first)
    widest = int(lengths.max())
    odds = model.probability * np.repeat(lengths, lengths)  # 1 where a list's outcomes are equally likely
    order: Array | slice = slice(None)
    if widest <= _WIDEST_EVEN and np.isin(lengths, [0, 1, widest]).all() and (abs(odds - 1) < 1e-12).all():
        within = np.arange(widest) * (lengths[:, None] == widest)
        order = np.minimum(model.first[:-1, None] + within, len(odds) - 1).ravel()
        chances: Part = worlds.Even(fixed(widest))
    else:
        chances = _alias(model.first, odds)
    outcomes = np.zeros(len(odds[order]) + 1, worlds.OUTCOME)  # one spare, which an empty last list points at
    for field in outcomes.dtype.names or ():
        outcomes[field][:-1] = getattr(model, field)[order]
    starts = np.flatnonzero(model.start)
    start_chances = _alias(np.array([0, len(starts)]), model.start[starts] * len(starts))
    return worlds.Model(outcomes, chances, model.n_actions, starts, start_chances)


def _alias(first: Array, odds: Array) -> worlds.Alias:
    lists = worlds.Alias(np.ascontiguousarray(first, np.int64), np.zeros(len(odds) + 1, worlds.SLOT))
    lists.slots["alias"] = np.arange(len(odds) + 1)
    if (abs(odds - 1) > 1e-12).any():
        bind(worlds.fill_aliases, lists, odds)()
    return lists
