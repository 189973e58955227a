"""A model from arrays of probabilities and rewards, dense or sparse."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tdlab.envs.models import BYTES_PER_PAIR, Outcomes, own_model
from tdlab.envs.numbering import hashable
from tdlab.errors import InputError, flag, require_room

BYTES_PER_OUTCOME = 90  # at the peak, while the model is built


def from_arrays(P: Any, R: Any, *, mask: Any, actions_first: bool, **settings: Any) -> dict[str, Any]:
    """The arguments of `MDP`."""
    actions_first = flag("actions_first", actions_first)
    P = _array("P", P)
    states, actions = _size(P, actions_first)
    what = f"a model with {states:,} states and {actions:,} actions"
    require_room(what, states * actions * BYTES_PER_PAIR + (P.size if isinstance(P, np.ndarray) else 0))
    entries = int(np.count_nonzero(P)) if isinstance(P, np.ndarray) else sum(m.nnz for m in _matrices(P))
    require_room(f"{what} and {entries:,} outcomes", states * actions * BYTES_PER_PAIR + entries * BYTES_PER_OUTCOME)

    state, action, next_state, probability = _entries(P, states, actions, actions_first)
    reward = _rewards(_array("R", R), (state, action, next_state), states, actions, actions_first)
    for name in "state_labels", "action_labels":
        if settings[name] is not None:
            if not np.iterable(settings[name]):
                raise InputError(f"{name} must be a list, not {settings[name]!r}")
            settings[name] = list(map(hashable, settings[name]))
    return own_model(
        Outcomes(state, action, probability, next_state, reward, np.zeros(len(state), bool)),
        np.ones((states, actions), bool) if mask is None else _mask(mask, states, actions),
        cure="use mask= for an illegal action, or terminal= for a state that ends the episode",
        **settings,
    )


def _array(name: str, given: Any) -> Any:
    """A dense array, a sparse one, or a list with a sparse matrix for each action."""
    listed = isinstance(given, list | tuple) or (getattr(given, "dtype", None) == np.object_ and given.ndim == 1)
    try:
        if listed and any(map(sparse.issparse, given)):
            array: Any = list(map(sparse.coo_array, given))
        else:
            array = given if sparse.issparse(given) else np.asarray(list(given) if listed else given)
            if array.dtype == np.object_ and array.ndim:
                array = array.astype(np.float64)
        if all(matrix.dtype.kind in "biuf" for matrix in _matrices(array)):
            return array
    except TypeError, ValueError:
        pass
    raise InputError(f"{name} must be an array of real numbers, with rows of equal length")


def _matrices(array: Any) -> list[Any]:
    return array if isinstance(array, list) else [array]


def _shape(array: Any) -> tuple[int, ...]:
    if not isinstance(array, list):
        return array.shape
    if len(shapes := {matrix.shape for matrix in array}) > 1:
        raise InputError(f"the matrices of all actions must have one shape, not {sorted(shapes)}")
    return len(array), *array[0].shape


def _size(P: Any, actions_first: bool) -> tuple[int, int]:
    shape, by_action = _shape(P), actions_first or isinstance(P, list)
    if len(shape) == 2 and all(shape) and shape[0] % shape[1] == 0:
        return shape[1], shape[0] // shape[1]
    hint = ""
    if len(shape) == 3 and all(shape):
        states, actions = (shape[1], shape[0]) if by_action else shape[:2]
        if states == shape[2]:
            return states, actions
        if actions == shape[2] and not isinstance(P, list):
            hint = (
                "; leave out actions_first" if by_action else "; for pymdptoolbox's (A, S, S), pass actions_first=True"
            )
    expected = "(A, S, S) or (A * S, S)" if by_action else "(S, A, S) or (S * A, S)"
    raise InputError(f"P must be shaped {expected}, not {shape}{hint}")


def _entries(array: Any, states: int, actions: int, actions_first: bool) -> tuple[NDArray[Any], ...]:
    """The state, action, next state and value of each entry that is not zero."""
    if isinstance(array, list):
        array, actions_first = sparse.vstack(array), True
    if sparse.issparse(array):
        array = sparse.coo_array(array)
        (*rows, next_state), values = array.coords, array.data
    else:
        filled = array != 0
        axes = np.ogrid[tuple(slice(size) for size in array.shape)]
        *rows, next_state = (np.broadcast_to(axis.astype(np.int32), array.shape)[filled] for axis in axes)
        values = array[filled]
    first, second = rows if len(rows) == 2 else np.divmod(rows[0], states if actions_first else actions)
    state, action = (second, first) if actions_first else (first, second)
    return state, action, next_state, values.astype(np.float64, copy=False)


def _rewards(R: Any, at: tuple[Any, Any, Any], states: int, actions: int, actions_first: bool) -> NDArray[Any]:
    state, action, next_state = at
    shape = _shape(R)
    if shape in ((states, actions), (states,)):
        R = R.toarray() if sparse.issparse(R) else R
        return R[state, action] if R.ndim == 2 else R[state]
    full = (actions, states, states) if actions_first or isinstance(R, list) else (states, actions, states)
    if shape not in (full, (states * actions, states)):
        hint = "; transpose it" if shape == (actions, states) else ""
        raise InputError(f"R must be shaped {(states, actions)}, {full} or {(states,)}, not {shape}{hint}")
    if isinstance(R, np.ndarray):
        return R.reshape(full)[(action, state, next_state) if actions_first else at]
    paid_state, paid_action, paid_next, paid = _entries(R, states, actions, actions_first)
    pairs = paid_state * np.int64(actions) + paid_action
    by_pair = sparse.csr_array((paid, (pairs, paid_next)), shape=(states * actions, states))
    return by_pair[state * np.int64(actions) + action, next_state] if len(state) else np.zeros(0)


def _mask(given: Any, states: int, actions: int) -> NDArray[np.bool_]:
    mask = _array("mask", given)
    if not isinstance(mask, np.ndarray) or mask.shape != (states, actions) or not np.isin(mask, (0, 1)).all():
        raise InputError(f"mask must be a dense array shaped {(states, actions)}, true where an action is legal")
    return mask.astype(bool)
