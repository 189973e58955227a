"""A model from a file with a row for each outcome. Its rewards may be in a second one."""

import difflib
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdlab.envs.loaders.kinds import COLUMN_SETTINGS, not_a_model
from tdlab.envs.mdp import BYTES_PER_PAIR, MDP, TOLERANCE, Outcomes
from tdlab.envs.models import named_states, own_model
from tdlab.envs.numbering import Numbering
from tdlab.errors import InputError, one_of, require_room
from tdlab.io.files import FilePath
from tdlab.io.header import find_roles, listed, plain, role_of
from tdlab.io.labelling import UNKNOWN, read_labels
from tdlab.io.labels import loosely
from tdlab.io.sources import read_source
from tdlab.io.table import Table

SETTINGS = ("start", "terminal", "gamma", "limit", "name", "rewards", *COLUMN_SETTINGS)
ONLY_ACTION = "go"
Columns = dict[str, list[int]]


def read_model(path: FilePath, /, **settings: Any) -> MDP:
    for key in settings:
        one_of("model setting", key, SETTINGS)
    given = {key.replace("_", " "): _names(settings.pop(key)) for key in COLUMN_SETTINGS if key in settings}
    rewards = settings.pop("rewards", None)
    table, columns = _open(path, {role: names for role, names in given.items() if role != "reward" or not rewards})
    _require_a_model(table, columns, has_rewards=rewards is not None)

    state_labels, (state, next_state) = _labels(table, columns["state"], columns["next state"])
    action_labels, (action,) = (
        _labels(table, columns["action"]) if "action" in columns else ([ONLY_ACTION], [0 * state])
    )
    probability, *reward = table.numbers(*columns["probability"], *columns.get("reward", []))
    table.refuse((probability < 0) | (probability > 1 + TOLERANCE), columns["probability"][0], "must be from 0 to 1")
    terminated = table.flags(*columns["terminated"]) if "terminated" in columns else np.zeros(table.size, bool)
    if rewards is not None:
        keys = {
            "state": (state_labels, state),
            "action": (action_labels, action),
            "next state": (state_labels, next_state),
        }
        reward = [_rewards_apart(rewards, given, keys)]

    states, actions = len(state_labels), len(action_labels)
    require_room(f"a model with {states:,} states and {actions:,} actions", states * actions * BYTES_PER_PAIR)
    legal = np.zeros((states, actions), bool)
    legal[state, action] = True
    slips = _slips(state_labels, legal.any(axis=1) & (np.bincount(next_state, minlength=states) > 0), settings)
    rule = "another state differs only in case, spacing or the like; correct it, or name it in start= or terminal="
    table.refuse(slips[next_state], columns["next state"][0], rule)
    table.refuse(slips[state], columns["state"][0], rule)
    try:
        arguments = own_model(
            Outcomes(state, action, probability, next_state, reward[0], terminated),
            legal,
            cure="leave out the rows of an illegal action",
            state_labels=state_labels,
            action_labels=action_labels,
            **settings | {"name": str(settings.get("name", Path(path).stem))},
        )
        return MDP(**arguments)
    except InputError as error:
        hint = "; is this a log of episodes rather than a model?" * ("episode" in columns)
        if not hint and "action" not in columns and table.width > sum(map(len, columns.values())):
            hint = "; if a column holds the action, name it with action="
        raise InputError(f"{path}: {error}{hint}") from None


def _names(given: Any) -> list[str]:
    return [str(name) for name in (given if isinstance(given, list | tuple) else [given]) if name not in ("", None)]


def _open(path: FilePath, given: dict[str, list[str]], if_there: bool = False) -> tuple[Table, Columns]:
    """The table, and its columns for each role. With `if_there`, a given name that it lacks is passed over."""
    words = {
        plain(part) for names in given.values() for name in names for part in name.split(",") if not part.isdigit()
    }
    table, columns = read_source(path, lambda cell: role_of(cell) or plain(cell) in words, any_header=True), {}
    for role, names in given.items():
        with suppress(*[InputError] * if_there):
            columns[role] = [column for name in names for column in table.named(role, name)]
    free = {
        column: name for column, name in enumerate(table.header) if not any(column in own for own in columns.values())
    }
    roles = {"state", "action", "next state", "probability", "reward", "terminated", "episode", *["value"] * if_there}
    columns |= {role: [column] for role, column in find_roles(table.source, free, roles - columns.keys()).items()}
    for role in columns.keys() & {"probability", "reward", "terminated"}:
        if len(columns[role]) > 1:
            raise InputError(f"{table.source}: the {role} must be one column, not {len(columns[role])}")
    return table, {role: own for role, own in columns.items() if own}


