"""A problem that the user writes as a plain function."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from tdlab.envs import pilot, variables
from tdlab.envs.base import Environment
from tdlab.envs.mdp import MDP
from tdlab.envs.numbering import Labels
from tdlab.envs.spaces import Coding, short_repr
from tdlab.errors import InputError, as_reward, count, flag, number, require_room
from tdlab.usercode.binding import signature
from tdlab.usercode.reading import Reading
from tdlab.usercode.twin import UserCode


class Simulator(Environment):
    """A problem that is given by one step: `step(state, action, rng)` returns (next_state, reward, terminated).

    Args:
        step: The function. It draws any chance from `rng`, a NumPy generator.
        start: A state, a list of equally likely ones, or a function of `rng`.
        states: How many, a range, a list of labels, or for a float (low, high). For states that are tuples, a tuple of
            counts and ranges, or of bounds. A dict gives each variable a name, and may mix all these kinds. If it is
            left out, the states that can be reached from `start` are found.
        actions: How many, or the actions themselves.
        legal: A function of a state that lists its legal actions, or gives a true or false for each.
        limit: Cut episodes off after this many steps.
        continuing: True for a task that never ends.
        gamma: The discount that methods use when they are given none. Without it, a task that never ends is judged by
            its reward per step, one whose episodes must end by their total reward, and any other by a discount of 0.99.
        name: What outputs call it.

    Example:
        >>> def step(place, action, rng):
        ...     place = max(place + (1 if action and rng.random() < 0.8 else -1), 0)
        ...     return place, -1.0, place == 5
        >>> env = td.Simulator(step, states=6, actions=2)
    """

    starts_anywhere = True

    def __init__(
        self,
        step: Callable[[Any, Any, np.random.Generator], tuple[Any, float, bool]],
        *,
        start: Any = None,
        states: Any = None,
        actions: int | Sequence[Any],
        legal: Callable[[Any], Any] | None = None,
        limit: int | None = None,
        continuing: bool = False,
        gamma: float | None = None,
        name: str | None = None,
    ) -> None:
        require_signature("step", step, "state", "action", "rng")
        self.function, self.legal, self.name = step, legal, name or getattr(step, "__name__", "simulator")
        self.limit = None if limit is None else count("limit", limit, 1)
        self.given_gamma = None if gamma is None else number("gamma", gamma, 0, 1)
        self.per_step = gamma is None and flag("continuing", continuing)
        self.continuing, self.masked = flag("continuing", continuing) and limit is None, legal is not None
        listed = isinstance(actions, Sequence | np.ndarray) and not isinstance(actions, str)
        self.actions: Any = list(actions) if listed else range(count("actions", actions, 1))  # type: ignore[arg-type]
        self.n_actions = count("the number of actions", len(self.actions), 1)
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
        self.route, self.code = "compiled on first use", UserCode(self.name)
        self.scripted_code = UserCode(self.name)  # the same function, compiled to follow each path of its draws
        self._legal_as_read: Reading | None = None
        self._modelled: Any = None  # what its model was made from, with what effort, and the model
        self._state: int | None = None
        self._elapsed = 0

        self.states: Any = self._found(start) if states is None else variables.declared(states, start)
        self.continuous, self.n_states, self.observation_space = (
            self.states.continuous,
            self.states.size,
            self.states.space,
        )
        self.variables = self.states.names
        if self.continuous and (legal is not None or start is None):
            raise InputError("a simulator with continuous states needs start=, and cannot take legal=")
        table = f"a table of {self.n_states:,} states by {self.n_actions:,} actions"
        require_room(table, self.n_states * self.n_actions * 8)
        self.start = self._starts(start)
        self.read_legal()

    @cached_property
    def gamma(self) -> float:  # type: ignore[override]
        """The discount that methods use when they are given none."""
        if self.given_gamma is not None:
            return self.given_gamma
        return 1.0 if not self.per_step and pilot.has_total(self) else Environment.gamma

    def _starts(self, start: Any) -> Any:
        if callable(start):
            return start
        tupled = getattr(self.states, "tupled", False)
        given = [self.state_label(0)] if start is None else variables.starts(start, tupled)
        return tuple(self.state_label(self.state_index(state)) for state in given)

    def _found(self, start: Any) -> variables.States:
        """The states that can be reached. Whole numbers can be searched by compiled code, and others in Python."""
        from tdlab.envs.enumeration.exploring import TooLarge, explore

        if start is None:
            raise InputError("a simulator needs start=, from which its states are found, or states=")
        self.n_states, self.states = 0, variables.Appearing()
        self.start = self._starts(start)
        if roomy := variables.roomy(self.state_label(self.first_row(np.random.default_rng(0)))):
            self.states = roomy
            try:
                return variables.around(list(map(self.state_label, explore(self).rows.tolist())))
            except TooLarge as error:
                raise InputError(f"{error}; keep them within bounds, and give states=") from None
            except InputError:  # not all its states are whole numbers
                self.states = variables.Appearing()
        return variables.around(list(map(self.state_label, explore(self).rows.tolist())))

    @property
    def coding(self) -> Coding:
        return self.states.coding

    def bounds(self) -> tuple[Any, Any]:
        return (self.states.box.low, self.states.box.high) if self.continuous else super().bounds()

    def coordinates(self) -> Any:
        if self.states.is_plain:
            return super().coordinates()
        return np.column_stack(np.unravel_index(np.arange(self.n_states), list(map(len, self.coding.ranges)))).astype(
            float
        )

    def find_model(self, effort: float = 1.0, progress: bool | None = None, sampled: bool = True) -> Any:
        from tdlab.envs.enumeration.exploring import explore
        from tdlab.envs.enumeration.model import SimulatorModel

        if self.continuous:
            raise InputError(
                f"{self.name} has continuous states, so it has no model to solve; evaluate it by simulation"
            )
        self.read_legal()
        reading = Reading(self.function, self.start, self.mask)
        known, spent, model = self._modelled or [None] * 3
        if reading != known or reading.obstacles or (model.samples and effort > spent):
            self._modelled = reading, effort, (model := SimulatorModel(self, explore(self, effort, progress, sampled)))
        if model.samples and not sampled:
            raise InputError(f"{self.name} has no exact model, as {model.why_sampled}")
        return model

    def as_model(self, *, progress: bool | None = None) -> MDP:
        """Its exact model, as a `td.MDP`. That learns at full speed, even if `step` cannot be compiled.

        Args:
            progress: Whether to show a bar. By default a long search does, in a terminal or a notebook.

        Example:
            >>> env = td.Simulator(lambda state, action, rng: (0, action * rng.integers(7), True), states=1, actions=2)
            >>> agent = td.QLearning(env.as_model())
        """
        return self.find_model(progress=progress, sampled=False).standalone()

    def following(self, policy: Callable[[Any], Any]) -> "Simulator":
        """The same problem with one action, which is to do as `policy` says.

        Args:
            policy: A function from a state to an action.

        Example:
            >>> env = td.Simulator(lambda x, a, rng: (x + a, -1.0, x > 1), start=0.0, states=(0.0, 3.0), actions=2)
            >>> followed = env.following(lambda x: 1)
        """
        step, facts = self.function, {name: getattr(self, name) for name in ("limit", "name")}
        facts |= {"continuing": self.continuing or self.per_step, "gamma": None if self.per_step else self.gamma}
        start = self.start if callable(self.start) else list(self.start)
        return Simulator(
            lambda state, action, rng: step(state, policy(state), rng),
            start=start,
            states=self.states,
            actions=1,
            **facts,
        )

    def state_index(self, observation: Any) -> int:
        return self.states.index(observation)

    def action_index(self, action: Any) -> int:
        try:
            return self._columns[action]
        except KeyError, TypeError:
            raise InputError(f"action {short_repr(action)} is not in {short_repr(self.actions)}") from None

    def action_at(self, column: int) -> Any:
        return self.actions[column]

    def state_label(self, state: int) -> Any:
        return self.states.label(state)

    action_label = action_at  # type: ignore[assignment]

    def read_legal(self) -> None:
        """Bring `mask` up to date. Only a function that reads nothing but unchanged plain data is not called again."""
        if self.legal is None or ((reading := Reading(self.legal)) == self._legal_as_read and not reading.obstacles):
            return
        mask = self._allowed(range(self.n_states))
        self.mask, self._legal_as_read = self.mask if np.array_equal(mask, self.mask) else mask, reading

    def _allowed(self, rows: Sequence[int]) -> Any:
        assert self.legal
        mask = np.zeros((len(rows), self.n_actions), bool)
        for place, row in enumerate(rows):
            allowed = list(self.legal(state := self.state_label(row)))
            try:
                if len(allowed) == self.n_actions and all(isinstance(each, bool | np.bool_) for each in allowed):
                    mask[place] = allowed
                else:
                    mask[place, list(map(self.action_index, allowed))] = True
            except InputError as error:
                raise InputError(f"{self.name}: legal({state!r}): {error}") from None
        return mask

    def legal_in(self, rows: Any) -> Any:
        """[state, action], for states in which an episode goes on."""
        mask = self._allowed(rows.tolist()) if self.mask is None else self.mask[rows]
        for row in rows[~mask.any(axis=1)]:
            raise self._no_action(int(row))
        return mask

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_legal_as_read": None, "_modelled": None}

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
                raise InputError(f"it must return (next_state, reward, terminated), not {short_repr(result)}")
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
            raise self._no_action(row)
        return row

    def _no_action(self, row: int) -> InputError:
        return InputError(f"state {self.state_label(row)!r} has no legal action, yet the episode goes on")


def require_signature(name: str, function: Any, *parameters: str) -> None:
    try:
        signature(function).bind(*parameters)
    except TypeError, ValueError:
        raise InputError(f"{name} must be a function of ({', '.join(parameters)})") from None
