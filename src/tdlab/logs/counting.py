"""The certainty-equivalence model: each outcome is as likely as it was frequent.

Arrays go by outcome or by pair, which is a state and an action that the log tried there. None is as large as states
times actions.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from tdlab.envs.mdp import MDP, Outcomes
from tdlab.exact.problem import Chain
from tdlab.io.labels import renumbered
from tdlab.logs.log import UNKNOWN, Array, Log


class Pairs(NamedTuple):
    """In order of state and action."""

    state: Array
    action: Array
    states: int

    def per_state(self, amounts: Array) -> Array:
        return np.bincount(self.state, amounts, self.states)

    def highest(self, values: Array) -> Array:
        """(pairs,) the highest value in each pair's state."""
        firsts = np.flatnonzero(np.diff(self.state, prepend=-1))
        return np.maximum.reduceat(values, firsts).repeat(np.diff(firsts, append=len(values)))

    def places(self, kept: Array) -> Array:
        """(pairs,) for each that is kept, how many kept ones come before it in its state."""
        before = kept.cumsum() - kept
        return before + self.highest(-before)

    def first(self, kept: Array) -> Array:
        """(states,) the first pair that is kept, or UNKNOWN."""
        found, pairs = np.full(self.states, UNKNOWN), np.flatnonzero(kept & (self.places(kept) == 0))
        found[self.state[pairs]] = pairs
        return found

    def find(self, state: Array, action: Array) -> Array:
        """UNKNOWN for one that was never tried."""
        width = np.int64(max(self.action.max(), action.max(initial=0)) + 2)
        keys, wanted = self.state * width + self.action, state * width + action
        found = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
        return np.where(keys[found] == wanted, found, UNKNOWN)


class Sequels(NamedTuple):
    """What can follow each pair."""

    pair: Array
    probability: Array
    next_state: Array
    reward: Array
    ends: Array
    next_action: Array


class Tally:
    """Groups a log's steps by outcome once, so that any subset or reweighting of them is quick to count."""

    def __init__(self, log: Log, gamma: float, by_next_action: bool = False) -> None:
        states, actions = len(log.state_labels), len(log.action_labels)
        next_action = log.next_action if by_next_action else np.broadcast_to(UNKNOWN, len(log))
        digits = [(log.action, actions), (log.next_state, states + 1), (log.terminated, 2)]
        digits += [(next_action, actions + 1)] * by_next_action
        key: Array = log.state.astype(np.int32 if states * math.prod(n for _, n in digits) < 2**31 else np.int64)
        span = states
        for digit, size in digits:
            if span * size >= 2**62:
                key, span = np.unique(key, return_inverse=True)[1], len(log)
            key *= size
            key += digit
            span *= size
        codes, keys = pd.factorize(key)
        self.outcome = renumbered(codes, keys.argsort().argsort())  # of each step
        self.size, example = len(keys), np.empty(len(keys), np.intp)
        example[self.outcome] = np.arange(len(log), dtype=np.uint32)
        state, action = log.state[example], log.action[example]
        is_new = (np.diff(state, prepend=-1) != 0) | (np.diff(action, prepend=-1) != 0)
        pairs = Pairs(state[is_new].astype(np.int64), action[is_new].astype(np.int64), states)
        self.log, self.discount = log, None if log.elapsed is None else gamma**log.elapsed
        columns = is_new.cumsum() - 1, log.next_state[example], log.terminated[example], next_action[example]
        self.counts = Counts(pairs, gamma if log.elapsed is None else 1.0, *columns, self.sums(log.weight)[:, 0])

    def sums(self, weight: Array | None, part: Array | None = None, parts: int = 1, steps: Any = slice(None)) -> Array:
        """[count or reward or discount, part, outcome]: sums over these steps, which have these weights and parts."""
        cells = self.outcome[steps] if part is None else self.outcome[steps] + np.int32(self.size) * part
        amounts = [each[steps] for each in (self.log.reward, self.discount) if each is not None]
        weighted = [weight, *(each if weight is None else each * weight for each in amounts)]
        return np.array([np.bincount(cells, each, self.size * parts) for each in weighted], float).reshape(
            -1, parts, self.size
        )


