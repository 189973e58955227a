"""Where each method settles if the log is replayed forever (Sutton and Barto, section 6.3).

For TD methods that is the exact solution of the certainty-equivalence model, so no replaying is needed.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tdlab.envs.mdp import MDP, Outcomes
from tdlab.errors import InputError
from tdlab.logs.columns import option
from tdlab.logs.counting import Counts, share
from tdlab.logs.log import Array, Log
from tdlab.scoring.solving import solve

Labels = Sequence[Any] | None  # of the states, for messages
ROOM = 4  # times the mean number of a state's actions, for which a model that is solved has room


class Estimate(NamedTuple):
    """NaN where the log says nothing."""

    v: Array  # (states,) for control, the value of the recommended action
    tries: Array  # (states,) the steps behind v
    q: Array | None = None  # (pairs,); or for given points, (points, actions)
    policy: Array | None = None  # (states,) actions


def recommending(counts: Counts, q: Array, chosen: Array) -> Estimate:
    """`chosen` has a pair for each state, or UNKNOWN."""
    return Estimate(np.append(q, np.nan)[chosen], np.append(counts.tries, 0)[chosen], q, counts.pairs.action[chosen])


def greedy(counts: Counts, q: Array, allowed: Array) -> Array:
    """(states,) pairs. The floor keeps an allowed action of -inf above the others."""
    q = np.where(allowed, np.maximum(q, np.finfo(float).min), -np.inf)
    return counts.pairs.first(allowed & (q == counts.pairs.highest(q)))


def as_chances(counts: Counts, actions: Array, tries: Array | None = None) -> Array:
    """(pairs,) probabilities for (states,) actions. Where one was not tried, it acts as the log did."""
    taken = (counts.pairs.action == actions[counts.pairs.state]) & counts.allowed()
    taken &= tries is None or tries > 0
    return np.where(counts.pairs.highest(taken), taken, counts.behaviour)


def follow(counts: Counts, policy: Array, labels: Labels = None) -> Array:
    """(states,) the values of (pairs,) probabilities."""
    v = solve(counts.model(policy > 0, 0 * counts.pairs.action, policy, state_labels=labels), policy="random").v
    return np.where(counts.visits > 0, v, np.nan)


def batch_td(counts: Counts, labels: Labels = None) -> Estimate:
    return Estimate(follow(counts, counts.behaviour, labels), counts.visits)


def batch_q(counts: Counts, min_count: float = 0, labels: Labels = None) -> Estimate:
    """A state with many more actions than most offers its best few at a time, until no other is better."""
    pairs, allowed = counts.pairs, counts.allowed(min_count)
    room, offered = ROOM * (1 + len(allowed) // pairs.states), allowed
    if pairs.per_state(allowed).max() > room:
        offered = _best_few(counts, counts.backup(batch_td(counts, labels).v), allowed, room)
    while True:
        places = pairs.places(offered)
        best = solve(counts.model(offered, places, state_labels=labels))
        q, chosen = counts.backup(best.v), offered & (places == best.policy[pairs.state])
        margin = 1e-9 * abs(q[np.isfinite(q)]).max(initial=0)
        if not (allowed & ~offered & (q > best.v[pairs.state] + margin)).any():
            return recommending(counts, q, pairs.first(chosen))
        offered = _best_few(counts, np.where(chosen, np.inf, q), allowed, room)


def _best_few(counts: Counts, q: Array, allowed: Array, most: int) -> Array:
    order, few = np.lexsort((-q, ~allowed, counts.pairs.state)), np.zeros(len(q), bool)
    few[order] = counts.pairs.places(np.ones(len(q), bool)) < most
    return few & allowed


def batch_sarsa(counts: Counts, min_count: float = 0, labels: Labels = None) -> Estimate:
    """Evaluate the chain from pair to pair. A step whose next action is not known leads to the state itself.

    From there, actions are drawn as the log's were.
    """
    pairs, (pair, probability, next_state, reward, ends, next_action) = counts.pairs, counts.sequels
    next_pair, size = pairs.find(next_state, next_action), len(pairs.state)
    there = np.where(np.append(counts.behaviour, 0)[next_pair] > 0, next_pair, size + next_state)
    here, chance = (
        np.append(pair, size + pairs.state[pair]),
        np.append(probability, probability * counts.behaviour[pair]),
    )
    live = np.bincount(here, chance, size + pairs.states) > 0
    chain = MDP(
        Outcomes(here, 0 * here, chance, *(np.tile(column, 2) for column in (there, reward, ends))),
        states=len(live),
        actions=1,
        start=live / live.sum(),
        state_labels=labels
        and [*zip(map(labels.__getitem__, pairs.state), pairs.action.tolist(), strict=True), *((x,) for x in labels)],
    )
    q = np.where(counts.tries > 0, solve(chain, counts.gamma, policy="random").v[:size], np.nan)
    return recommending(counts, q, greedy(counts, q, counts.allowed(min_count)))


class Returns(NamedTuple):
    """Batch Monte Carlo: the return from each visit to a state, over the episodes that ended."""

    returns: Array  # (steps,)
    counted: Array  # (steps,) weights, which are 0 for the visits that are left out

    @classmethod
    def of(cls, log: Log, gamma: float, first_visit: bool) -> Returns:
        if not log.ended.any():
            raise InputError(
                "monte-carlo needs episodes that end, and none in this log does; "
                f"use td, or if they do end, say {option('ends', 'terminal')}"
            )
        # G = reward + discount * G_next, by doubling the number of steps that each entry covers.
        returns, discount, span = log.reward.copy(), log.discounts(gamma) * ~log.last, 1
        while span < log.lengths.max():
            returns[:-span] += discount[:-span] * returns[span:]
            discount[:-span] = discount[:-span] * discount[span:]
            span *= 2
        counted = np.repeat(log.ended, log.lengths)
        if first_visit:
            firsts = np.zeros(len(log), bool)
            firsts[np.unique(log.episode * len(log.state_labels) + log.state, return_index=True)[1]] = True
            counted &= firsts
        return cls(returns, counted * log.weights)

    def mean(self, log: Log) -> Estimate:
        count, total = (
            np.bincount(log.state, x, len(log.state_labels)) for x in (self.counted, self.counted * self.returns)
        )
        return Estimate(np.where(count > 0, share(total, count), np.nan), count)
