"""Where each method settles if the log is replayed forever (Sutton and Barto, section 6.3).

For TD methods that is the exact solution of the certainty-equivalence model, so no replaying is needed.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tdlab.envs.mdp import MDP, Outcomes
from tdlab.errors import InputError
from tdlab.logs.columns import option
from tdlab.logs.counting import Counts
from tdlab.logs.log import UNKNOWN, Array, Log
from tdlab.scoring.solving import solve


class Estimate(NamedTuple):
    """NaN where the log says nothing."""

    v: Array  # (states,) for control, the value of the recommended action
    tries: Array  # (states,) the steps behind v
    q: Array | None = None  # (states, actions)
    policy: Array | None = None  # (states,)


def recommending(counts: Counts, q: Array, policy: Array) -> Estimate:
    chosen = np.arange(len(q)), policy
    return Estimate(q[chosen], counts.tries[chosen], q, policy)


def greedy(q: Array, allowed: Array) -> Array:
    """The floor keeps an allowed action of -inf above the others."""
    return np.where(allowed, np.maximum(q, np.finfo(float).min), -np.inf).argmax(axis=1)


def follow(counts: Counts, policy: Array, gamma: float, labels: Sequence[Any] | None = None) -> Array:
    """(states,) the values of (states, actions) probabilities."""
    v = solve(counts.model(policy > 0, state_labels=labels), gamma, policy=policy).v
    return np.where(counts.tries.any(axis=1), v, np.nan)


def batch_td(counts: Counts, gamma: float, labels: Sequence[Any] | None = None) -> Estimate:
    return Estimate(follow(counts, counts.behaviour, gamma, labels), counts.tries.sum(axis=1))


def batch_q(counts: Counts, gamma: float, min_count: float, labels: Sequence[Any] | None = None) -> Estimate:
    best = solve(counts.model(counts.allowed(min_count), state_labels=labels), gamma)
    return recommending(counts, counts.backup(best.v, gamma), best.policy)


def batch_sarsa(counts: Counts, gamma: float, min_count: float, labels: Sequence[Any] | None = None) -> Estimate:
    """Evaluate the chain from pair to pair. Where the next action is not known, it is drawn as the log's were."""
    _, _, probability, next_state, reward, ends = counts.outcomes
    actions, tried = counts.shape[1], np.flatnonzero(counts.tries)
    known = ends | ((counts.next_action != UNKNOWN) & (counts.behaviour[next_state, counts.next_action] > 0))
    unknown = np.flatnonzero(~known)
    which, drawn = np.nonzero(counts.behaviour[next_state[unknown]])
    outcome = np.append(np.flatnonzero(known), unknown[which])
    next_pair = next_state[outcome] * actions + np.append(counts.next_action[known], drawn)
    share = np.append(np.ones(known.sum()), counts.behaviour[next_state[unknown[which]], drawn])
    here, there = tried.searchsorted(counts.pair[outcome]), tried.searchsorted(np.where(ends[outcome], 0, next_pair))
    chain = MDP(
        Outcomes(here, 0 * here, probability[outcome] * share, there, reward[outcome], ends[outcome]),
        states=len(tried),
        actions=1,
        start=np.full(len(tried), 1 / len(tried)),
        state_labels=labels and [(labels[pair // actions], pair % actions) for pair in tried.tolist()],
    )
    q = np.full(counts.shape, np.nan)
    q.flat[tried] = solve(chain, gamma, policy="random").v
    return recommending(counts, q, greedy(q, counts.allowed(min_count)))


class Returns:
    """Batch Monte Carlo: the mean return from each state, over the episodes that ended."""

    def __init__(self, log: Log, gamma: float, first_visit: bool) -> None:
        if not log.ended.any():
            raise InputError(
                "monte-carlo needs episodes that end, and none in this log does; "
                f"use td, or if they do end, say {option('ends', 'terminal')}"
            )
        # G = reward + discount * G_next, by doubling the number of steps that each entry covers.
        returns, discount, span = log.reward.copy(), gamma * ~log.last, 1
        while span < log.lengths.max():
            returns[:-span] += discount[:-span] * returns[span:]
            discount[:-span] = discount[:-span] * discount[span:]
            span *= 2
        self._states, self._steps = len(log.state_labels), np.flatnonzero(np.repeat(log.ended, log.lengths))
        if first_visit:
            visit = (log.episode * self._states + log.state)[self._steps]
            self._steps = self._steps[np.unique(visit, return_index=True)[1]]
        self._state, self._returns = log.state[self._steps], returns[self._steps]

    def mean(self, weights: Array) -> Estimate:
        count = np.bincount(self._state, weights[self._steps], self._states)
        total = np.bincount(self._state, weights[self._steps] * self._returns, self._states)
        return Estimate(np.divide(total, count, out=np.full(self._states, np.nan), where=count > 0), count)
