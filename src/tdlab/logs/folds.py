"""Parts of a log to hold out, each with some tries of every pair that has more than one."""

import numpy as np

from tdlab.logs.counting import Tally
from tdlab.logs.log import Array
from tdlab.logs.uncertainty import is_summary, unit_lengths

FOLDS, FOLDS_IF_LARGE, LARGE = 10, 4, 50_000  # outcomes
MANY_TRIES = 100  # from which whole episodes give each fold a fair share of a pair


def folds(tally: Tally, rows: Array, rng: np.random.Generator) -> Array:
    """[fold, kind of sum, outcome]. `rows` is the number of each pair's tries."""
    log, counts = tally.log, tally.counts
    number = FOLDS if len(counts.count) < LARGE else FOLDS_IF_LARGE
    if is_summary(log):
        weights = rng.multinomial(log.weights.astype(np.int64), np.full(number, 1 / number))
        held = np.array([tally.sums(weight)[:, 0] for weight in weights.T])
    else:
        lengths = unit_lengths(log)
        part = (rng.permutation(len(lengths)) % number).astype(np.int8).repeat(lengths)
        held = tally.sums(log.weight, part, number).swapaxes(0, 1)
    is_rare = (rows < MANY_TRIES)[counts.pair]
    return np.where(is_rare, _dealt(tally, rows, is_rare, number, rng), held) if is_rare.any() else held


def _dealt(tally: Tally, rows: Array, is_rare: Array, number: int, rng: np.random.Generator) -> Array:
    """The tries of rare pairs go to the folds in turn, and are dealt again if they run out."""
    log, counts = tally.log, tally.counts
    steps = np.flatnonzero((is_rare & (rows > 1)[counts.pair])[tally.outcome])
    weight = None if log.weight is None else log.weight[steps]
    if weight is not None:
        steps = steps.repeat(weight.astype(np.int64) if is_summary(log) else weight > 0)
        weight = None if is_summary(log) else log.weights[steps]
    pair = counts.pair[tally.outcome[steps]]
    order = np.argsort(pair + rng.random(len(steps)))
    steps, pair, weight = steps[order], pair[order], None if weight is None else weight[order]
    first, period = pair.searchsorted(np.arange(len(rows))), np.clip(rows, 1, number).astype(np.int64)[pair]
    turn = (np.arange(len(steps)) - first[pair] + rng.integers(number, size=len(rows))[pair]) % period
    dealt = (turn == fold % period for fold in range(number))
    return np.array([tally.sums(None if weight is None else weight[own], steps=steps[own])[:, 0] for own in dealt])
