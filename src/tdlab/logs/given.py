"""The user's own policy, in a log's terms."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from tdlab.errors import InputError
from tdlab.io.header import find_roles, listed
from tdlab.io.labelling import read_labels
from tdlab.io.sources import read_source
from tdlab.logs.log import UNKNOWN, Array, Log


def actions_of(policy: Any, log: Log, states: Array) -> Array:
    """(states,) from a function, a dict, a file or one action. UNKNOWN where it has none that the log ever took."""
    if "action" not in log.columns:
        raise InputError("a policy cannot be scored on a log that has no actions")
    numbers = {spelling(label): number for number, label in enumerate(log.action_labels)}
    if isinstance(policy, os.PathLike) or (
        isinstance(policy, str) and spelling(policy) not in numbers and "." in policy
    ):
        policy = _from_file(policy)
    if isinstance(policy, Mapping):
        table = {spelling(state): action for state, action in policy.items()}
        chosen = [table.get(spelling(log.state_labels[state])) for state in states]
    else:
        chosen = [policy(log.state_labels[state]) if callable(policy) else policy for state in states]
    actions = np.full(len(log.state_labels), UNKNOWN)
    actions[states] = [numbers.get(spelling(action), UNKNOWN) for action in chosen]
    if (actions == UNKNOWN).all():
        example = f"in state {log.state_labels[states[0]]!r} it gives {chosen[0]!r:.40}"
        raise InputError(
            f"the policy takes none of the log's actions, {listed(list(map(str, log.action_labels)))}: {example}"
        )
    return actions


def spelling(label: Any) -> str:
    """Alike for 3, 3.0 and "3", and for a tuple and its text."""
    if isinstance(label, list | tuple | np.ndarray):
        parts = (repr(str(part)) if isinstance(part, str) and not part.isdigit() else spelling(part) for part in label)
        return f"({', '.join(parts)})"
    label = label.item() if isinstance(label, np.generic) else label
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _from_file(path: Any) -> dict[Any, Any]:
    table = read_source(path)
    columns = find_roles(table.source, dict(enumerate(table.header)), ["state", "action"])
    if len(columns) < 2:
        raise InputError(f"{table.source} needs the columns state and action; {table.contents()}")
    (states, (rows,)), (actions, (taken,)) = (read_labels(table, [[columns[role]]]) for role in ("state", "action"))
    return {states[row]: actions[action] for row, action in zip(rows, taken, strict=True) if min(row, action) >= 0}
