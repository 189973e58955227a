"""An environment as JSON and arrays, for saved files."""

from typing import Any

import numpy as np

from tdlab.envs.base import Environment
from tdlab.envs.layout import Layout
from tdlab.envs.mdp import MDP, Outcomes
from tdlab.envs.numbering import hashable
from tdlab.errors import InputError

_COLUMNS = ("probability", "next_state", "reward", "terminated")


def store(env: Environment) -> tuple[dict[str, Any], dict[str, Any]]:
    """A model is stored whole, so that the file outlives any change to its map or to Gymnasium."""
    assert isinstance(env, MDP)
    facts = {name: getattr(env, name) for name in ("name", "gamma", "limit", "layout")}
    facts |= {"kind": "model", "states": env.n_states, "actions": env.n_actions}
    for name in "state_labels", "action_labels":
        facts[name] = None if getattr(env, name) is None else list(getattr(env, name))
    names = ("first", "start", *_COLUMNS, "reward_noise")
    return facts, {name: getattr(env, name) for name in names if getattr(env, name) is not None}


def restore(facts: dict[str, Any], arrays: dict[str, Any], given: Environment | None) -> Environment:
    """The stored environment, or the one given if it is the same."""
    if given is None:
        return _model(facts, arrays)
    own_facts, own = store(given)
    same = all(own_facts[name] == facts[name] for name in ("kind", "states", "actions", "limit"))
    if not same or own.keys() != arrays.keys() or not all(np.array_equal(own[name], arrays[name]) for name in own):
        raise InputError(f"it learned on {facts['name']}, and this {given.name} is not the same environment")
    return given


def _model(facts: dict[str, Any], arrays: dict[str, Any]) -> MDP:
    lengths = np.diff(arrays["first"])
    if lengths.sum() != len(arrays["reward"]) or len(lengths) != facts["states"] * facts["actions"]:
        raise ValueError("the model's arrays do not fit together")
    pairs = np.divmod(np.repeat(np.arange(len(lengths)), lengths), facts["actions"])
    cells, moves, wind = facts["layout"] or (None, [], [])
    return MDP(
        Outcomes(*pairs, *(arrays[name] for name in _COLUMNS)),
        start=arrays["start"],
        reward_noise=arrays.get("reward_noise"),
        layout=cells and Layout(cells, list(map(tuple, moves)), wind),
        **{name: facts[name] for name in ("states", "actions", "name", "gamma", "limit")},
        **{name: hashable(facts[name]) for name in ("state_labels", "action_labels")},
    )
