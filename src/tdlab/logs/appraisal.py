"""What a fit's policy is really worth, beside acting as the log did and beside the simplest rivals."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tdlab.errors import NoFiniteAnswer
from tdlab.logs.batch import Estimate, Returns, as_chances
from tdlab.logs.counting import Counts, Tally, share
from tdlab.logs.folds import folds
from tdlab.logs.log import Array
from tdlab.logs.uncertainty import Sample, Score, Variation, carrier, values

STEP = 0.1  # toward a fold; alone, it would show too little of what follows each try
WIDENING = 1.4  # for a policy that the log chose, as that choice varies too; found by simulation
FEWEST_STEPS, LEAST_SUPPORT, MOST_RIVALS = 10, 0.5, 12


class Correction(NamedTuple):
    v: Array
    allowance: Array  # added to v, as the folds' policies had less to go on; the right amount may be 0 or twice this
    guide: Array | None = None  # (pairs,) the policy along whose way errors are added up, if not the policy itself


@dataclass(frozen=True, eq=False)
class Appraisal:
    """Each figure is worked out when it is first read."""

    tally: Tally
    seed: int
    actions: Array | None = None  # (states,) the policy's; None for that of the log
    choose: Callable[[Counts], Estimate] | None = None  # if it was chosen from the log
    returns: Returns | None = None  # for Monte Carlo

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.tally, np.random.default_rng([self.seed, 0]))

    def _variation(self, sample: Sample, actions: Array | None, guide: Array | None = None) -> Variation | None:
        counts = self.tally.counts
        if self.returns:
            return Variation.of_returns(sample, self.returns)
        if actions is None:
            return Variation.of_policy(sample, counts.behaviour, np.ones(counts.pairs.states))
        policy = as_chances(counts, actions)
        follows = (counts.pairs.action == actions[counts.pairs.state]) * policy
        return Variation.of_policy(sample, policy, counts.pairs.per_state(follows), guide)

    @cached_property
    def own(self) -> Variation | None:
        return self._variation(self.sample, self.actions)

    @cached_property
    def behaviour(self) -> Variation | None:
        return self.own if self.actions is None else self._variation(self.sample, None)

    @cached_property
    def obstacle(self) -> str | None:
        """Why there is no score."""
        if self.own is None or (not np.isnan(self.own.noise) and self.correction is None):
            return "At gamma = 1 it may loop forever in the log, or in a part of it."
        if self.sample.rows.sum() < FEWEST_STEPS or np.isnan(self.own.noise) or not self.own.start.any():
            return "The log is too thin."
        return None

    @cached_property
    def correction(self) -> Correction | None:
        """The best of several noisy actions is partly lucky, so its value in the log is too high.

        So a policy is chosen without a fold of each pair's tries, and their TD errors then correct its values.
        """
        counts, own = self.tally.counts, self.own
        assert own
        if not (self.choose and own.noise > 0 and self.widening > 1):
            return Correction(own.v, 0 * own.v)
        scores, policies = [], []
        for held in folds(self.tally, self.sample.rows, np.random.default_rng([self.seed, 1])):
            rest = counts.with_sums(np.where(counts.count > held[0] * (1 + 1e-12), counts.sums - held, 0))
            try:
                actions: Any = self.choose(rest).policy
            except NoFiniteAnswer:
                return None
            chosen = as_chances(counts, actions, rest.support)
            policies.append(self._doubting(chosen, only_once=True))
            scores.append(_tested(counts, rest, held, policies[-1], self._doubting(chosen)))
        if not np.isfinite(scores).all():
            return None
        v, chosen = np.minimum(np.mean(scores, axis=0), own.v), as_chances(counts, np.asarray(self.actions))
        guide = self._doubting(chosen)
        with np.errstate(invalid="ignore"):
            lost = np.nan_to_num(values(counts, guide) - values(counts, self._doubting(np.mean(policies, axis=0))))
        allowance = np.clip(lost, 0, own.v - v) / 2
        return Correction(v + allowance, allowance, guide)

    @cached_property
    def trust(self) -> Array:
        """(pairs,) the share of an action's seeming advantage that is real, by empirical Bayes."""
        counts, rows, plain = self.tally.counts, self.sample.rows, self.behaviour or self.own
        assert plain
        q, state, usual = np.nan_to_num(counts.backup(plain.v)), counts.pairs.state, counts.behaviour
        visits = counts.pairs.per_state(rows * (usual > 0))[state]
        between = (rows * (q - counts.pairs.per_state(usual * q)[state]) ** 2)[usual > 0].sum()
        by_chance = plain.noise * (1 - usual)[usual > 0].sum()
        real = max(between - by_chance, 0) / (usual * (1 - usual) * visits).sum()
        return share(real * rows, real * rows + plain.noise)

    def _doubting(self, policy: Array, only_once: bool = False) -> Array:
        """As far as an action is not trusted, it acts as the log did. No fold can check one that was tried once."""
        counts, state = self.tally.counts, self.tally.counts.pairs.state
        kept = policy * (np.where(self.sample.rows > 1, 1, self.trust) if only_once else self.trust)
        others = counts.behaviour * (policy < 1) if only_once else counts.behaviour
        others = np.where(counts.pairs.highest(others) > 0, others, counts.behaviour)
        return kept + (counts.pairs.per_state(policy - kept))[state] * share(
            others, counts.pairs.per_state(others)[state]
        )

    @cached_property
    def guided(self) -> Variation | None:
        guide = self.correction and self.correction.guide
        return self.own if guide is None else self._variation(self.sample, self.actions, guide)

    @property
    def widening(self) -> float:
        pairs = self.tally.counts.pairs
        return WIDENING if self.choose and len(pairs.state) > len(np.unique(pairs.state)) else 1.0

    def score(self, less: Variation | None = None) -> Score | None:
        """The policy's, or by how much it exceeds another's."""
        if self.obstacle:
            return None
        own, correction = self.guided, self.correction
        assert own and correction
        value = float(own.start @ np.nan_to_num(correction.v - (less.v if less else 0)))
        half = math.hypot(self.widening * own.half_width(less), own.start @ np.nan_to_num(correction.allowance))
        return Score(value, value - half, value + half, own.support)

    @cached_property
    def rivals(self) -> dict[int, Variation]:
        """For the commonest actions, taking that one wherever the log tried it, if that is most of the time."""
        counts, found = self.tally.counts, {}
        states = np.bincount(counts.pairs.action, counts.visits[counts.pairs.state] * (counts.tries > 0))
        for action in np.sort(np.argsort(-states, kind="stable")[:MOST_RIVALS]).tolist() if len(states) > 1 else []:
            rival = self._variation(self.sample, np.full(counts.pairs.states, action))
            if rival and rival.support >= LEAST_SUPPORT:
                found[action] = rival
        return found

    def by_state(self, rounds: int) -> Array:
        """[estimate or low or high, state]"""
        correction = self.own and self.correction
        if not (correction and (whole := self._variation(Sample(self.tally), self.actions, correction.guide))):
            raise NoFiniteAnswer("no finite intervals at gamma = 1: parts of the log loop forever; try gamma below 1")
        v, allowance, _ = correction
        half = np.hypot(self.widening * whole.half_widths(rounds, np.random.default_rng([self.seed, 2])), allowance)
        return np.array([v, v - half, v + half])


def _tested(counts: Counts, rest: Counts, held: Array, policy: Array, guide: Array) -> Array:
    """The values of `guide` by the `rest`, plus the TD errors of `policy` in the tries that were `held` out."""
    without = counts.with_sums(rest.sums + 1e-9 * counts.sums)  # so that no pair is lost
    along = carrier(way := without.chain(guide))
    if not np.isfinite(v := along(way.reward) if counts.gamma < 1 else values(without, guide)).all():
        return v
    toward = held * share(STEP / (1 - STEP) * rest.tries, counts.per_pair(held[0]))[counts.pair]
    chains = without.chain(policy), counts.with_sums(without.sums + toward).chain(policy)
    before, after = (chain.reward + chain.moves @ v - v for chain in chains)
    return v + along(before + (after - before) / STEP)


def scored(variation: Variation) -> Score:
    """Of a policy that was not chosen from the log."""
    value, half = float(variation.start @ np.nan_to_num(variation.v)), variation.half_width()
    return Score(value, value - half, value + half, variation.support)
