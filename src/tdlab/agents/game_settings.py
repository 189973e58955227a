"""What changes in a method's keywords when it learns a game."""

from typing import Any

import numpy as np

from tdlab.agents import choices, defaults
from tdlab.agents.choices import LinearDecay
from tdlab.agents.ntuples import NTuple
from tdlab.envs.game import AnyGame
from tdlab.errors import InputError

TABLE = "table"  # as features: one value for each position
_TAKEN = {"alpha", "gamma", "epsilon", "exploration", "q0", "n", "lam", "trace", "correction", "features"}


def game_keywords(method: str, game: AnyGame, given: dict[str, Any]) -> dict[str, Any]:
    """The keywords with a game's defaults filled in."""
    if method not in ("q-learning", "sarsa", "expected-sarsa"):
        raise InputError(f"{method} does not play games; q-learning and sarsa are TD on afterstates")
    for name in given.keys() - _TAKEN:
        raise InputError(f"{name} has no meaning for a game")
    usual: dict[str, Any] = {
        "alpha": LinearDecay(0.3, 0.01, steps=defaults.GAME_STEPS),
        "epsilon": 0.3,
        "features": TABLE,
        "q0": 0.0,
    } | game.usual
    if "exploration" in given:
        del usual["epsilon"]
    given = usual | given
    if choices.counting_visits(given) or np.ndim(given["q0"]):
        raise InputError("in a game, alpha and exploration cannot count visits, and q0 is one number")
    features = given["features"]
    if isinstance(features, str) and features != TABLE:
        features = choices.read_spelled("features", features, (NTuple,))
    if not isinstance(features, NTuple | str):
        raise InputError("a game's features are a table of positions, by default, or td.NTuple")
    return given | {"features": features}
