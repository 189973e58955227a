"""Gymnasium's Taxi, FrozenLake and CliffWalking as finite models read from their own tables, and its Blackjack."""

from itertools import product
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from tdlab.envs.builtin.blackjack import blackjack
from tdlab.envs.builtin.book_tasks import ForgivingMDP
from tdlab.envs.changing import Changing
from tdlab.envs.grid import STEPS, GridWorld
from tdlab.envs.gym.pauses import own_attributes
from tdlab.envs.layout import Layout
from tdlab.envs.mdp import MDP, Outcomes
from tdlab.envs.rendering import Painter
from tdlab.errors import InputError, flag

HARMLESS_WRAPPERS = (TimeLimit, OrderEnforcing, PassiveEnvChecker)

# Classes go by their full names, so that a subclass never matches and nothing has to be imported.
TAXI = "gymnasium.envs.toy_text.taxi.TaxiEnv"
LAKE = "gymnasium.envs.toy_text.frozen_lake.FrozenLakeEnv"
CLIFF = "gymnasium.envs.toy_text.cliffwalking.CliffWalkingEnv"
BLACKJACK = "gymnasium.envs.toy_text.blackjack.BlackjackEnv"
ACTIONS = {
    TAXI: ["south", "north", "east", "west", "pick up", "drop off"],
    LAKE: ["left", "down", "right", "up"],
    CLIFF: ["up", "right", "down", "left"],
}


def name_of(env: gymnasium.Env[Any, Any]) -> str:
    """Its Gymnasium id, or else its class."""
    core = env.unwrapped
    return core.spec.id if core.spec else type(core).__name__


def why_not_itself(env: gymnasium.Env[Any, Any]) -> str | None:
    """Why `env` may not behave as its class does."""
    *wrappers, core = layers(env)
    for wrapper in wrappers:
        if type(wrapper) not in HARMLESS_WRAPPERS:
            return f"its {type(wrapper).__name__} wrapper can change what it does"
    for layer in *wrappers, core:
        for name in own_attributes(layer):
            if callable(getattr(type(layer), name, None)):
                return f"the {name} method of its {type(layer).__name__} has been replaced"
    return None


def why_not_a_table(env: gymnasium.Env[Any, Any]) -> str | None:
    """Why `env` may not behave as its transition table says, or None where the table is the truth."""
    core = layers(env)[-1]
    if reason := why_not_itself(env):
        return reason
    if class_of(core) not in (*ACTIONS, BLACKJACK) and type(core) not in (MDP, GridWorld, ForgivingMDP, Changing):
        return f"its class {type(core).__name__} is not exactly one whose transition table tdlab knows"
    if getattr(core, "fickle_passenger", False):
        return "a fickle passenger changes destination, which the transition table leaves out"
    return None


def read_table(env: gymnasium.Env[Any, Any], *, mask: bool = False) -> MDP:
    """The model of an environment that `why_not_a_table` accepts. `mask` makes Taxi's advice binding."""
    model, core = _table(env, mask), layers(env)[-1]
    if core.render_mode is not None and not isinstance(core, MDP):
        model.painter, model.metadata, model.render_mode = Painter(core), core.metadata, core.render_mode
    return model


def _table(env: gymnasium.Env[Any, Any], mask: bool) -> MDP:
    *wrappers, core = layers(env)
    kind = class_of(core)
    if flag("mask", mask) and kind != TAXI:
        raise InputError(f"mask=True applies Taxi's action mask, and {name_of(env)} has none to apply")
    limits = [wrapper._max_episode_steps for wrapper in wrappers if type(wrapper) is TimeLimit]
    if isinstance(core, MDP):
        return core.with_limit(min(filter(None, [*limits, core.limit]), default=None))
    if kind == BLACKJACK:  # where both flags are set, Gymnasium lets sab override natural
        sab, natural = bool(core.sab), bool(core.natural and not core.sab)
        return blackjack(sab, natural, name=name_of(env), limit=min(limits, default=None))

    states, names = int(core.observation_space.n), ACTIONS[kind]
    try:
        entries = [(s, a, *entry) for s in range(states) for a in range(len(names)) for entry in core.P[s][a]]
        table = np.array(entries, np.float64).reshape(len(entries), len(Outcomes._fields))
    except LookupError, TypeError, ValueError:
        raise InputError(
            f"{name_of(env)}: P[state][action] must list (probability, next state, reward, terminated) for every pair"
        ) from None
    start, whole = np.asarray(core.initial_state_distrib), Outcomes(*table.T)
    layout = None if kind == TAXI else _layout(core, start, names)
    if layout:
        table = table[_can_happen(whole, layout)]
    elif mask:
        legal = np.array([core.action_mask(state) for state in range(states)], bool)
        table = table[legal[whole.state.astype(int), whole.action.astype(int)]]
    try:
        return MDP(
            Outcomes(*table.T),
            states=states,
            actions=len(names),
            start=start,
            name=name_of(env),
            limit=min(limits, default=None),
            state_labels=_taxi_labels() if kind == TAXI else None,
            action_labels=list(names),
            layout=layout,
        )
    except InputError as error:
        raise InputError(f"{name_of(env)}: {error}") from None


def layers(env: Any) -> list[Any]:
    return [env, *layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def class_of(core: Any) -> str:
    return f"{type(core).__module__}.{type(core).__qualname__}"


def _taxi_labels() -> list[str]:
    cases = product(range(5), range(5), [*"RGYB", "aboard"], "RGYB")
    return [f"taxi ({row}, {column}), passenger {place}, to {goal}" for row, column, place, goal in cases]


def _layout(core: Any, start: Any, names: list[str]) -> Layout:
    if class_of(core) == LAKE:
        letters = core.desc.astype(str)
        if np.isnan(start).any():
            raise InputError(f"{name_of(core)}: the map has no start; mark a cell S")
        cells = np.where(np.isin(letters, ["G", "H"]), letters, ".")
    else:
        cells = np.where(core._cliff, "C", ".")
        cells[-1, -1] = "G"
    cells.flat[np.flatnonzero(start)] = "S"
    return Layout(["".join(row) for row in cells.tolist()], [STEPS[name] for name in names], [0] * cells.shape[1])


def _can_happen(outcomes: Outcomes, layout: Layout) -> Any:
    """Which outcomes to keep: Gymnasium lists moves out of goals, holes and cliffs, where nobody ever stands."""
    idle = np.flatnonzero(np.isin(list("".join(layout.cells)), ["G", "H", "C"]))
    keep = ~np.isin(outcomes.state, idle)
    goes_on = keep & (outcomes.terminated == 0) & (outcomes.probability > 0)
    edited = np.isin(outcomes.next_state[goes_on], idle).any()  # then somebody does stand there
    return keep | edited
