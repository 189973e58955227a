"""What models from arrays and from files share: where episodes start and end."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdlab.envs.numbering import Numbering, hashable
from tdlab.errors import InputError, number

TOLERANCE = 1e-6  # probabilities that sum this near to 1 are rescaled
BYTES_PER_PAIR = 40  # at the peak, while a model is built


class Outcomes(NamedTuple):
    """Flat arrays with an entry for each thing that can follow an action."""

    state: NDArray[Any]
    action: NDArray[Any]
    probability: NDArray[Any]
    next_state: NDArray[Any]
    reward: NDArray[Any]
    terminated: NDArray[Any]


def own_model(
    outcomes: Outcomes,
    legal: NDArray[np.bool_],  # (states, actions) the pairs whose probabilities must sum to 1
    *,
    cure: str,  # for a pair with no probability at all
    start: Any = None,
    terminal: Any = None,
    state_labels: Sequence[Any] | None = None,
    action_labels: Sequence[Any] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """The arguments of `MDP`. The outcomes of terminal states and illegal actions are left out unread."""
    states = Numbering("state", legal.shape[0], state_labels, speaks_labels=True)
    actions = Numbering("action", legal.shape[1], action_labels, speaks_labels=True)
    legal = legal & ~named_states("terminal", terminal, states)[:, None]
    outcomes = _keep(outcomes, legal[outcomes.state, outcomes.action] & (outcomes.probability != 0))

    pairs = outcomes.state * np.int64(actions.size) + outcomes.action
    total = np.bincount(pairs, outcomes.probability, legal.size).reshape(legal.shape)
    for state, action in np.argwhere(legal & (total == 0))[:1].tolist():
        place = f"state {states.label(state)!r}, action {actions.label(action)!r}"
        raise InputError(f"{place}: the probabilities sum to 0, not 1; {cure}")
    live: Any = (legal & ~(abs(total - 1) <= TOLERANCE)).any(axis=1)  # kept, for MDP to name the fault
    live[outcomes.state[(outcomes.next_state != outcomes.state) | (outcomes.reward != 0)]] = True
    if not live.any():
        raise InputError("every state is terminal, so there is nothing to decide")
    return dict(
        outcomes=_keep(outcomes, live[outcomes.state]),
        states=states.size,
        actions=actions.size,
        start=live / live.sum() if start is None else _start(start, states),
        state_labels=state_labels,
        action_labels=action_labels,
        speaks_labels=state_labels is not None or action_labels is not None,
        **settings,
    )


def named_states(setting: str, given: Any, states: Numbering) -> NDArray[np.bool_]:
    """(states,) from one state, several, or a truth value for each."""
    chosen, several = np.zeros(states.size, bool), _several(given, states)
    if len(several) == states.size > 1 and all(item in (0, 1) for item in several):
        return np.array(several, bool)
    try:
        chosen[[states.index(state) for state in several]] = True
    except InputError as error:
        if any(isinstance(item, bool) for item in several):
            raise InputError(f"{setting} needs {states.size} truth values, not {len(several)}") from None
        raise InputError(f"{setting}: {error}") from None
    return chosen


def _start(given: Any, states: Numbering) -> NDArray[Any]:
    if isinstance(given, Mapping) or hasattr(given, "to_dict"):
        start = np.zeros(states.size)
        for state, probability in given.items():
            start[states.index(state)] += number(f"the start probability of {state!r}", probability, 0, 1)
        return start
    several = _several(given, states)
    kinds = set(map(type, several))
    if len(several) == states.size > 1 and kinds <= {int, float}:
        if float in kinds:
            return np.array(several)
        if sorted(several) == [0, 1] and 0 in states:
            raise InputError(f"start={several} could be states or probabilities; write probabilities, as in [0.5, 0.5]")
    elif len(several) > 1 and any(type(item) is float and item not in states for item in several):
        raise InputError(f"start needs a probability for each of {states.size} states, not {len(several)}")
    chosen = named_states("start", several, states)
    if not chosen.any():
        raise InputError("start names no state")
    return chosen / chosen.sum()


def _several(given: Any, states: Numbering) -> list[Any]:
    """A tuple is one state if that is its label."""
    if given is None:
        return []
    if isinstance(given, np.ndarray) and given.ndim == 1 and given.dtype.kind in "biuf":
        return given.tolist()
    if isinstance(given, str) or not isinstance(hashable(given), Iterable):
        return [hashable(given)]
    return [given] if isinstance(given, tuple) and given in states else list(map(hashable, given))


def _keep(outcomes: Outcomes, kept: NDArray[np.bool_]) -> Outcomes:
    return outcomes if kept.all() else Outcomes(*(column[kept] for column in outcomes))
