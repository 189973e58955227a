"""A table of values or a policy from a file, laid out for an environment."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tdlab.envs.base import Environment
from tdlab.envs.columns import headed, state_columns, variable_names
from tdlab.errors import InputError, one_of
from tdlab.io.files import FilePath
from tdlab.io.header import find_roles, listed, plain, role_of
from tdlab.io.labels import unguarded

if TYPE_CHECKING:
    from tdlab.io.table import Table

Array = NDArray[Any]

_Q_COLUMN = re.compile(r"\s*q\s*[:_ -]\s*(?!val(?:ue)?\s*$)(.+)", re.IGNORECASE)
_INDEX_NAMES = ("", "index", "unnamed0")  # as pandas writes its index
_DIRECTIONS = [
    names.split() for names in ("up north u n ↑ ^", "right east r e → >", "down south d s ↓ v", "left west l w ← <")
]


def read_table(path: FilePath, env: Environment, use: str = "check") -> Array:
    """A .npy or CSV file as a (states, actions) or (states,) array, in the environment's own order.

    `use` is check, q0, policy or behavior. It decides what to take from a file that holds both values and actions.
    """
    from tdlab.io.sources import read_source  # pandas is slow to import

    one_of("use", use, ["check", "q0", "policy", "behavior"])
    file = Path(path).expanduser()
    if file.suffix.lower() == ".npy":
        return _shaped(read_npy(file), env)
    actions = _Names("action", env)
    variables = list(headed(dict.fromkeys(variable_names(env), ())))
    table = read_source(file, lambda name: role_of(name) or actions.heads(name) or name in variables)
    return _Reader(table, env, actions, variables, use).read()


def read_npy(path: Path) -> Array:
    try:
        table = np.lib.format.open_memmap(path, "r")  # never unpickles, and checks the shape against the file's size
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except Exception:  # a damaged header fails in many ways
        table = None
    if table is None or table.dtype.kind not in "biuf":
        raise InputError(f"{path} is not a whole .npy file of plain numbers; save a numeric array with numpy.save")
    return np.array(table, float)


def _shaped(table: Array, env: Environment) -> Array:
    """For a grid, numbers may go by row and column."""
    if env.model and env.model.layout and table.shape[:2] == env.model.layout.shape:
        return table.reshape(env.n_states, *table.shape[2:])
    if table.shape in ((env.n_states, 1), (1, env.n_states)) and table.shape != (env.n_states, env.n_actions):
        return table.ravel()
    return table


def _loose(label: Any) -> str:
    return re.sub(r"[\s_()\[\]]|\.0+$", "", str(label)).casefold()


class _Names:
    """Finds states or actions by the text of their labels, or else by their numbers."""

    def __init__(self, kind: str, env: Environment) -> None:
        self.kind, self.size = kind, env.n_states if kind == "state" else env.n_actions
        self.labels = [str(label) for label in map(getattr(env, f"{kind}_label"), range(self.size))]
        self.exact = {label.strip(): index for index, label in enumerate(self.labels)}
        self.loose: dict[str, int] = {}
        for index, label in enumerate(map(_loose, self.labels)):
            self.loose[label] = -1 if label in self.loose else index
        if kind == "action" and all(self.loose.keys() & names[:2] for names in _DIRECTIONS):
            for names in _DIRECTIONS:  # so that N, S, E, W are never taken in another order
                self.loose = dict.fromkeys(names, self.loose.get(names[0], self.loose.get(names[1], -1))) | self.loose
        self.own = bool(env.model and env.model.speaks_labels)

    def find(self, label: Any) -> int:
        """-1 if there is none."""
        found = self.exact.get(str(label))
        return self.loose.get(_loose(label), -1) if found is None else found

    def find_all(self, labels: Sequence[Any]) -> Array:
        """All by label or all by number. Among a user's own labels, only the full count from 0 passes for numbers."""
        found = np.array([self.find(label) for label in labels], int)
        if (found < 0).any():
            texts = [_loose(label) for label in labels]
            numbers = np.array([int(text) if re.fullmatch(r"0|[1-9]\d{0,9}", text) else -1 for text in texts])
            numbers[numbers >= self.size] = -1
            if np.array_equal(numbers, np.arange(self.size)) or (not self.own and found.max() < 0):
                return numbers
        return found

    def heads(self, name: str) -> bool:
        """Whether a cell shows its line to be a header. A number may be data."""
        return bool(_Q_COLUMN.match(name)) or (re.search(r"[^\d\s.,+-]", name) is not None and self.find(name) >= 0)


