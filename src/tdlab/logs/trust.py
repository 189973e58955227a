"""How far a fit can be believed."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from tdlab.errors import NoFiniteAnswer, require_room
from tdlab.io.header import listed, role_of
from tdlab.io.labels import loosely
from tdlab.logs.batch import Estimate, follow
from tdlab.logs.columns import option
from tdlab.logs.counting import Counts, Tally
from tdlab.logs.log import Array, Log, counted

FEW_EPISODES = 10  # below this, steps are split and resampled one by one
MANY_STEPS = 1_000_000  # from here, holding out one half is precise enough without the other
LEAST_COVERAGE = 0.5  # of held-out starts and steps; below it, the score would say little of the policy


class HeldOut(NamedTuple):
    value: float
    coverage: float  # the share of held-out steps in states where the policy's action could be scored


def start_weights(log: Log) -> Array:
    """(states,) how many episodes began in each."""
    weight = None if log.weight is None else log.weight[log.first_steps]
    return np.bincount(log.state[log.first_steps], weight, len(log.state_labels)).astype(float)


def from_start(v: Array, start: Array) -> float | None:
    known = (start > 0) & ~np.isnan(v)
    return float(np.average(v[known], weights=start[known])) if known.any() else None


def held_out(tally: Tally, choose: Callable[[Counts], Estimate], gamma: float, seed: int) -> HeldOut | None:
    """Choose a policy on half of the episodes and score it on the model of the rest, then the other way round.

    Where either half knows nothing of the choice, the score is for acting as the log did.
    """
    halves, start, scores = _halves(tally, np.random.default_rng(seed)), start_weights(tally.log), []
    for choosing, scoring in [halves, halves[::-1]][: 1 if len(tally.log) >= MANY_STEPS else 2]:
        if not (len(choosing.count) and len(scoring.count) and start.any()):
            return None
        try:
            chosen = np.arange(tally.shape[1]) == np.asarray(choose(choosing).policy)[:, None]
            covered = (chosen & (choosing.tries > 0) & scoring.allowed()).any(axis=1)
            v = follow(scoring, np.where(covered[:, None], chosen, scoring.behaviour), gamma)
        except NoFiniteAnswer:
            return None
        coverage = scoring.tries[covered].sum() / scoring.tries.sum()
        if min(coverage, start[~np.isnan(v)].sum() / start.sum()) < LEAST_COVERAGE:
            return None
        scores.append([from_start(v, start), coverage])
    return HeldOut(*np.mean(np.array(scores, float), axis=0).tolist())


def intervals(log: Log, refit: Callable[[Array], Estimate], fitted: Estimate, rounds: int, seed: int) -> Array:
    """(2, states) 95% percentile intervals, from fitting again to episodes drawn with replacement."""
    require_room(f"{rounds:,} resamplings", 24 * rounds * len(fitted.v))
    rng, samples = np.random.default_rng(seed), []
    for _ in range(rounds):
        with suppress(NoFiniteAnswer):
            if (weights := _resampled(log, rng)).any():
                again = refit(weights)
                samples.append(again.v if again.q is None else again.q[np.arange(len(again.q)), fitted.policy])
    if len(samples) < 0.95 * rounds and log.weight is None:
        raise NoFiniteAnswer("no finite intervals at gamma = 1: many resampled logs loop forever; try gamma below 1")
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # states that no sample holds
        return np.nanquantile(samples or [fitted.v * np.nan], [0.025, 0.975], axis=0, method="inverted_cdf")


def doubts(log: Log, counts: Counts, fitted: Estimate, gamma: float, min_count: float) -> list[str]:
    """Plain warnings of a log that cannot say much."""
    visits, found = counts.tries.sum(axis=1), []
    states, rare = np.count_nonzero(visits), np.count_nonzero(visits == 1)
    if states == 1:
        found.append("The log has only one state. Check that the right column was taken for it.")
    elif states >= 20 and rare > visits.sum() / 2:
        continuous = re.search(r"\d[.,]\d", str(log.state_labels[-1]))
        cause = (
            "They look continuous, which a table cannot learn from" if continuous else "A table cannot learn from that"
        )
        cure = f"use features, as in {option('features', 'tiles')}" if continuous else "group them, or use features"
        found.append(f"{rare:,} of {states:,} states occur only once. {cause}: {cure}.")
    if not log.reward.any():
        found.append("Every reward is 0, so every value is 0 and no action is better than another.")
    if gamma == 1 and not log.ended.all():
        endless = counted(np.count_nonzero(~log.ended), "episode")
        found.append(f"At gamma = 1 values count all the way to the end, which {endless} never reached.")
    if infinite := np.count_nonzero(np.isinf(fitted.v)):
        found.append(
            f"From {counted(infinite, 'state')}, the log's steps can loop forever, so the value is not finite."
        )
    if blind := np.count_nonzero((visits > 0) & ~counts.support.any(axis=1)):
        found.append(
            f"The log stops right after {counted(blind, 'state')}, so values there count the first reward only."
        )
    if thin := np.count_nonzero((visits > 0) & (counts.support.max(axis=1) < min_count)):
        found.append(f"In {counted(thin, 'state')} no action has {min_count:g} tries, so the most tried was kept.")
    for kind, labels in ("states", log.state_labels), ("actions", log.action_labels):
        if twins := _look_alikes(labels):
            found.append(f"{twins[0]!r} and {twins[1]!r} were taken as two {kind}. If they are one, correct the log.")
    if names := [name for name in log.unused if role_of(name) == "probability"]:
        found.append(f"{listed(names)} was not used. If this is a model rather than a log, use solve instead.")
    return found


def _look_alikes(labels: list[Any]) -> tuple[str, str] | None:
    seen: dict[str, str] = {}
    for label in labels:
        if isinstance(label, str) and (other := seen.setdefault(loosely(label), label)) != label:
            return other, label
    return None


def _is_summary(log: Log) -> bool:
    """Whether a row stands for a whole number of like steps, which are independent of one another."""
    return log.weight is not None and bool((log.weight % 1 == 0).all() and log.weight.max() > 1)


def _units(log: Log) -> Array:
    """The lengths of the runs of steps that are drawn together."""
    return log.lengths if len(log.lengths) >= FEW_EPISODES else np.ones(len(log), np.int32)


def _halves(tally: Tally, rng: np.random.Generator) -> list[Counts]:
    log = tally.log
    if _is_summary(log):
        weight = rng.binomial(log.weights.astype(np.int64), 0.5)
        return [tally.count(weight), tally.count(log.weights - weight)]
    units = _units(log)
    half = np.repeat(rng.permutation(len(units)) % 2 == 0, units)
    return [tally.count(None if log.weight is None else log.weight[steps], steps) for steps in (half, ~half)]


def _resampled(log: Log, rng: np.random.Generator) -> Array:
    """(steps,) weights."""
    if _is_summary(log):
        return rng.poisson(log.weights).astype(float)
    units = _units(log)
    return np.repeat(np.bincount(rng.integers(len(units), size=len(units)), minlength=len(units)), units) * log.weights
