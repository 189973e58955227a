"""A model from a CSV file, with a row for each outcome."""

import difflib
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdlab.envs.mdp import BYTES_PER_PAIR, MDP, TOLERANCE, Outcomes
from tdlab.envs.models import named_states, own_model
from tdlab.envs.numbering import Numbering
from tdlab.errors import InputError, one_of, require_room
from tdlab.io.files import FilePath
from tdlab.io.header import cells_of, find_roles, find_start, listed, plain, role_of
from tdlab.io.labels import loosely
from tdlab.io.opening import open_table, table_text
from tdlab.io.table import Table

COLUMNS = ("state", "action", "next state", "probability", "reward")
SETTINGS = ("start", "terminal", "gamma", "limit", "name")


def has_named_columns(path: FilePath) -> bool:
    """Whether a file is a table rather than a map, whose cells may be the letters S, A and R."""
    path = os.path.expanduser(path)  # noqa: PTH111  (Path's own methods raise on odd names)
    start = find_start(table_text(path)) if os.path.isfile(path) else None  # noqa: PTH113
    names = [cell for cell in cells_of(start.text) if role_of(cell)] if start else []
    return len(names) > 1 and any(len(name) > 1 for name in names)


def read_model(path: FilePath, /, **settings: Any) -> MDP:
    for key in settings:
        one_of("model setting", key, SETTINGS)
    with open_table(Path(path).expanduser()) as table:
        columns = _columns(table)
        state_labels, (state, next_state) = table.labels(columns["state"], columns["next state"])
        action_labels, (action,) = table.labels(columns["action"])
        probability, reward = table.numbers(columns["probability"], columns["reward"])
        table.refuse((probability < 0) | (probability > 1 + TOLERANCE), columns["probability"], "must be from 0 to 1")
        terminated = table.flags(columns["terminated"]) if "terminated" in columns else np.zeros(table.size, bool)

        states, actions = len(state_labels), len(action_labels)
        require_room(f"a model with {states:,} states and {actions:,} actions", states * actions * BYTES_PER_PAIR)
        legal = np.zeros((states, actions), bool)
        legal[state, action] = True
        slips = _slips(state_labels, legal.any(axis=1) & (np.bincount(next_state, minlength=states) > 0), settings)
        rule = "another state differs only in case, spacing or the like; correct it, or name it in start= or terminal="
        table.refuse(slips[next_state], columns["next state"], rule)
        table.refuse(slips[state], columns["state"], rule)
    try:
        arguments = own_model(
            Outcomes(state, action, probability, next_state, reward, terminated),
            legal,
            cure="leave out the rows of an illegal action",
            state_labels=state_labels,
            action_labels=action_labels,
            **settings | {"name": str(settings.get("name", Path(path).stem))},
        )
        return MDP(**arguments)
    except InputError as error:
        log = "episode" in columns
        raise InputError(f"{path}: {error}" + "; is this a log of episodes rather than a model?" * log) from None


def _columns(table: Table) -> dict[str, int]:
    columns = find_roles(table.source, dict(enumerate(table.header)), [*COLUMNS, "terminated", "episode"])
    if "probability" not in columns and "reward" in columns:
        raise InputError(
            f"{table.source} has no probability column, so it looks like a log of what happened rather than a model. "
            "A model lists each outcome once, with its probability (1 if it is certain)"
        )
    if missing := [role for role in COLUMNS if role not in columns]:
        raise InputError(
            f"{table.source} has no column for {' or '.join(missing)}; a model needs {', '.join(COLUMNS)}, "
            f"and this has {listed(table.header)}"
        )
    for name in table.header if "terminated" not in columns else []:
        if difflib.get_close_matches(plain(name), ["terminated", "terminal"], cutoff=0.7):
            raise InputError(f"{table.source}: unknown column {name!r}; did you mean 'terminated'?")
    return columns


def _slips(labels: list[Any], in_both_columns: NDArray[np.bool_], settings: dict[str, Any]) -> NDArray[np.bool_]:
    """(states,) those that look like a slip of the pen, such as Low for low, which would silently be terminal."""
    if in_both_columns.all() or type(labels[0]) is int:
        return np.zeros(len(labels), bool)
    loose = list(map(loosely, labels))
    spellings = Counter(loose)
    slips = np.array([spellings[text] > 1 for text in loose]) & ~in_both_columns
    states = Numbering("state", len(labels), labels, speaks_labels=True)
    for setting in "start", "terminal":
        with suppress(InputError):  # probabilities, or a mistake that own_model names
            slips &= ~named_states(setting, settings.get(setting), states)
    return slips
