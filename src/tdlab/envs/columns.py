"""States that are tuples, taken apart into a named column for each variable."""

import ast
from collections.abc import Collection, Sequence
from typing import Any

from tdlab.envs.base import Environment

MOST_VARIABLES = 32  # a longer tuple is an image or a board, which reads better whole
_DIMENSIONS = {
    "MountainCar": ["position", "velocity"],
    "CartPole": ["position", "velocity", "angle", "angular velocity"],
    "Acrobot": ["cos θ1", "sin θ1", "cos θ2", "sin θ2", "angular velocity 1", "angular velocity 2"],
}

Columns = dict[str, Sequence[Any]]


def variable_names(env: Environment) -> list[str]:
    """Empty where states have no parts."""
    if env.variables:
        return list(env.variables)
    if env.continuous:
        numbered = [f"dimension {d}" for d in range(len(env.bounds()[0]))]
        return _DIMENSIONS.get(type(env.laws).__name__, numbered)
    if env.model and env.model.layout and env.model.state_labels is None:
        return ["row", "column"]
    # A model's last state is often a terminal one with a label of another kind.
    first = int(env.model.start.argmax()) if env.model else 0
    return _names(env.state_label(first)) if env.n_states else []


def state_columns(env: Environment, rows: Sequence[int]) -> Columns:
    names = variable_names(env)
    return split(list(map(env.state_label, rows)), names) if names else {}


def split(labels: Sequence[Any], names: Sequence[str]) -> Columns:
    """Empty unless every label has a part for each name."""
    if not names or not all(isinstance(label, tuple | dict) and len(label) == len(names) for label in labels):
        return {}
    parts = [label.values() if isinstance(label, dict) else label for label in labels]
    return dict(zip(names, zip(*parts, strict=True) if parts else [()] * len(names), strict=True))


def split_text(labels: Sequence[Any]) -> Columns:
    """The same for tuples that a log holds as text, such as "(3, 0)" or "State(stock=3, regime='low')"."""
    try:
        states = list(map(_from_text, labels))
    except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
        return {}
    return split(states, _names(states[0])) if states else {}


def headed(columns: Columns, taken: Collection[str] = ()) -> Columns:
    """With "state_" before each name that the table has already. Parquet's readers take no account of case."""
    used, renamed = {"state", "action", "value", *taken}, {}
    own = {name.casefold() for name in columns}
    for name, column in columns.items():
        heading = name
        while heading.casefold() in used or (heading != name and heading.casefold() in own):
            heading = f"state_{heading}"
        used.add(heading.casefold())
        renamed[heading] = column
    return renamed


def _names(state: Any) -> list[str]:
    if not isinstance(state, tuple | dict) or len(state) > MOST_VARIABLES:
        return []
    if not all(map(_is_flat, state.values() if isinstance(state, dict) else state)):
        return []
    names = state if isinstance(state, dict) else getattr(state, "_fields", None)
    return list(map(str, names)) if names else [f"state_{i}" for i in range(len(state))]


def _is_flat(part: Any) -> bool:
    return not any(isinstance(each, tuple | list | dict) for each in (part if isinstance(part, tuple) else [part]))


def _from_text(label: Any) -> Any:
    """Only literals are read, so nothing runs."""
    if not (isinstance(label, str) and label.endswith((")", "]", "}"))):
        raise ValueError
    node = ast.parse(label, mode="eval").body
    if isinstance(node, ast.Call) and not node.args:
        return {keyword.arg: ast.literal_eval(keyword.value) for keyword in node.keywords}
    state = ast.literal_eval(node)
    return tuple(state) if isinstance(state, list) else state
