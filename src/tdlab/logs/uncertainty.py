"""How far a policy's values would move with another log.

To first order, each step moves the value of its own state by its share of a TD error, and the policy's chain carries
that to the other states. Whole episodes vary together, so nothing is assumed of the steps within one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from tdlab.exact.chains import long_run, total_reward
from tdlab.exact.linear import SMALL, identity_minus, solver
from tdlab.exact.problem import Chain
from tdlab.logs.batch import Returns
from tdlab.logs.counting import Counts, Tally, share
from tdlab.logs.log import Array, Log

FEW_EPISODES = 10  # below this, steps stand in for them
ENOUGH_STEPS = 200_000  # to tell how wide an interval is
FEW_STATES = 200  # on more, iterating beats factorising a discounted tangle, and an interval needs few digits
LEAK = 1e-9  # a chance of stopping, so that a loop that pays nothing still has a solution


def start_weights(log: Log) -> Array:
    """(states,) how many episodes began in each."""
    weight = None if log.weight is None else log.weight[log.first_steps]
    return np.bincount(log.state[log.first_steps], weight, len(log.state_labels)).astype(float)


def from_start(v: Array, start: Array) -> float | None:
    known = (start > 0) & ~np.isnan(v)
    return float(np.average(v[known], weights=start[known])) if known.any() else None


def values(counts: Counts, policy: Array) -> Array:
    """(states,) of (pairs,) probabilities. They are 0 where nothing was tried, and may be infinite at gamma = 1."""
    chain = counts.chain(policy)
    return total_reward(chain, long_run(chain))


def carrier(chain: Chain | None, backward: bool = False) -> Callable[[Array], Array]:
    """From an amount in each state to its discounted sum along the chain; or `backward`, from starts to visits."""
    if chain is None:
        return lambda amounts: amounts
    matrix = identity_minus(chain.moves, chain.stop + LEAK)
    return solver(matrix.T.tocsr() if backward else matrix, small=FEW_STATES if chain.stop.all() else SMALL)


def is_summary(log: Log) -> bool:
    """Whether a row stands for a whole number of like steps, which are independent of one another."""
    return log.weight is not None and bool((log.weight % 1 == 0).all() and log.weight.max() > 1)


def unit_lengths(log: Log) -> Array:
    """Of the runs of steps that vary together."""
    return log.lengths if len(log.lengths) >= FEW_EPISODES and not is_summary(log) else np.ones(len(log), np.int32)


class Sample:
    """Whole units of a log: all of them, or enough."""

    def __init__(self, tally: Tally, rng: np.random.Generator | None = None) -> None:
        """With `rng`, a large log is thinned."""
        log, lengths = tally.log, unit_lengths(tally.log)
        firsts, self.tally, self.scale = lengths.cumsum() - lengths, tally, 1.0
        self.steps: Any = slice(None)
        if rng and (wanted := max(1000, ENOUGH_STEPS * len(lengths) // len(log))) < len(lengths):
            kept, self.scale = np.sort(rng.choice(len(lengths), wanted, replace=False)), len(lengths) / wanted
            firsts, lengths = firsts[kept], lengths[kept]
            self.steps = (firsts - (lengths.cumsum() - lengths)).repeat(lengths) + np.arange(lengths.sum())
        self.unit, self.state = np.arange(len(lengths)).repeat(lengths), log.state[self.steps]
        self.begins = np.append(True, log.last[:-1])[self.steps]
        self.weight = np.ones(len(self.unit)) if log.weight is None else log.weight[self.steps]
        self.spread = np.sqrt(self.weight) if is_summary(log) else self.weight  # of a step's part in a total
        self.size = self.weight.sum() if is_summary(log) else len(lengths)
        counts_rows = log.weight is None or is_summary(log)
        counts = tally.counts
        self.rows = counts.tries if counts_rows else counts.per_pair(np.bincount(tally.outcome, log.weight > 0))  # type: ignore[operator]


class Score(NamedTuple):
    """A value from the states where episodes began, with its 95% interval."""

    value: float
    low: float
    high: float
    support: float  # the share of the policy's steps for which the log has tries of its action


@dataclass(frozen=True, eq=False)
class Variation:
    """A policy's values, and what moves them."""

    sample: Sample
    v: Array
    moves: Array  # (steps of the sample,) how far each moves its own state's value
    unseen: Array  # (states,) a variance for what so few tries cannot show
    chain: Chain | None  # None if no value depends on another
    supported: Array  # (states,) from 0 to 1
    noise: float = 0.0  # the variance of one try's target, within a pair

    @classmethod
    def of_policy(cls, sample: Sample, policy: Array, supported: Array, guide: Array | None = None) -> Variation | None:
        """Where a state is not `supported`, the policy is the log's own. None if its values are not finite."""
        tally, counts = sample.tally, sample.tally.counts
        if not np.isfinite(v := values(counts, guide := policy if guide is None else guide)).all():
            return None
        outcome, reward, rows = tally.outcome[sample.steps], tally.log.reward[sample.steps], sample.rows
        pair, state, q = counts.pair[outcome], sample.state, np.nan_to_num(counts.backup(v))
        shows = counts.followed & ~counts.terminated
        going, shown = (counts.per_pair(counts.count * which) for which in (~counts.terminated, shows))
        ahead = share((q * counts.tries - counts.per_pair(counts.sums[1])) * (shown > 0), going)[pair]  # if it goes on
        discount = counts.gamma if tally.discount is None else tally.discount[sample.steps]
        onward = shows[outcome] * share(going, shown)[pair] * (discount * v[counts.next_state[outcome]] - ahead)
        errors = reward + ~counts.terminated[outcome] * ahead + onward - q[pair]
        errors *= np.sqrt(share(rows, rows - 1))[pair]
        repeated = sample.weight * (rows[pair] > 1)
        noise = float(repeated @ errors**2 / repeated.sum()) if repeated.any() else np.nan
        noise *= noise > 1e-18 * (v**2).max()  # less is rounding
        errors += (policy[pair] < 1) * (q[pair] - v[state])  # where it is the log's, the choice of action varies too
        moves = sample.spread * errors * share(policy, counts.tries)[pair]
        unseen = counts.pairs.per_state(share(policy, rows) ** 2)
        usual = np.var(q[pair]) if np.isnan(noise) else noise
        return cls(sample, v, moves, usual * unseen, counts.chain(guide), supported, noise)

    @classmethod
    def of_returns(cls, sample: Sample, returns: Returns) -> Variation:
        log = sample.tally.log
        v, count, *_ = returns.mean(log)
        rows = count if is_summary(log) else np.bincount(log.state, returns.counted > 0, len(v))
        counted, state = returns.counted[sample.steps] > 0, sample.state
        errors = np.where(counted, returns.returns[sample.steps] - v[state], 0) * np.sqrt(share(rows, rows - 1))[state]
        noise = (errors**2).sum() / max(np.count_nonzero(counted & (rows[state] > 1)), 1)
        moves = share(sample.spread * errors, count[state])
        return cls(sample, v, moves, share(noise * np.ones(len(v)), rows**2), None, 1.0 * (count > 0))

    @cached_property
    def start(self) -> Array:
        start = start_weights(self.sample.tally.log) * ~np.isnan(self.v) * (self.sample.tally.counts.visits > 0)
        return share(start, np.full(len(start), start.sum()))

    @cached_property
    def visits(self) -> Array:
        """(states,) discounted, from the start."""
        return np.maximum(carrier(self.chain, backward=True)(self.start), 0)

    @cached_property
    def by_unit(self) -> Array:
        """How far each unit moves the value from the start: by its steps, and by where it began."""
        sample, v = self.sample, np.nan_to_num(self.v)
        began = sample.begins * (self.start[sample.state] > 0)
        episodes = (began * sample.weight).sum() * sample.scale
        starts = began * sample.spread * (v[sample.state] - self.start @ v) / (episodes or 1)
        return np.bincount(sample.unit, self.visits[sample.state] * self.moves + starts)

    @property
    def support(self) -> float:
        return float(self.visits @ self.supported / (self.visits.sum() or 1))

    def half_width(self, other: Variation | None = None) -> float:
        """Of the value from the start, or of its difference from another's."""
        units, unseen = self.by_unit, self.visits**2 @ self.unseen
        if other:
            units, unseen = units - other.by_unit, unseen + other.visits**2 @ other.unseen
        size = max(self.sample.size, 2)
        return float(
            stdtrit(size - 1, 0.975) * np.sqrt(self.sample.scale * (units @ units) * size / (size - 1) + unseen)
        )

    def half_widths(self, rounds: int, rng: np.random.Generator) -> Array:
        """(states,) by a bootstrap that gives each unit a random sign."""
        sample, carried, squares = self.sample, carrier(self.chain), np.zeros(len(self.v))
        for _ in range(rounds):
            signs = rng.choice([-1.0, 1.0], sample.unit[-1] + 1)[sample.unit]
            moved = np.bincount(sample.state, signs * self.moves, len(self.v))
            squares += carried(moved + np.sqrt(self.unseen) * rng.normal(size=len(moved))) ** 2
        return stdtrit(min(rounds, max(sample.size - 1, 1)), 0.975) * np.sqrt(squares / rounds)
