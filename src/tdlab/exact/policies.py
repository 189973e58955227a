"""Policies as (states, actions) tables of probabilities. The row of a terminal state is all zeros."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdlab.envs.mdp import MDP
from tdlab.errors import InputError, number, one_of


def as_probabilities(policy: Any, mask: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Check a policy: (states,) actions, (states, actions) probabilities, or "random" over the legal actions."""
    if isinstance(policy, str):
        one_of("policy", policy, ["random"])
        return _normalised(mask)
    expected = f"policy must be 'random', {len(mask)} actions or probabilities shaped {mask.shape}"
    try:
        table = np.asarray(policy, np.float64)
    except TypeError, ValueError:
        raise InputError(f"{expected}; this {type(policy).__name__} is not an array of numbers") from None
    live = np.asarray(mask.any(axis=1))
    if table.shape == live.shape:
        chosen = table[:, None] == np.arange(mask.shape[1])
        for state in np.flatnonzero(live & ~chosen.any(axis=1)):
            raise InputError(
                f"policy takes action {table[state]:g} in state {state}, but actions are 0 to {mask.shape[1] - 1}"
            )
        table = chosen
    elif table.shape != mask.shape:
        raise InputError(f"{expected}, not an array shaped {table.shape}")
    table = np.where(live[:, None], table, 0.0)
    for state, action in np.argwhere(~((table >= 0) & (table <= 1 + 1e-6))):
        raise InputError(f"policy gives action {action} in state {state} a probability of {table[state, action]:g}")
    for state, action in np.argwhere((table > 0) & ~mask):
        raise InputError(f"policy takes action {action} in state {state}, where it is not legal")
    for state in np.flatnonzero(live & (abs(table.sum(axis=1) - 1) > 1e-6)):
        raise InputError(f"policy's probabilities in state {state} sum to {table[state].sum():.9g}, not 1")
    return _normalised(table)


def epsilon_greedy(q: NDArray[Any], mask: NDArray[np.bool_], epsilon: float) -> NDArray[np.float64]:
    """Spread epsilon over the legal actions, and the rest evenly over those that tie exactly for the best."""
    epsilon = number("epsilon", epsilon, 0, 1)
    best = mask & (q == np.where(mask, q, -np.inf).max(axis=1, keepdims=True))
    return epsilon * _normalised(mask) + (1 - epsilon) * _normalised(best)


def certain_path(model: MDP, policy: NDArray[Any]) -> list[int]:
    """The states from the start to the end of an episode; none if chance plays a part or it never ends."""
    starts = np.flatnonzero(model.start)
    if len(starts) != 1:
        return []
    path, seen = [int(starts[0])], set()
    while path[-1] not in seen:
        seen.add(path[-1])
        pair = path[-1] * model.n_actions + policy.item(path[-1])
        outcome = model.first.item(pair)
        if model.first.item(pair + 1) != outcome + 1:
            break
        path.append(model.next_state.item(outcome))
        if model.terminated.item(outcome):
            return path
    return []


def _normalised(weights: NDArray[Any]) -> NDArray[np.float64]:
    total = weights.sum(axis=1, keepdims=True)
    return weights / np.where(total > 0, total, 1.0)