def _require_a_model(table: Table, columns: Columns, has_rewards: bool) -> None:
    missing = [role for role in ("state", "next state", "probability") if role not in columns]
    if missing == ["probability"] and "reward" in columns:
        raise InputError(
            f"{table.source} has no probability column, so it looks like a log of what happened rather than a model. "
            "A model lists each outcome once, with its probability (1 if it is certain); to learn from a log, use fit"
        )
    if missing:
        raise not_a_model(table.source, f"it has no column for {' or '.join(missing)}, among {listed(table.header)}")
    if "reward" in columns and has_rewards:
        raise InputError(f"{table.source} has rewards of its own, so it takes no second file of them")
    if "reward" not in columns and not has_rewards:
        raise InputError(f"{table.source} has no column for reward; name one with reward=, or a file with rewards=")
    if len(columns["state"]) != len(columns["next state"]):
        raise InputError(f"{table.source}: the state and the next state must span as many columns")
    for name in table.header if "terminated" not in columns else []:
        if difflib.get_close_matches(plain(name), ["terminated", "terminal"], cutoff=0.7):
            raise InputError(f"{table.source}: unknown column {name!r}; did you mean 'terminated'?")


def _labels(table: Table, *roles: list[int]) -> tuple[list[Any], NDArray[Any]]:
    if len(roles[0]) == 1:
        return table.labels(*(column for (column,) in roles))
    labels, codes = read_labels(table, list(roles))
    for own, columns in zip(codes, roles, strict=True):
        table.refuse(own == UNKNOWN, columns[0], "every part of a label is needed")
    return labels, codes


def _rewards_apart(path: Any, given: dict[str, list[str]], keys: dict[str, tuple[list[Any], Any]]) -> NDArray[Any]:
    """Each outcome's reward, from a file that goes by any of state, action and next state. What it leaves out is 0."""
    import pandas as pd

    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a model's rewards= names a second file, not {path!r:.40}")
    table, columns = _open(path, given, if_there=True)
    roles, paid = [role for role in keys if role in columns], columns.get("reward", columns.get("value"))
    if not (roles and paid):
        raise InputError(f"{table.source} needs a reward, and a state, action or next state; {table.contents()}")
    listed_keys = []
    for role in roles:
        labels, (codes,) = _labels(table, columns[role])
        known = {str(label): code for code, label in enumerate(keys[role][0])}
        listed_keys.append(np.array([known.get(str(label), -1) for label in labels])[codes])
        table.refuse(listed_keys[-1] < 0, columns[role][0], f"the model has no such {role.removeprefix('next ')}")
    rows, (rewards,) = pd.MultiIndex.from_arrays(listed_keys), table.numbers(*paid)
    table.refuse(rows.duplicated(), paid[0], f"an earlier row has the same {' and '.join(roles)}")
    places = rows.get_indexer(pd.MultiIndex.from_arrays([keys[role][1] for role in roles]))
    if roles == ["state"]:
        rule = "no step leaves that state; to pay on arriving there, head the column next_state"
        table.refuse(~np.isin(np.arange(table.size), places) & (rewards != 0), paid[0], rule)
    return np.append(rewards, 0.0)[places]


def _slips(labels: list[Any], in_both_columns: NDArray[np.bool_], settings: dict[str, Any]) -> NDArray[np.bool_]:
    """(states,) those that look like a slip of the pen, such as Low for low, which would silently be terminal."""
    if in_both_columns.all() or type(labels[0]) is not str:
        return np.zeros(len(labels), bool)
    loose = list(map(loosely, labels))
    spellings = Counter(loose)
    slips = np.array([spellings[text] > 1 for text in loose]) & ~in_both_columns
    states = Numbering("state", len(labels), labels, speaks_labels=True)
    for setting in "start", "terminal":
        with suppress(InputError):  # probabilities, or a mistake that own_model names
            slips &= ~named_states(setting, settings.get(setting), states)
    return slips