@dataclass(frozen=True, eq=False)
class Counts:
    """An entry for each distinct outcome, in order of pair."""

    pairs: Pairs
    gamma: float  # 1 if steps have discounts of their own, which then count as a chance of ending
    pair: Array
    next_state: Array
    terminated: Array
    next_action: Array
    sums: Array  # as `Tally.sums` gives for one part

    def with_sums(self, sums: Array) -> Counts:
        return replace(self, sums=sums)

    def per_pair(self, amounts: Array) -> Array:
        return np.bincount(self.pair, amounts, len(self.pairs.state))

    @property
    def count(self) -> Array:
        return self.sums[0]

    @cached_property
    def tries(self) -> Array:
        """(pairs,)"""
        return self.per_pair(self.count)

    @cached_property
    def visits(self) -> Array:
        """(states,)"""
        return self.pairs.per_state(self.tries)

    @cached_property
    def followed(self) -> Array:
        """Whether the log shows what comes after an outcome: the end, or a state in which something was tried."""
        return self.terminated | np.append(self.visits > 0, False)[self.next_state]

    @cached_property
    def support(self) -> Array:
        """(pairs,) the tries whose sequel is known."""
        return self.per_pair(self.count * self.followed)

    def allowed(self, min_count: float = 0) -> Array:
        """(pairs,) those with enough support, or in a state that has none, those with the most."""
        enough = (self.support > 0) & (self.support >= min_count)
        most = (self.tries > 0) & (self.support == self.pairs.highest(self.support))
        return np.where(self.pairs.highest(enough), enough, most)

    @cached_property
    def behaviour(self) -> Array:
        """(pairs,) the policy that the log followed."""
        tries = self.tries * self.allowed()
        return share(tries, self.pairs.per_state(tries)[self.pairs.state])

    @cached_property
    def sequels(self) -> Sequels:
        """Where the log stops, it is taken to go on as the pair's other unfinished tries did; its reward still counts.

        Only a pair with no such tries has to count nothing after its reward.
        """
        pair, count, goes_on = self.pair, self.count, self.followed & ~self.terminated
        frequency, shown = share(count, self.tries[pair]), self.per_pair(count * goes_on)[pair]
        onward = self.per_pair(frequency * ~self.terminated)[pair] * share(count * goes_on, shown)
        probability = np.where(self.terminated | (shown == 0), frequency, onward)
        reward = share(self.sums[1], count)
        reward += self.per_pair((frequency - probability) * reward)[pair]
        next_state = np.where(self.next_state == UNKNOWN, self.pairs.state[pair], self.next_state)
        sequels = Sequels(pair, probability, next_state, reward, ~goes_on, self.next_action)
        if len(self.sums) > 2:
            lasting = probability * np.minimum(share(self.sums[2], count), 1)
            ending = sequels._replace(probability=probability - lasting, ends=np.ones(len(pair), bool))
            sequels = Sequels(*map(np.append, sequels._replace(probability=lasting), ending, strict=True))
        possible = sequels.probability > 0
        return sequels if possible.all() else Sequels(*(column[possible] for column in sequels))

    def model(self, kept: Array, columns: Array, scale: Array | None = None, **settings: Any) -> MDP:
        """Of the pairs that are kept, each as the action in `columns`. By default episodes start in any state."""
        pair, probability, *rest = (column[kept[self.sequels.pair]] for column in self.sequels[:5])
        live = self.pairs.per_state(kept) > 0
        usual: dict[str, Any] = {
            "start": live / live.sum(),
            "actions": int(columns[kept].max()) + 1,
            "gamma": self.gamma,
        }
        probability = probability if scale is None else probability * scale[pair]
        outcomes = Outcomes(self.pairs.state[pair], columns[pair], probability, *rest)
        return MDP(outcomes, states=self.pairs.states, **usual | settings)

    def chain(self, policy: Array) -> Chain:
        """What (pairs,) probabilities leave of the model. A state in which they are all 0 stops."""
        pair, probability, next_state, reward, ends, _ = (x[policy[self.sequels.pair] > 0] for x in self.sequels)
        state, chance, states = self.pairs.state[pair], probability * policy[pair], self.pairs.states
        places = state[~ends].astype(np.int32), next_state[~ends].astype(np.int32)
        moves = csr_array((self.gamma * chance[~ends], places), shape=(states, states))
        moves.eliminate_zeros()
        stop = 1 - self.gamma + self.gamma * np.bincount(state, chance * ends, states)
        return Chain(
            moves, np.bincount(state, chance * reward, states), np.where(self.pairs.per_state(policy), stop, 1)
        )

    def backup(self, v: Array) -> Array:
        """(pairs,) the mean of reward + gamma * v(next state), or NaN for one that was not tried."""
        pair, probability, next_state, reward, ends, _ = self.sequels
        targets = probability * (reward + self.gamma * np.where(ends, 0, v[next_state]))
        return np.where(self.tries > 0, np.bincount(pair, targets, len(self.tries)), np.nan)


def share(part: Array, whole: Array) -> Array:
    """0 where the whole is."""
    return np.divide(part, whole, out=np.zeros(np.shape(part)), where=whole > 0)
