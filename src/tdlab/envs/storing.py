"""An environment as JSON and arrays, for saved files."""

import json
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np

from tdlab.envs.base import Environment
from tdlab.envs.changing import Changing
from tdlab.envs.game import AnyGame
from tdlab.envs.grid import STEPS
from tdlab.envs.gym.bridge import Bridge
from tdlab.envs.layout import Layout
from tdlab.envs.make import make
from tdlab.envs.mdp import MDP, Outcomes
from tdlab.envs.numbering import hashable
from tdlab.errors import InputError

_COLUMNS = ("probability", "next_state", "reward", "terminated")
TRANSFER = "to carry the agent over to it, pass transfer=True (--transfer)"


def store(env: Environment) -> tuple[dict[str, Any], dict[str, Any]]:
    """A model is stored whole, so that the file outlives any change to its map or to Gymnasium. Code never is."""
    if not isinstance(env, MDP):
        return _describe_code(env), {}
    if env.changes:
        *earlier, (facts, arrays) = map(store, env.worlds)
        arrays |= {f"{place}.{name}": array for place, (_, own) in enumerate(earlier) for name, array in own.items()}
        return facts | {"earlier": [own for own, _ in earlier]}, arrays | {"changes": np.array(env.changes)}
    facts = {name: getattr(env, name) for name in ("name", "gamma", "limit", "layout", "speaks_labels", "variables")}
    facts |= {"per_step": env.per_step, "kind": "model", "states": env.n_states, "actions": env.n_actions}
    for name in "state_labels", "action_labels":
        facts[name] = None if getattr(env, name) is None else list(getattr(env, name))
    names = ("first", "start", *_COLUMNS, "reward_noise")
    return facts, {name: getattr(env, name) for name in names if getattr(env, name) is not None}


def restore(facts: dict[str, Any], arrays: dict[str, Any], given: Environment | None, transfer: bool) -> Environment:
    """The stored environment, or the one given if its data are the same. With `transfer`, if its table would be."""
    if facts["kind"] == "code":
        return _reconnect(facts, given)
    if given is None:
        return (_changing if "changes" in arrays else _model)(facts, arrays)
    own_facts, own = store(given)
    if not all(own_facts.get(name) == facts[name] for name in ("kind", "states", "actions")) or not np.array_equal(
        np.diff(own["first"]) > 0, np.diff(arrays["first"]) > 0
    ):
        raise InputError(
            f"it learned on {facts['name']}, and this {given.name} is not the same environment: "
            "it has other states or legal actions"
        )
    same = own_facts["limit"] == facts["limit"] and own.keys() == arrays.keys()
    if not transfer and not (same and all(np.array_equal(own[name], arrays[name]) for name in own)):
        raise InputError(
            f"it learned on {facts['name']}, and this {given.name} is not the same environment; {TRANSFER}"
        )
    return given


def _describe_code(env: Any) -> dict[str, Any]:
    rows = env.rows if isinstance(env, Bridge) else env
    facts = {"kind": "code", "name": env.name, "actions": env.n_actions, "recipe": None, "appeared": None}
    ranges = env.ranges if isinstance(env, AnyGame) else None if env.continuous else rows.coding.ranges
    facts["ranges"] = [[digit.start, digit.stop] for digit in ranges] if ranges else len(env.bounds()[0])
    if isinstance(env, Bridge):
        facts["appeared"] = list(map(hex, env.rows.numbers)) if env.grows else None
        with suppress(TypeError, ValueError):  # keywords that JSON cannot hold
            facts["recipe"] = json.loads(json.dumps(env.recipe))
    return facts


def _reconnect(facts: dict[str, Any], env: Environment | None) -> Environment:
    if env is None:
        name, keywords = facts["recipe"] or (None, {})
        if name not in gymnasium.registry:  # so a file can name only what this program has already registered
            raise InputError(f"it learned on your own code, {facts['name']}, which no file holds; give that as its env")
        env = make(name, **keywords)
    if isinstance(env, Bridge) and isinstance(facts["ranges"], int) and not env.continuous:
        env = env.as_points()
    own = {} if isinstance(env, MDP) else _describe_code(env)
    if [own.get("ranges"), own.get("actions")] != [facts["ranges"], facts["actions"]]:
        raise InputError(f"it learned on {facts['name']}, and this {env.name} has other states or actions")
    if isinstance(env, Bridge) and env.grows:
        env = Bridge(env.env, env.reason, env.mask_key, env.recipe)  # with the file's numbering, and no other
        for number in facts["appeared"]:
            env.rows.row_of(int(number, 16))
    return env


def _changing(facts: dict[str, Any], arrays: dict[str, Any]) -> MDP:
    earlier = [
        _model(own, {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)})
        for place, own in enumerate(facts["earlier"])
        if (start := f"{place}.")
    ]
    return Changing(dict(zip([0, *arrays["changes"].tolist()], [*earlier, _model(facts, arrays)], strict=True)))


def _model(facts: dict[str, Any], arrays: dict[str, Any]) -> MDP:
    lengths = np.diff(arrays["first"])
    if lengths.sum() != len(arrays["reward"]) or len(lengths) != facts["states"] * facts["actions"]:
        raise ValueError("the model's arrays do not fit together")
    pairs = np.divmod(np.repeat(np.arange(len(lengths)), lengths), facts["actions"])
    model = MDP(
        Outcomes(*pairs, *(arrays[name] for name in _COLUMNS)),
        start=arrays["start"],
        reward_noise=arrays.get("reward_noise"),
        layout=facts["layout"] and _layout(*facts["layout"]),
        **{name: facts[name] for name in ("states", "actions", "name", "gamma", "limit", "speaks_labels")},
        **{name: hashable(facts[name]) for name in ("state_labels", "action_labels")},
    )
    model.variables = tuple(map(str, facts.get("variables") or ())) or None
    model.per_step = bool(facts.get("per_step"))
    return model


def _layout(cells: list[str], moves: list[list[int]], wind: list[int]) -> Layout:
    steps = [(int(down), int(right)) for down, right in moves]
    if set("".join(cells)) - set(".#SGCHJ") or set(map(len, cells)) != {len(wind)} or set(steps) - set(STEPS.values()):
        raise ValueError("the layout is not that of a grid")
    return Layout(cells, steps, list(map(int, wind)))
