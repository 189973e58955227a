"""A model in matrix form, with the discount folded in as a chance of stopping."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tdlab.envs.mdp import MDP

Array = NDArray[Any]
LARGE = 100_000  # outcomes


class Chain(NamedTuple):
    """What one policy leaves of a problem. Each row of `moves`, plus `stop`, sums to 1."""

    moves: csr_array  # (states, states)
    reward: Array  # (states,)
    stop: Array  # (states,)


@dataclass(frozen=True)
class Problem:
    """Every state has a legal action here: a terminal state has action 0, which stops and pays nothing."""

    moves: csr_array  # (states * actions, states): gamma * P(next state, and the episode goes on)
    reward: Array  # (states, actions) expected rewards
    stop: Array  # (states, actions) what is missing from each row of moves, kept apart so that it is exact
    legal: Array  # (states, actions)

    @classmethod
    def of(cls, model: MDP, gamma: float) -> "Problem":
        legal = model.mask.copy()
        legal[:, 0] |= ~live_states(model)
        if is_large(model):
            return cls(*_folded(model, gamma), legal)

        def per_pair(weights: Array) -> Array:
            sums = np.zeros(model.mask.shape)
            sums[model.mask] = np.add.reduceat(weights, model.first[:-1][model.mask.ravel()])
            return sums

        # At gamma = 1, rows that sum to 1.000000001 would make value out of nothing.
        probability = model.probability / np.repeat(per_pair(model.probability), np.diff(model.first))
        reward = per_pair(probability * model.reward)
        reward[abs(reward) < 1e-15 * per_pair(probability * abs(model.reward))] = 0  # a fair bet, but for rounding
        stop = np.where(model.mask, (1 - gamma) + gamma * per_pair(probability * model.terminated), 1.0)
        probability *= gamma
        probability[model.terminated] = 0
        moves = csr_array(
            (probability, model.next_state.copy(), model.first.astype(np.int32)), shape=(stop.size, len(stop))
        )
        moves.eliminate_zeros()
        return cls(moves, reward, stop, legal)

    @classmethod
    def following(cls, chain: Chain) -> "Problem":
        """The chain as a problem with one action."""
        return cls(chain.moves, chain.reward[:, None], chain.stop[:, None], np.ones((len(chain.stop), 1), bool))

    def expected(self, v: Array) -> Array:
        """(states, actions) the discounted expectation of v at the next state."""
        return (self.moves @ v).reshape(self.legal.shape)

    def chain(self, policy: Array) -> Chain:
        """Follow (states,) actions or (states, actions) probabilities. A row of zeros stops."""
        states, actions = self.legal.shape
        if policy.ndim == 1:
            policy = policy[:, None] == np.arange(actions)
        pairs, counts = np.flatnonzero(policy), np.count_nonzero(policy, axis=1)
        choice = csr_array(
            (policy.ravel()[pairs].astype(float), pairs.astype(np.int32), np.r_[0, counts.cumsum()].astype(np.int32)),
            shape=(states, states * actions),
        )
        reward = choice @ self.reward.ravel()
        reward[abs(reward) < 1e-15 * (choice @ abs(self.reward.ravel()))] = 0
        return Chain(choice @ self.moves, reward, choice @ self.stop.ravel() + (counts == 0))


def is_large(model: MDP) -> bool:
    """Whether it is worth loading compiled code for."""
    return len(model.reward) > LARGE


def live_states(model: MDP) -> Array:
    """(states,) those with a legal action."""
    return np.diff(model.first[:: model.n_actions]) > 0


def _folded(model: MDP, gamma: float) -> tuple[csr_array, Array, Array]:
    """The moves, reward and stop of a large model, in one compiled pass."""
    from tdlab.exact.kernels import Rows, fold
    from tdlab.jit import bind

    outcomes = Rows(model.first, model.next_state, model.probability)
    first, state, chance = rows = Rows(np.zeros(len(model.first), np.int32), *map(np.empty_like, outcomes[1:]))
    reward, stop = np.empty((2, *model.mask.shape))
    bind(fold, outcomes, model.reward, model.terminated, rows, reward, stop)(float(gamma))
    return csr_array((chance[: first[-1]], state[: first[-1]], first), shape=(stop.size, len(stop))), reward, stop
