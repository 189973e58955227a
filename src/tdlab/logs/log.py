"""A log as arrays, with an entry for each step."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdlab.io.labelling import UNKNOWN as UNKNOWN

Array = NDArray[Any]

ONLY_ACTION = "observed"  # the label of the one action in a log that has none


@dataclass(eq=False, repr=False)
class Log:
    """The steps of each episode are together and in order.

    States are (steps,) indices into `state_labels`, or, in a numeric log, (steps, columns) floats. Where the log does
    not give the next state, it is UNKNOWN, or NaN.
    """

    state: Array
    action: Array  # indices into action_labels
    reward: Array
    next_state: Array
    terminated: Array
    last: Array  # whether the step is its episode's last, terminated or not
    truncated: Array | None  # as a column gave it
    weight: Array | None  # None where every step counts once
    given_next_action: Array | None
    elapsed: Array | None  # until the next step, in the unit that gamma is for; None where that is a step
    row: Array | None  # the row that each step came from, from 0; None where that is its own index
    rows: int  # read, closing rows included
    state_labels: list[Any]
    action_labels: list[Any]
    columns: dict[str, list[str]]  # the names taken for each role
    unused: list[str]
    notes: list[str] = field(default_factory=list)  # what was assumed

    def __len__(self) -> int:
        return len(self.reward)

    @cached_property
    def first_steps(self) -> Array:
        """(episodes,)"""
        return np.append(0, np.flatnonzero(self.last[:-1]) + 1)

    @cached_property
    def lengths(self) -> Array:
        """(episodes,)"""
        return np.diff(self.first_steps, append=len(self))

    @property
    def ended(self) -> Array:
        """(episodes,) whether each reached a terminal state."""
        return self.terminated[self.first_steps + self.lengths - 1]

    @property
    def episode(self) -> Array:
        """(steps,) numbered from 0."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @property
    def weights(self) -> Array:
        return np.ones(len(self)) if self.weight is None else self.weight

    def discounts(self, gamma: float) -> Array:
        return np.full(len(self), gamma) if self.elapsed is None else gamma**self.elapsed

    @property
    def next_action(self) -> Array:
        following = np.where(self.last, UNKNOWN, np.roll(self.action, -1))
        return following if self.given_next_action is None else self.given_next_action


def is_unknown(states: Array) -> Array:
    """(steps,) for indices or floats."""
    return np.asarray(states == UNKNOWN if states.ndim == 1 else np.isnan(states).any(axis=1))


def counted(number: Any, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"
