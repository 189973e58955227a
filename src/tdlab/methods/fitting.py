"""Fits what `features=` asks for to an environment, or chooses the features where it asks for none."""

from dataclasses import replace
from typing import Any

import numpy as np

from tdlab.envs import pilot
from tdlab.envs.game import AnyGame, Game
from tdlab.envs.gym.bridge import borrowed
from tdlab.errors import InputError
from tdlab.methods.choices import read_spelled
from tdlab.methods.features import MLP, Aggregate, Features, Fourier, Linear, Tiles
from tdlab.methods.ntuples import NTuple

# Default tiles for Gymnasium's classic tasks. The bounds cover the states that occur in play, not the whole space.
_CLASSIC: dict[str, tuple[Tiles, Any]] = {
    "MountainCar": (Tiles(16, 16), None),
    "CartPole": (Tiles(16, 4), np.outer([-1, 1], [2.4, 3, 0.21, 3.5])),
    "Acrobot": (Tiles(8, 5), np.outer([-1.0, 1.0], [1, 1, 1, 1, 8, 16])),
}


def fitted(given: Any, env: Any, resolve: bool = True) -> Any:
    """The features that were asked for, or the default ones, with bounds from the environment. None means a table.

    With `resolve`, tiles whose number was left open are sized to the states that occur in random play.
    """
    if isinstance(env, AnyGame):
        return _for_game(given, env)
    classic, bounds = _CLASSIC.get(type(env.laws).__name__, (None, None))
    if given is None or (classic and isinstance(given, str) and given.strip().lower() == "tiles"):
        given = classic
    if given is None and not env.continuous:
        return None
    given = Tiles() if given is None else given
    chosen = read_spelled("features", given, (Tiles, Aggregate, Fourier, MLP)) if isinstance(given, str) else given
    if not isinstance(chosen, Features):
        raise InputError(f"features must be tiles, aggregate, fourier, mlp or td.Linear(...), not {given!r}")
    if env.grows:
        raise InputError(f"{env.name} has too many states to give each its features; drop any text from them")
    is_open = resolve and isinstance(chosen, Tiles) and chosen.tiles is None and env.continuous and not classic
    if is_open and len(points := pilot.random_play(borrowed(env)).points):
        return chosen.resolving(points, *env.bounds())  # type: ignore[union-attr]
    if isinstance(chosen, MLP):
        return chosen if bounds is None else chosen.within(*bounds)  # `networks.settled` does the rest
    if not isinstance(chosen, Linear):
        return chosen.within(*(env.bounds() if bounds is None else bounds))
    if env.continuous:
        if not callable(chosen.x):
            raise InputError(f"{env.name} has continuous states, so linear features must be a function of one")
        return chosen
    if callable(chosen.x):
        chosen = replace(chosen, x=[chosen.x(env.state_label(state)) for state in range(env.n_states)])
    return replace(chosen, x=chosen.matrix(env.n_states))


def _for_game(given: Any, game: AnyGame) -> Any:
    if given is None:
        given = game.usual.get("features") or ("table" if game.size < 2**31 and not game.features else "mlp")
    chosen = read_spelled("features", given, (NTuple, MLP)) if isinstance(given, str) and given != "table" else given
    if not isinstance(chosen, NTuple | MLP | str):
        raise InputError(
            "a game's values are a table, td.NTuple or td.MLP; for linear features of your own, give them to "
            "td.Game as features=, and learn with td.MLP(hidden=())"
        )
    if not (isinstance(game, Game) or isinstance(chosen, NTuple)):
        raise InputError(f"{game.name} is learned with td.NTuple; for other features, write it as a td.Game")
    return chosen
