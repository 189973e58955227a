"""Finite Markov decision processes, held as sparse lists of outcomes."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdlab.envs.base import Environment
from tdlab.envs.layout import Layout
from tdlab.envs.models import BYTES_PER_PAIR, TOLERANCE, Outcomes
from tdlab.envs.numbering import Choices, Numbering
from tdlab.envs.rendering import Painter, as_text
from tdlab.errors import LARGEST_VALUE, InputError, count, flag, number, require_room

ROUNDING = 1e-12  # sums this near to 1 are not rescaled, so that a saved model comes back bit for bit


class MDP(Environment):
    """A finite Markov decision process whose probabilities and rewards are known. See also `MDP.from_arrays`.

    An action with no outcomes in a state is illegal there. A state with no legal action is terminal (or a wall): its
    value is 0, and every outcome that enters it is marked as terminated.

    The outcomes of pair p = state * n_actions + action are entries first[p]:first[p + 1] of the attributes
    `probability`, `next_state`, `reward` and `terminated`.

    Args:
        outcomes: Six flat arrays, with an entry for each thing that can follow an action: state, action,
            probability, next state, reward and terminated.
        states: How many states there are.
        actions: How many actions there are.
        start: The probability that an episode starts in each state.
        name: What reports call it.
        gamma: The discount that methods use when given none.
        limit: An episode is cut off after this many steps.
        state_labels: A name for each state, which `state_label(number)` returns.
        action_labels: A name for each action, which `action_label(number)` returns.
        speaks_labels: Use labels instead of numbers: `reset`, `step` and `action_at` return them, and `state_index`
            and `action_index` take nothing else.
        reward_noise: (states, actions) standard deviations of Gaussian noise that is added to the rewards.
        layout: For a grid, its cells and moves, so that it can be drawn.

    Example:
        >>> # One action. It stays in state 0, or else earns 1 and ends the episode in state 1.
        >>> outcomes = [0, 0], [0, 0], [0.5, 0.5], [0, 1], [0, 1], [False, True]
        >>> env = td.MDP(outcomes, states=2, actions=1, start=[1, 0])
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012 (as in gymnasium.Env)
    painter: Painter | None = None
    starts_anywhere = True
    samples, cut, caveat = 0, 0.0, ""  # how far from exact a simulator's model is

    def __init__(
        self,
        outcomes: Outcomes,
        *,
        states: int,
        actions: int,
        start: NDArray[Any],  # (states,) probabilities
        name: str = "model",
        gamma: float = 0.99,
        limit: int | None = None,
        state_labels: Sequence[Any] | None = None,
        action_labels: Sequence[Any] | None = None,
        speaks_labels: bool = False,
        reward_noise: NDArray[Any] | None = None,  # (states, actions) standard deviations of Gaussian noise
        layout: Layout | None = None,
    ) -> None:
        self.name = name
        self.n_states, self.n_actions = count("states", states, 1, 2**31 - 2), count("actions", actions, 1, 2**31 - 2)
        self.gamma = number("gamma", gamma, 0, 1)
        self.limit = None if limit is None else count("limit", limit, 1)
        size = self.n_states * self.n_actions * BYTES_PER_PAIR
        require_room(f"a model with {self.n_states:,} states and {self.n_actions:,} actions", size)
        self.state_labels, self.action_labels, self.layout = state_labels, action_labels, layout
        if layout and (layout.shape[0] * layout.shape[1], len(layout.moves)) != (states, actions):
            raise InputError(f"the layout needs a cell for each of {states} states and a move for each action")
        self.speaks_labels = flag("speaks_labels", speaks_labels)
        self._states = Numbering("state", self.n_states, state_labels, layout and layout.shape, self.speaks_labels)
        self._actions = Numbering("action", self.n_actions, action_labels, None, self.speaks_labels)
        self.observation_space, self.action_space = self._states.space(), self._actions.space()

        pair, self.probability, self.next_state, self.reward, terminated = self._sorted(outcomes)
        counts = np.bincount(pair, minlength=self.n_states * self.n_actions)
        self.first: NDArray[np.int64] = np.concatenate([[0], counts.cumsum()])
        self.mask: NDArray[np.bool_] = counts.reshape(self.n_states, self.n_actions) > 0
        self.terminated: NDArray[np.bool_] = terminated | ~np.take(self.mask.any(axis=1), self.next_state)
        if self.masked:
            self.action_space = self._actions.space(Choices)
        self._normalise(counts)
        self.start = self._checked_start(start)
        self.reward_noise = None if reward_noise is None else self._checked_noise(reward_noise)
        self._state: int | None = None  # None between episodes
        self._shown: tuple[int, int | None] | None = None  # the latest state, and the action that led to it
        self._elapsed = self._taken = 0  # steps in this episode, and in all

    @staticmethod
    def from_arrays(
        P: Any,
        R: Any,
        *,
        start: Any = None,
        terminal: Any = None,
        mask: Any = None,
        actions_first: bool = False,
        gamma: float = 0.99,
        limit: int | None = None,
        state_labels: Sequence[Any] | None = None,
        action_labels: Sequence[Any] | None = None,
        name: str = "model",
    ) -> "MDP":
        """Make a model from arrays of transition probabilities and rewards, for S states and A actions.

        `P` and `R` may be SciPy sparse: shaped (S * A, S), in three dimensions, or a list of one (S, S) per action.

        Args:
            P: The probabilities, as P[state, action, next state].
            R: The rewards, as R[state], R[state, action] or R[state, action, next state].
            start: A state, several, {state: probability} or (S,) probabilities. By default, any that is not terminal.
            terminal: A state, several, or (S,) truth values. A state that is never left and pays 0 is terminal anyway.
            mask: (S, A), true where an action is legal.
            actions_first: The arrays are shaped (A, S, S), as in pymdptoolbox. A two-dimensional R is still (S, A).
            gamma: The discount that methods use when given none.
            limit: An episode is cut off after this many steps.
            state_labels: Names that replace the states' numbers, in `start` and `terminal` too.
            action_labels: Names that replace the actions' numbers.
            name: What reports call it.

        Example:
            >>> P = np.array([[[1, 0], [0, 1]], [[0, 1], [0, 1]]])  # in state 0, action 0 stays and action 1 leaves
            >>> env = td.MDP.from_arrays(P, R=[[1, 5], [0, 0]], start=0, gamma=0.5)
        """
        from tdlab.envs.arrays import from_arrays

        labels = {"state_labels": state_labels, "action_labels": action_labels}
        settings = {"start": start, "terminal": terminal, "gamma": gamma, "limit": limit, "name": name}
        return MDP(**from_arrays(P, R, mask=mask, actions_first=actions_first, **labels, **settings))

    @property
    def model(self) -> "MDP":
        """The exact model, which is this environment itself."""
        return self

    @property
    def worlds(self) -> list[MDP]:
        """Each world that is ever in force: this one alone, unless it changes."""
        return [self]

    @cached_property
    def reachable(self) -> NDArray[np.bool_]:
        """(states,) true for each state that is not terminal and that some policy can reach from the start."""
        from scipy.sparse import csr_array

        from tdlab.envs.reach import reached

        goes_on = csr_array(
            (~self.terminated, self.next_state.copy(), self.first[:: self.n_actions].copy()), shape=(self.n_states,) * 2
        )
        goes_on.eliminate_zeros()
        return reached(goes_on, self.start)

    @cached_property
    def masked(self) -> bool:  # type: ignore[override]
        """Whether some state has both legal and illegal actions."""
        return bool((self.mask.any(axis=1) != self.mask.all(axis=1)).any())

    @cached_property
    def pair(self) -> NDArray[np.int64]:
        """(outcomes,) the pair that each outcome belongs to, as state * n_actions + action."""
        return np.repeat(np.arange(self.mask.size, dtype=np.int64), np.diff(self.first))

    @cached_property
    def continuing(self) -> bool:  # type: ignore[override]
        """Whether no episode can ever end."""
        if self.limit is not None:
            return False
        ending = np.searchsorted(self.first[:: self.n_actions], np.flatnonzero(self.terminated), side="right") - 1
        return not (len(ending) and (self.start[ending].any() or self.reachable[ending].any()))

    def with_limit(self, limit: int | None) -> "MDP":
        """A separate environment on the same arrays, whose episodes are cut off after `limit` steps."""
        other = copy.copy(self)
        other.limit = None if limit is None else count("limit", limit, 1)
        other._state = other._shown = other._np_random = None
        vars(other).pop("continuing", None)
        return other

    def state_index(self, observation: Any) -> int:
        """The number of the state that an observation or a label names."""
        if type(observation) is int and 0 <= observation < self.n_states and not self.speaks_labels:
            return observation
        return self._states.index(observation)

    def action_index(self, action: Any) -> int:
        """The number of an action, which is its column in a table."""
        if type(action) is int and 0 <= action < self.n_actions and not self.speaks_labels:
            return action
        return self._actions.index(action)

    def action_at(self, column: int) -> Any:
        """The action with this number, in the form that `step` takes."""
        return self._actions.spoken(column)

    def observation_at(self, row: int) -> Any:
        return self._states.spoken(row)

    def state_label(self, state: int) -> Any:
        """The label of the state with this number."""
        return self._states.label(state)

    def action_label(self, action: int) -> Any:
        """The label of the action with this number."""
        return self._actions.label(action)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Begin an episode, and return (observation, info). `seed` seeds its randomness; `options` must be empty."""
        if options:
            raise InputError(f"{self.name} takes no reset options, but was given {options!r}")
        super().reset(seed=None if seed is None else count("seed", seed, high=2**128))
        self._state, self._elapsed = self._draw(self.at(self._taken + 1)._cumulative_start), 0
        self._show(self._state, None)
        return self._states.spoken(self._state), self._info(self._state)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take an action, and return (observation, reward, terminated, truncated, info)."""
        if self._state is None:
            raise InputError("no episode is under way; call reset() before step()")
        pair = self._state * self.n_actions + self.action_index(action)
        world = self.at(self._taken + 1)
        outcome, end = world.first.item(pair), world.first.item(pair + 1)
        if outcome == end:
            if action is getattr(self.action_space, "drawn", None):  # Gymnasium's tools sample without the mask
                return self.step(self.action_at(int(self.np_random.choice(np.flatnonzero(self.mask[self._state])))))
            raise InputError(f"{self._place(pair)}: this action is not legal here; see info['action_mask']")
        if end - outcome > 1:
            outcome += self._draw(world.probability[outcome:end].cumsum())
        state, reward = world.next_state.item(outcome), world.reward.item(outcome)
        if world.reward_noise is not None:
            reward += self.np_random.normal(0, world.reward_noise.item(pair))
        terminated, self._taken = world.terminated.item(outcome), self._taken + 1
        self._state, self._elapsed = None if terminated else state, self._elapsed + 1
        truncated = self.limit is not None and self._elapsed >= self.limit
        self._show(state, pair % self.n_actions)
        return self._states.spoken(state), reward, terminated, truncated, self._info(state)

    def render(self) -> Any:
        """Show the current state: as text, or if the model came from Gymnasium, in that environment's `render_mode`."""
        if self._shown is None:
            raise InputError("there is nothing to show yet; call reset() before render()")
        state, action = self._shown
        label = self.state_label(state)
        return (
            self.painter(state, label, action) if self.painter else as_text(self.at(self._taken).layout, state, label)
        )

    def close(self) -> None:
        """Close whatever `render` opened."""
        if self.painter:
            self.painter.close()

    def _show(self, state: int, action: int | None) -> None:
        self._shown = state, action
        if self.render_mode == "human":
            self.render()

    @cached_property
    def _cumulative_start(self) -> NDArray[np.float64]:
        return self.start.cumsum()

    def _draw(self, cumulative: NDArray[np.float64]) -> int:
        return int(cumulative.searchsorted(self.np_random.random() * cumulative[-1], side="right"))

    def _place(self, pair: Any) -> str:
        state, action = divmod(int(pair), self.n_actions)
        return f"state {self.state_label(state)!r}, action {self.action_label(action)!r}"

    def _sorted(self, outcomes: Outcomes) -> list[NDArray[Any]]:
        """Check the outcomes, and copy the possible ones in order of pair. Compiled code will not check any index."""
        columns = [_numbers(name, column) for name, column in zip(Outcomes._fields, outcomes, strict=True)]
        state, action, probability, next_state, reward, terminated = columns
        if state.ndim != 1 or any(column.shape != state.shape for column in columns):
            raise InputError(f"outcomes must be flat arrays of one length, not {[c.shape for c in columns]}")
        for name, column, size in ("state", state, self.n_states), ("action", action, self.n_actions):
            if (i := _first(_outside(column, size))) is not None:
                raise InputError(f"outcome {i}: {name} {column[i]} is not a whole number from 0 to {size - 1}")
        pair = state.astype(np.int64) * self.n_actions + action.astype(np.int64)
        possible = probability > 0
        for name, column, bad, rule in (
            ("probability", probability, ~((probability >= 0) & (probability < np.inf)), "from 0 to 1"),
            ("next state", next_state, _outside(next_state, self.n_states), f"from 0 to {self.n_states - 1}"),
            ("reward", reward, ~(abs(reward) <= LARGEST_VALUE) & possible, f"finite, and within {LARGEST_VALUE:g}"),
        ):
            if (i := _first(bad)) is not None:
                raise InputError(f"{self._place(pair[i])}: {name} must be {rule}, not {column[i]}")
        order: Any = slice(None) if possible.all() else possible
        if (pair[1:] < pair[:-1]).any():
            order = np.argsort(pair, kind="stable")
            order = order[possible[order]]
        kept = (probability, np.float64), (next_state, np.int32), (reward, np.float64), (terminated, np.bool_)
        return [pair[order], *(column[order].astype(dtype) for column, dtype in kept)]

    def _normalise(self, counts: NDArray[Any]) -> None:
        legal = np.flatnonzero(counts)
        sums = np.add.reduceat(self.probability, self.first[legal])
        if (i := _first(abs(sums - 1) > TOLERANCE)) is not None:
            raise InputError(f"{self._place(legal[i])}: the probabilities sum to {sums[i]:.9g}, not 1")
        if (inexact := abs(sums - 1) > ROUNDING).any():
            self.probability /= np.repeat(np.where(inexact, sums, 1), counts[legal])

    def _checked_start(self, given: Any) -> NDArray[np.float64]:
        start = _numbers("start", given).astype(np.float64)
        if start.shape != (self.n_states,):
            raise InputError(f"start needs a probability for each of {self.n_states} states, not shape {start.shape}")
        if (i := _first(~(start >= 0))) is not None:
            raise InputError(f"start must be probabilities, but state {self.state_label(i)!r} has {start[i]}")
        if abs((total := start.sum()) - 1) > TOLERANCE:
            raise InputError(f"the start probabilities sum to {total:.9g}, not 1")
        if (i := _first((start > 0) & ~self.mask.any(axis=1))) is not None:
            raise InputError(f"an episode cannot start in state {self.state_label(i)!r}, which is terminal")
        return start / total if abs(total - 1) > ROUNDING else start

    def _checked_noise(self, given: Any) -> NDArray[np.float64]:
        noise = _numbers("reward_noise", given).astype(np.float64, order="C")
        if noise.shape != self.mask.shape:
            raise InputError(f"reward_noise must have shape {self.mask.shape}, not {noise.shape}")
        if (i := _first(~((noise >= 0) & (noise < np.inf)))) is not None:
            raise InputError(f"{self._place(i)}: reward_noise must be finite and at least 0, not {noise.item(i)}")
        return noise


def _numbers(name: str, values: Any) -> NDArray[Any]:
    try:
        array = np.asarray(values)
        return array if array.dtype.kind in "biuf" else array.astype(np.float64)
    except TypeError, ValueError:
        raise InputError(f"{name} must be an array of numbers") from None


def _outside(indices: NDArray[Any], size: int) -> NDArray[np.bool_]:
    outside = (indices < 0) | (indices >= size)
    return outside | (np.floor(indices) != indices) if indices.dtype.kind == "f" else outside


def _first(bad: NDArray[np.bool_]) -> int | None:
    return int(bad.argmax()) if bad.any() else None
