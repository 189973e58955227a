"""`tdlab envs`: what there is to learn on."""

import inspect
from typing import Any

import gymnasium

from tdlab.cli.options import Json
from tdlab.cli.output import show, show_json, table
from tdlab.envs.base import Environment
from tdlab.envs.builtin.catalogue import BUILT_IN
from tdlab.envs.make import make

GYMNASIUM = {  # by name without the version, which is Gymnasium's to choose
    "Taxi": "Fetch and deliver a passenger",
    "FrozenLake": "Cross slippery ice without falling into a hole",
    "FrozenLake8x8": "The same on a larger lake",
    "CliffWalking": "Gymnasium's own cliff",
    "CliffWalkingSlippery": "The same on slippery ground",
    "Blackjack": "Gymnasium's own blackjack",
}
CONTINUOUS = {
    "MountainCar": "Rock a weak car up a hill",
    "CartPole": "Balance a pole on a cart",
    "Acrobot": "Swing a double pendulum up",
}


def envs(*, json: Json = False) -> None:
    """List the built-in environments, and those of Gymnasium that run at compiled speed."""
    about = {name: (inspect.getdoc(factory) or "").partition("\n")[0] for name, factory in BUILT_IN.items()}
    about |= _newest(GYMNASIUM)
    made = {name: make(name) for name in about}
    keys = ["name", "states", "actions", "gamma", "description"]
    rows: list[Any] = [(name, env.n_states, env.n_actions, env.gamma, about[name]) for name, env in made.items()]
    for name, description in _newest(CONTINUOUS).items():  # not by `make`, which would load the compiler
        actions: Any = gymnasium.make(name).action_space
        rows.append((name, None if json else "floats", int(actions.n), Environment.gamma, description))
    if json:
        show_json({"envs": [dict(zip(keys, row, strict=True)) for row in rows]})
        return
    show(table(keys, rows, numeric=keys[1:4]), "", "A map file works too: tdlab train my-map.txt")


def _newest(about: dict[str, str]) -> dict[str, str]:
    newest = {spec.name: spec.id for spec in gymnasium.registry.values() if spec.namespace is None}
    return {newest[name]: description for name, description in about.items() if name in newest}
