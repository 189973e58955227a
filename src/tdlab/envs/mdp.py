"""Finite Markov decision processes, held as sparse lists of outcomes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdlab.envs.base import Environment
from tdlab.envs.layout import Layout


class Outcomes(NamedTuple):
    """Flat arrays with an entry for each thing that can follow an action."""

    state: NDArray[Any]
    action: NDArray[Any]
    probability: NDArray[Any]
    next_state: NDArray[Any]
    reward: NDArray[Any]
    terminated: NDArray[Any]


class MDP(Environment):
    """A finite model.

    The outcomes of pair p = state * n_actions + action are entries first[p]:first[p + 1] of `probability`,
    `next_state`, `reward` and `terminated`. A pair with no outcomes is illegal, and a state with no legal action is
    terminal (or a wall): its value is 0, and every outcome that enters it is marked as terminated.
    """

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
        reward_noise: NDArray[Any] | None = None,  # (states, actions) standard deviations of Gaussian noise
        layout: Layout | None = None,
    ) -> None:
        self.name, self.n_states, self.n_actions, self.gamma, self.limit = name, states, actions, gamma, limit
        self.state_labels, self.action_labels = state_labels, action_labels
        self.start, self.reward_noise, self.layout = np.asarray(start, float), reward_noise, layout
        pair = np.asarray(outcomes.state, np.int64) * actions + outcomes.action
        order = np.argsort(pair, kind="stable")
        order = order[np.asarray(outcomes.probability)[order] > 0]
        counts = np.bincount(pair[order], minlength=states * actions)
        self.first: NDArray[np.int64] = np.concatenate([[0], counts.cumsum()])
        self.mask: NDArray[np.bool_] = counts.reshape(states, actions) > 0
        self.probability = np.asarray(outcomes.probability, np.float64)[order]
        self.next_state = np.asarray(outcomes.next_state, np.int32)[order]
        self.reward = np.asarray(outcomes.reward, np.float64)[order]
        self.terminated = np.asarray(outcomes.terminated, bool)[order] | ~self.mask.any(axis=1)[self.next_state]

    @property
    def model(self) -> "MDP":
        return self

    @cached_property
    def reachable(self) -> NDArray[np.bool_]:
        """(states,) where an action can ever be taken, from the start under some policy."""
        from scipy.sparse import csgraph, csr_array

        hub, starts = self.n_states, np.flatnonzero(self.start)
        columns = np.concatenate([np.where(self.terminated, hub, self.next_state), starts])
        rows = np.append(self.first[:: self.n_actions], len(columns))
        graph = csr_array((np.ones(len(columns)), columns, rows), shape=(hub + 1, hub + 1))
        found = np.zeros(hub + 1, bool)
        found[csgraph.breadth_first_order(graph, hub, return_predecessors=False)] = True
        return found[:hub]
