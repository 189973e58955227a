"""The certainty-equivalence model: each outcome is as likely as it was frequent."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tdlab.envs.mdp import BYTES_PER_PAIR, MDP, Outcomes
from tdlab.errors import require_room
from tdlab.logs.log import UNKNOWN, Array, Log


class Tally:
    """Groups a log's steps by outcome once, so that any subset or reweighting of them is quick to count."""

    def __init__(self, log: Log, by_next_action: bool = False) -> None:
        self.log, self.shape = log, (len(log.state_labels), len(log.action_labels))
        states, actions = self.shape
        require_room(f"a model with {states:,} states and {actions:,} actions", 3 * states * actions * BYTES_PER_PAIR)
        digits = [(log.action, actions, 0), (log.next_state, states + 1, 1), (log.terminated, 2, 0)]
        digits += [(log.next_action, actions + 1, 1)] if by_next_action else []
        sizes = [states, *(size for _, size, _ in digits)]
        key: Array = log.state.astype(np.int32 if np.prod(sizes, dtype=float) < 2**31 else np.int64)
        shift = 0
        for digit, size, lift in digits:  # lifted, so that UNKNOWN is 0
            key *= size
            key += digit
            shift = shift * size + lift
        self._outcome, keys = pd.factorize(key)
        self._order = keys.argsort()
        state, action, next_state, terminated, *rest = np.unravel_index(keys[self._order] + shift, sizes)
        self._columns = (
            state,
            action,
            next_state - 1,
            terminated == 1,
            rest[0] - 1 if rest else np.full(len(keys), UNKNOWN),
        )

    def count(self, weight: Array | None, steps: Any = slice(None)) -> "Counts":
        """The outcomes of some steps, given the weights of those steps."""
        outcome, reward, size = self._outcome[steps], self.log.reward[steps], len(self._order)
        count = np.bincount(outcome, weight, size)[self._order]
        total = np.bincount(outcome, reward if weight is None else reward * weight, size)[self._order]
        seen = count > 0
        state, action, next_state, terminated, next_action = (column[seen] for column in self._columns)
        return Counts(
            self.shape, state, action, next_state, terminated, next_action, count[seen], total[seen] / count[seen]
        )


@dataclass(frozen=True, eq=False)
class Counts:
    """An entry for each distinct outcome, in order of state and action."""

    shape: tuple[int, int]  # states, actions
    state: Array
    action: Array
    next_state: Array
    terminated: Array
    next_action: Array
    count: Array
    reward: Array  # the mean

    def per_pair(self, amounts: Array) -> Array:
        """(states, actions) sums."""
        return np.bincount(self.pair, amounts, self.shape[0] * self.shape[1]).reshape(self.shape)

    @cached_property
    def pair(self) -> Array:
        return self.state * self.shape[1] + self.action

    @cached_property
    def tries(self) -> Array:
        """(states, actions)"""
        return self.per_pair(self.count)

    @cached_property
    def followed(self) -> Array:
        """Whether the log shows what comes after an outcome: the end, or a state in which something was tried."""
        return self.terminated | np.append(self.tries.any(axis=1), False)[self.next_state]

    @cached_property
    def support(self) -> Array:
        """(states, actions) the tries whose sequel is known."""
        return self.per_pair(self.count * self.followed)

    def allowed(self, min_count: float = 0) -> Array:
        """(states, actions) the pairs with enough support, or in a state that has none, those with the most."""
        enough = (self.support > 0) & (self.support >= min_count)
        most = (self.tries > 0) & (self.support == self.support.max(axis=1, keepdims=True))
        return np.where(enough.any(axis=1, keepdims=True), enough, most)

    @cached_property
    def behaviour(self) -> Array:
        """(states, actions) the policy that the log followed."""
        tries = self.tries * self.allowed()
        return np.divide(tries, tries.sum(axis=1, keepdims=True), out=np.zeros(self.shape), where=tries > 0)

    @cached_property
    def outcomes(self) -> Outcomes:
        """Where the log stops, it is taken to go on as the pair's other tries did; its reward counts all the same.

        Only a pair with no other tries has to count nothing after its reward.
        """
        tries, support = self.tries.ravel()[self.pair], self.support.ravel()[self.pair]
        probability = np.where(support > 0, self.count * self.followed, self.count) / np.where(
            support > 0, support, tries
        )
        surplus = self.per_pair((self.count / tries - probability) * self.reward).ravel()[self.pair]
        next_state = np.where(self.next_state == UNKNOWN, self.state, self.next_state)
        ends = self.terminated | ~self.followed
        return Outcomes(self.state, self.action, probability, next_state, self.reward + surplus, ends)

    def model(self, allowed: Array, **settings: Any) -> MDP:
        """Episodes start in any state unless `start` says otherwise."""
        kept, live = allowed.ravel()[self.pair], allowed.any(axis=1)
        outcomes = self.outcomes if kept.all() else Outcomes(*(column[kept] for column in self.outcomes))
        settings.setdefault("start", live / live.sum())
        return MDP(outcomes, states=self.shape[0], actions=self.shape[1], **settings)

    def backup(self, v: Array, gamma: float) -> Array:
        """(states, actions) the mean of reward + gamma * v(next state), or NaN for a pair that was never tried."""
        _, _, probability, next_state, reward, ends = self.outcomes
        v_next = np.where(ends | (probability == 0), 0, v[next_state])
        return np.where(self.tries > 0, self.per_pair(probability * (reward + gamma * v_next)), np.nan)