class _Reader:
    def __init__(self, table: "Table", env: Environment, actions: _Names, variables: list[str], use: str) -> None:
        self.table, self.env, self.actions, self.variables, self.use = table, env, actions, variables, use
        self.legal = env.legal_pairs()
        self.needed = self.legal & (env.model.reachable[:, None] if env.model else use != "q0")
        self.skipped = 0  # rows, where the first turns out to be a header of numbers

    def read(self) -> Array:
        table = self.table
        if not table.header:
            return self._unnamed()
        others = dict(enumerate(map(unguarded, table.header)))
        variables = self._variable_columns(list(others.values()))
        others = {column: name for column, name in others.items() if column not in variables}
        wide = self._action_columns(others)
        others = {column: name for column, name in others.items() if column not in wide.values()}
        roles = find_roles(table.source, others, ["state", "action", "policy", "value", "probability"])
        index = roles.get("state", 0 if 0 in others and plain(others[0]) in _INDEX_NAMES else None)
        action, value = roles.get("action", roles.get("policy")), roles.get("value", roles.get("probability"))
        if not wide and action is None and value is None:
            wide = self._by_position({column: name for column, name in others.items() if column != index and name})
        states = self._by_variables(variables) if variables and "state" not in roles else self._states(index)

        if wide and (action is None or self.use in ("check", "q0")):
            if self.use == "check" and self.env.model is None and action is not None and value is not None:
                self._excuse_unvisited(states)
            return self._wide(states, wide)
        if action is None:
            assert value is not None
            if self.use != "q0":
                raise InputError(f"{table.source} holds only the values of states, which do not say how to act")
            self._once(states)
            return self._filled(states, table.numbers(value, finite=False)[0], self.needed.any(axis=1))
        repeats = len(np.unique(states)) < len(states)
        if value is not None and (repeats or self.use == "q0"):
            return self._long(states, action, value, "value" not in roles)
        if self.use == "q0":
            raise InputError(f"{table.source} holds a policy, but q0 needs values")
        return self._policy(states, action)

    def _excuse_unvisited(self, states: Array) -> None:
        """With no model, an agent's table lists only the states that it visited."""
        left_out = ~np.isin(np.arange(self.env.n_states), states)
        self.needed = self.needed & ~left_out[:, None]
        if unknown := np.count_nonzero(left_out & self.env.find_model().reachable):
            message = "%s leaves out %s of the states that can be reached, so every action there counts as worth 0."
            logging.getLogger("tdlab").warning(message, self.table.source, f"{unknown:,}")

    def _variable_columns(self, header: list[str]) -> list[int]:
        """They are set aside first, since a variable may have any name, such as v or q_1."""
        size = len(self.variables)
        if header[0] == "state" and header[size + 1 : size + 4] == ["action", "value", "count"]:
            return list(range(1, size + 1))  # a fit's table, with the log's names for them
        are_there = set(self.variables) <= set(header) and set(header) - {"state", *self.variables}
        return list(map(header.index, self.variables)) if are_there else []

    def _by_variables(self, columns: list[int]) -> Array:
        """The state in each row, from a column for each of its variables."""
        rows = np.flatnonzero(self.legal.any(axis=1)).tolist()
        known: dict[tuple[str, ...], int] = {}
        for states in range(self.env.n_states), rows:  # terminal states may have labels of another kind
            if own := state_columns(self.env, states):
                for row, parts in zip(states, zip(*own.values(), strict=True), strict=True):
                    key = tuple(map(_loose, parts))
                    known[key] = -1 if key in known else row
                break
        texts = []
        for column in columns:
            labels, (codes,) = self.table.labels(column, empty=True)
            texts.append(np.array(list(map(_loose, labels)), object)[codes])
        found = np.array([known.get(key, -1) for key in zip(*texts, strict=True)])
        if (found < 0).any():
            place = self.table.place(int(found.argmin()))
            raise InputError(f"{place}: {self.env.name} has no state with these values of {listed(self.variables)}")
        return found

    def _action_columns(self, header: dict[int, str]) -> dict[int, int]:
        """The column of each action, where the header names them."""
        marked = {column: match[1] for column, name in header.items() if (match := _Q_COLUMN.match(name))}
        names = marked or {column: name for column, name in header.items() if self.actions.find(name) >= 0}
        for column in [column for column, name in names.items() if role_of(name) and not marked]:
            twins = [other for other in names if self.actions.find(names[other]) == self.actions.find(names[column])]
            if len(twins) > 1:  # s is then the state, or v a value
                del names[column]
        if not marked and len(names) < self.actions.size:
            return {}
        found = self.actions.find_all(list(names.values())).tolist()
        if sorted(found) != list(range(self.actions.size)):
            raise self._wrong_columns(self.table.header)
        return dict(zip(found, names, strict=True))

    def _by_position(self, names: dict[int, str]) -> dict[int, int]:
        """Columns such as a0, a1, ... go by their numbers, and those that name no action by their order."""
        digits = [int(match[1]) if (match := re.fullmatch(r"\D*(\d{1,9})", name)) else -1 for name in names.values()]
        if len(names) == self.actions.size and max(digits) < 0 and max(map(self.actions.find, names.values())) < 0:
            message = "%s: the columns %s were taken as the actions %s, in that order."
            logging.getLogger("tdlab").warning(
                message, self.table.source, listed([*names.values()]), listed(self.actions.labels)
            )
            return dict(enumerate(names))
        if len(names) != self.actions.size or min(digits) < 0 or len(set(digits)) != len(digits):
            raise self._wrong_columns(self.table.header)
        return dict(enumerate(column for _, column in sorted(zip(digits, names, strict=True))))

    def _wrong_columns(self, header: list[str]) -> InputError:
        return InputError(
            f"{self.table.source} needs the columns state and action, or one for each of {listed(self.actions.labels)}"
            f"; it has {listed(header)}"
        )

    def _unnamed(self) -> Array:
        """Bare numbers, perhaps with the first row and column that pandas adds."""
        table, env = self.table, self.env
        grid = env.model.layout.shape if env.model and env.model.layout else None
        shapes = [(env.n_states, env.n_actions), (env.n_states, 1), (1, env.n_states), grid]
        first = [table.cell(0, column).strip() for column in range(table.width)]
        if not first[-1] and table.labels(table.width - 1, empty=True)[0] == [""]:
            first.pop()  # every line ends with a separator
        width = len(first)
        indexed = width > 1 and not first[0] and all(first[1:])
        if (table.size, width) in shapes and not (indexed and first[1:] == _counting(width - 1)):
            numbers = table.numbers(*range(width), finite=False).T
            if width == 2 and env.n_states > 2 and np.array_equal(numbers[:, 0], np.arange(table.size)):
                raise InputError(f"{table.source} could hold states and actions, or two values a state; add a header")
            if width > 1 and first == _counting(width) and (np.floor(numbers) < numbers).any():
                raise InputError(f"{table.place(0)} looks like a header, and then a row is missing")
            return _shaped(numbers, env)

        indexed |= width - 1 in (env.n_actions, 1) and width != env.n_actions
        names, columns = first[indexed:], range(indexed, width)
        by_action = self.actions.find_all(names).tolist() if len(names) == env.n_actions else []
        counts = names == _counting(len(names))
        self.skipped = int((counts or sorted(by_action) == list(range(env.n_actions))) and not (indexed and first[0]))
        if indexed and not (first[0] or self.skipped):
            raise self._wrong_columns(first)
        if indexed and len(names) == env.n_actions:
            order = by_action if self.skipped else range(env.n_actions)
            return self._wide(self._states(0), dict(zip(order, columns, strict=True)))
        if indexed and len(names) == 1:
            states = self._states(0)
            if self.use != "q0":
                return self._policy(states, 1)
            self._once(states)
            return self._filled(states, table.numbers(1, finite=False)[0, self.skipped :], self.needed.any(axis=1))
        numbers = table.numbers(*columns, finite=False).T[self.skipped :]
        return _shaped(numbers[:, np.argsort(by_action)] if self.skipped and by_action else numbers, env)

    def _states(self, column: int | None) -> Array:
        if column is not None:
            return self._indices(column, _Names("state", self.env))
        if self.table.size != self.env.n_states:
            raise InputError(
                f"{self.table.source} has {self.table.size:,} rows and no state column, "
                f"but {self.env.name} has {self.env.n_states:,} states"
            )
        return np.arange(self.table.size)

    def _indices(self, column: int, names: _Names, idle: Any = False) -> Array:
        """The state or action in each row. In an `idle` row it may be anything, and is -1."""
        labels, (codes,) = self.table.labels(column, empty=True)
        codes = codes[self.skipped :]
        read = ~np.broadcast_to(idle, codes.shape)
        used, found = np.unique(codes[read]), np.full(len(labels), -1)
        texts = [labels[code] for code in used]
        order = sorted(range(len(texts)), key=lambda i: (len(_loose(texts[i])), _loose(texts[i])))
        found[used[order]] = names.find_all([texts[i] for i in order])
        self._refuse(read & (found[codes] < 0), column, f"the {names.kind}s are {listed(names.labels)}")
        return np.where(read, found[codes], -1)

    def _wide(self, states: Array, columns: dict[int, int]) -> Array:
        self._once(states)
        values = self.table.numbers(*(columns[action] for action in sorted(columns)), finite=False)
        return self._filled(states, values.T[self.skipped :], self.needed)

    def _long(self, states: Array, action: int, value: int, probabilities: bool) -> Array:
        actions = self._indices(action, self.actions)
        self._once(states * self.env.n_actions + actions, "state and action")
        values = self.table.numbers(value, finite=False)[0]
        return self._filled((states, actions), values, self.needed & (not probabilities))

    def _policy(self, states: Array, column: int) -> Array:
        self._once(states)
        actions = self._indices(column, self.actions, idle=~self.needed.any(axis=1)[states] & self._blank(column))
        live = self.legal.any(axis=1)[states] & (actions >= 0)
        self._refuse(live & ~self.legal[states, actions], column, "that action is not legal in this state")
        chosen = np.where(actions < 0, self.legal.argmax(axis=1)[states], actions)
        policy = self._filled(states, chosen, self.needed.any(axis=1), "action")
        return np.where(np.isin(np.arange(len(policy)), states), policy, self.legal.argmax(axis=1))

    def _blank(self, column: int) -> Array:
        """Rows that name no action, as a terminal state's may: with nothing, -1 or a mark."""
        labels, (codes,) = self.table.labels(column, empty=True)
        blank = [self.actions.find(label) < 0 and not _loose(label).isdigit() for label in labels]
        return np.array(blank)[codes[self.skipped :]]

    def _filled(self, where: Any, values: Array, needed: Array, what: str = "value") -> Array:
        """What is missing is 0, provided that it can never matter."""
        filled = np.full(needed.shape, np.nan)
        filled[where] = values
        if self.env.model is None and (needed & np.isnan(filled)).any():
            with suppress(InputError):  # a simulator can work out which states matter
                needed = (needed.T & self.env.find_model().reachable).T
        for state, *action in np.argwhere(needed & np.isnan(filled))[:1].tolist():
            pair = "".join(f", action {self.env.action_label(column)!r}" for column in action)
            raise InputError(f"{self.table.source} has no {what} for state {self.env.state_label(state)!r}{pair}")
        return np.where(np.isnan(filled), 0, filled)

    def _once(self, keys: Array, what: str = "state") -> None:
        again = np.ones(len(keys), bool)
        again[np.unique(keys, return_index=True)[1]] = False
        if again.any():
            place = self.table.place(int(again.argmax()) + self.skipped)
            raise InputError(f"{place}: an earlier row has the same {what}")

    def _refuse(self, bad: Array, column: int, rule: str) -> None:
        self.table.refuse(np.pad(bad, (self.skipped, 0)), column, rule)


def _counting(size: int) -> list[str]:
    return list(map(str, range(size)))
