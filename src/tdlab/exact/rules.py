"""Policies that users write as a function or a dict, as tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tdlab.errors import InputError


def is_function_or_dict(policy: Any) -> bool:
    return callable(policy) or isinstance(policy, Mapping)


def tabulated(policy: Any, env: Any, name: str = "policy") -> Any:
    """(states,) action numbers for a function or a dict; any other policy as it is.

    It need only be sound in the states that it can reach, if the model shows which those are.
    """
    if not is_function_or_dict(policy):
        return policy
    if env.continuous or env.grows:
        raise InputError(f"{env.name} has too many states to list what {name} does in each")
    legal = env.legal_pairs()
    table, faults = legal.argmax(axis=1), dict[int, Exception]()
    by_row = (
        {env.state_index(state): action for state, action in policy.items()} if isinstance(policy, Mapping) else None
    )
    for row in np.flatnonzero(legal.any(axis=1)).tolist():
        try:
            table[row] = _choice(policy, by_row, env, row, legal, name)
        except Exception as error:
            faults[row] = error
    for row in _reached(env, table, list(faults)):
        raise faults[row]
    return table


def _choice(policy: Any, by_row: Any, env: Any, row: int, legal: Any, name: str) -> int:
    state = env.observation_at(row)
    if by_row is not None and row not in by_row:
        raise InputError(f"{name} has no action for state {state!r}")
    action = policy(state) if by_row is None else by_row[row]
    action = int(action) if isinstance(action, bool | np.bool_) else action
    try:
        column = env.action_index(action)
    except InputError as error:
        raise InputError(f"{name}, in state {state!r}: {error}") from None
    if not legal[row, column]:
        raise InputError(f"{name} takes action {action!r} in state {state!r}, where it is not legal")
    return column


def _reached(env: Any, table: Any, rows: list[int]) -> list[int]:
    """Those of these states that the policy comes to before any other of them."""
    from tdlab.envs.reach import reached
    from tdlab.exact.problem import Problem

    try:
        model = env.find_model() if rows else None
    except InputError:
        return rows
    if not model:
        return []
    chosen = (table[:, None] == np.arange(model.n_actions)) & model.mask
    chosen[rows] = False
    met = reached(Problem.of(model, 1.0).chain(chosen).moves, model.start)
    return [row for row in rows if met[row]]
