"""Which actions are legal in each state."""

from typing import Any

import numpy as np

from tdlab.jit import Array


class Masks:
    """`barred` is [state, padded action]: -inf where an action is illegal, else 0. Compiled code adds it to values."""

    def __init__(self, barred: Array, actions: int) -> None:
        self.barred, self.actions = barred, actions
        self.shown: tuple[Array, Array] | None = None

    def allow(self, states: Any, legal: Array) -> None:
        """`states` is one, or a slice."""
        was_legal, now = self.barred[states, : self.actions] == 0, barring(legal)
        self.barred[states, : self.actions] = now
        if self.shown:
            q, kept = (table[:, states] for table in self.shown)
            np.copyto(kept, q, where=was_legal & (q > -np.inf))
            q[...] = kept + now

    def show_in(self, q: Array, kept: Array) -> None:
        """Make illegal actions -inf in [run, state, action] itself, for a user's rule. Their values wait in `kept`."""
        self.shown = q, kept
        q += self.barred[:, : self.actions]


def barring(legal: Array) -> Array:
    """What a mask adds to values. A state with no action is left open, so that there is always something to pick."""
    return np.where(legal | ~legal.any(axis=-1, keepdims=True), 0, -np.inf)
