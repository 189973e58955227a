"""A problem that the user writes as a plain function."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from tdlab.envs.base import Environment
from tdlab.envs.numbering import Labels
from tdlab.envs.spaces import Coding, Points, brief
from tdlab.errors import InputError, as_reward, count, flag, number, require_room
from tdlab.usercode.reading import Reading
from tdlab.usercode.twin import UserCode


class Simulator(Environment):
    """`step(state, action, rng)` returns (next_state, reward, terminated), drawing any chance from `rng`.

    Args:
        start: A state, a list of equally likely ones, or a function of `rng`.
        states: How many, a range, or for states that are tuples, a tuple of those. For a float, (low, high), and
            for tuples of floats, one of those for each.
        actions: How many, or the actions themselves.
        legal: A function of a state that lists its legal actions, or gives a true or false for each.
        limit: Cut episodes off after this many steps.
        continuing: True for a task that never ends.
    """

    has_table = True

    def __init__(
        self,
        step: Callable[[Any, Any, np.random.Generator], tuple[Any, float, bool]],
        *,
        start: Any = None,
        states: Any,
        actions: int | Sequence[Any],
        legal: Callable[[Any], Any] | None = None,
        limit: int | None = None,
        continuing: bool = False,
        gamma: float = 0.99,
        name: str | None = None,
    ) -> None:
        require_signature("step", step, "state", "action", "rng")
        self.function, self.legal, self.name = step, legal, name or getattr(step, "__name__", "simulator")
        self.gamma, self.limit = number("gamma", gamma, 0, 1), None if limit is None else count("limit", limit, 1)
        self.continuing, self.masked = flag("continuing", continuing) and limit is None, legal is not None

        self.tupled = isinstance(states, tuple | list | spaces.Box)
        if isinstance(states, tuple | list) and states and isinstance(states[0], tuple | list):
            states, self.tupled = _box(states), len(states) > 1 or not isinstance(start, float | int)
        elif isinstance(states, tuple | list) and len(states) == 2 and all(type(bound) is float for bound in states):
            states, self.tupled = _box([states]), False
        self.continuous = isinstance(states, spaces.Box)
        if isinstance(states, spaces.Box):
            if legal is not None or start is None:
                raise InputError("a simulator with continuous states needs start=, and cannot take legal=")
            bare = spaces.Box(states.low.min(), states.high.max(), (), np.float64)
            self.observation_space, self.points = states if self.tupled else bare, Points(states)
        else:
            digits = [_digit(size) for size in (states if isinstance(states, tuple | list) else [states])]
            self.observation_space = spaces.Tuple(digits) if self.tupled else digits[0]
            self.coding = Coding(self.observation_space, "state")
        listed = isinstance(actions, Sequence | np.ndarray) and not isinstance(actions, str)
        self.actions: Any = list(actions) if listed else range(count("actions", actions, 1))  # type: ignore[arg-type]
        self.n_states, self.n_actions = (
            0 if self.continuous else self.coding.size,
            count("the number of actions", len(self.actions), 1),
        )
        require_room(
            f"a table of {self.n_states:,} states by {self.n_actions:,} actions",
            self.n_states * self.n_actions * 8 * self.has_table,
        )
        self.action_space = (
            Labels(self.actions, self.n_actions, self.actions.__getitem__)
            if listed
            else spaces.Discrete(self.n_actions)
        )
        self._columns = {action: column for column, action in enumerate(self.actions)}

        if legal is not None:
            require_signature("legal", legal, "state")
        if callable(start):
            require_signature("start", start, "rng")
        else:
            several = isinstance(start, list | range) and not (self.tupled and np.ndim(start) == 1)
            given = [self.coding.member(0)] if start is None else start if several else [start]
            start = tuple(self.state_label(self.state_index(state)) for state in given)
            count("the number of starts", len(start), 1)
        self.start = start
        self.route, self.code = "compiled on first use", UserCode(self.name)
        self._legal_as_read: Reading | None = None
        self._state: int | None = None
        self._elapsed = 0
        self.read_legal()

    def state_index(self, observation: Any) -> int:
        if self.continuous:
            return self.points.index(observation)
        if type(observation) is int and not self.tupled and observation in (allowed := self.coding.ranges[0]):
            return observation - allowed.start
        return self.coding.number(observation)

    def action_index(self, action: Any) -> int:
        try:
            return self._columns[action]
        except (KeyError, TypeError):
            raise InputError(f"action {brief(action)} is not in {brief(self.actions)}") from None

    def action_at(self, column: int) -> Any:
        return self.actions[column]

    def state_label(self, state: int) -> Any:
        if self.continuous:
            return self.points.label(state) if self.tupled else self.points.label(state)[0]
        return self.coding.member(int(state)) if self.tupled else self.coding.ranges[0][state]

    action_label = action_at  # type: ignore[assignment]

    def read_legal(self) -> None:
        """Bring `mask` up to date. Only a function that reads nothing but unchanged plain data is not called again."""
        if self.legal is None or ((reading := Reading(self.legal)) == self._legal_as_read and not reading.obstacles):
            return
        mask = np.zeros((self.n_states, self.n_actions), bool)
        for row in range(self.n_states):
            allowed = list(self.legal(state := self.state_label(row)))
            try:
                if len(allowed) == self.n_actions and all(isinstance(each, bool | np.bool_) for each in allowed):
                    mask[row] = allowed
                else:
                    mask[row, list(map(self.action_index, allowed))] = True
            except InputError as error:
                raise InputError(f"{self.name}: legal({state!r}): {error}") from None
        self.mask, self._legal_as_read = self.mask if np.array_equal(mask, self.mask) else mask, reading

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_legal_as_read": None}

    def first_row(self, rng: np.random.Generator) -> int:
        state = self.start(rng) if callable(self.start) else self.start[rng.integers(len(self.start))]
        try:
            return self._live(self.state_index(state))
        except InputError as error:
            raise InputError(f"{self.name}: at the start, {error}") from None

    def transition(self, row: int, column: int, rng: np.random.Generator) -> tuple[int, float, bool]:
        """One checked step, from row to row."""
        state, action = self.state_label(row), self.actions[column]
        result = self.function(state, action, rng)
        try:
            if not isinstance(result, tuple | list) or len(result) != 3:
                raise InputError(f"it must return (next_state, reward, terminated), not {brief(result)}")
            reward = as_reward(result[1])
            if result[2]:  # nothing follows, so this state need not be in range
                return (self.state_index(result[0]) if self._holds(result[0]) else row), reward, True
            return self._live(self.state_index(result[0])), reward, False
        except InputError as error:
            raise InputError(f"{self.place(state, action)}: {error}") from None

    def place(self, state: Any, action: Any) -> str:
        return f"{self.name}({state!r}, {action!r}, rng)"

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._elapsed = self.first_row(self.np_random), 0
        return self.state_label(self._state), self._info(self._state)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise InputError("no episode is under way; call reset() before step()")
        row, reward, terminated = self.transition(self._state, self.action_index(action), self.np_random)
        self._state, self._elapsed = None if terminated else row, self._elapsed + 1
        return self.state_label(row), reward, terminated, self._elapsed >= (self.limit or math.inf), self._info(row)

    def _holds(self, state: Any) -> bool:
        try:
            return self.state_index(state) is not None
        except InputError:
            return False

    def _live(self, row: int) -> int:
        if self.mask is not None and not self.mask[row].any():
            raise InputError(f"state {self.state_label(row)!r} has no legal action, yet the episode goes on")
        return row


def _box(bounds: Any) -> spaces.Box:
    try:
        low, high = np.array(bounds, float).T
        return spaces.Box(low, high, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"states needs a (low, high) for every dimension, not {brief(bounds)}") from None


def _digit(size: Any) -> spaces.Discrete[Any]:
    if isinstance(size, range) and size.step == 1 and len(size):
        return spaces.Discrete(len(size), start=size.start)
    return spaces.Discrete(count("states", size, 1))


def require_signature(name: str, function: Any, *parameters: str) -> None:
    try:
        inspect.signature(function).bind(*parameters)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a function of ({', '.join(parameters)})") from None
