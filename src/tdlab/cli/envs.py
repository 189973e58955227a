"""`tdlab envs`: what there is to learn on."""

import inspect

import gymnasium

from tdlab.cli.options import Json
from tdlab.cli.output import show, show_json, table
from tdlab.envs.catalogue import BUILT_IN
from tdlab.envs.make import make

GYMNASIUM = {  # by name without the version, which is Gymnasium's to choose
    "Taxi": "Fetch and deliver a passenger",
    "FrozenLake": "Cross slippery ice without falling into a hole",
    "FrozenLake8x8": "The same on a larger lake",
    "CliffWalking": "Gymnasium's own cliff",
    "CliffWalkingSlippery": "The same on slippery ground",
    "Blackjack": "Gymnasium's own blackjack",
}


def envs(*, json: Json = False) -> None:
    """List the built-in environments and those of Gymnasium that work."""
    about = {name: (inspect.getdoc(factory) or "").partition("\n")[0] for name, factory in BUILT_IN.items()}
    for name, description in GYMNASIUM.items():
        about |= {spec.id: description for spec in gymnasium.registry.values() if spec.id.startswith(f"{name}-v")}
    made = {name: make(name) for name in about}
    keys = ["name", "states", "actions", "gamma", "description"]
    rows = [(name, env.n_states, env.n_actions, env.gamma, about[name]) for name, env in made.items()]
    if json:
        show_json({"envs": [dict(zip(keys, row, strict=True)) for row in rows]})
        return
    show(table(keys, rows, numeric=keys[1:4]), "", "A map file works too: tdlab train my-map.txt")
