"""The exact values of many policies at once, as one chain made of a copy of the model for each."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tdlab.envs.reach import reached
from tdlab.exact.chains import long_run, total_reward
from tdlab.exact.linear import SMALL
from tdlab.exact.problem import Array, Chain, Problem

BITS, DOUBT = 40, 0.004  # that are kept of a value; and how near to halfway its rounding is in doubt
MIXED = 1e-14  # values that differ by less than this share count as the same


def start_values(problem: Problem, start: Array, policies: Array, *, average: bool) -> tuple[Array, Array]:
    """For (runs, states) actions: each one's value from the start, and whether it can loop forever.

    A value's last bits depend on the policies that were solved with it. So they are rounded away, and a policy whose
    rounding is in doubt is solved alone.
    """
    met = reached(_stacked(problem, policies).moves, np.tile(start, len(policies))).reshape(policies.shape)
    # Policies that differ only where they never go are worth the same, and most runs end up with one of a few.
    used = np.where(met, policies, -1).astype(np.int32)
    _, distinct, which = np.unique(used.view(f"V{used[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    policies, met = policies[distinct], met[distinct]
    values, loops = np.full(len(distinct), np.nan), np.zeros(len(distinct), bool)
    for i in () if average else np.flatnonzero(met.sum(axis=1) > SMALL):
        values[i] = _by_mixing(_chain(problem, policies[[i]], met[i]), start[met[i]])
    if len(rest := np.flatnonzero(np.isnan(values))):
        values[rest], loops[rest] = _solved(problem, start, policies[rest], met[rest], average)
    past_whole = np.modf(np.ldexp(np.frexp(values[rest])[0], BITS))[0]
    for i in rest[abs(abs(past_whole) - 0.5) < DOUBT] if len(rest) > 1 else ():
        (values[i],), _ = _solved(problem, start, policies[[i]], met[[i]], average)
    return rounded(values)[which], loops[which]


def rounded(values: Any) -> Any:
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.ldexp(fraction, BITS).round(), exponent - BITS)


def _by_mixing(chain: Chain, start: Array) -> float:
    """The value from the start, if nothing but the discount stops the chain and it mixes fast; otherwise NaN.

    The reward to be expected t steps ahead is soon the same from every state, and from there on a geometric series.
    """
    moves, term, stop = chain
    if not stop.min() == stop.max() > 0:
        return np.nan
    total, widest = np.zeros(len(term)), np.inf
    while (spread := np.ptp(term)) > MIXED * abs(term).max():
        if spread > widest:
            return np.nan
        for _ in range(10):
            total += term
            term = moves @ term
        widest = spread * (1 - stop[0]) ** 10 / 3  # the discount alone would narrow it too
    return float((start * (total + term / stop)).sum())


def _solved(problem: Problem, start: Array, policies: Array, met: Array, average: bool) -> tuple[Array, Array]:
    chain = _chain(problem, policies, met)
    run = long_run(chain, last_digits=True)
    policy, state = np.divmod(np.flatnonzero(met), len(start))
    values = np.where(start[state] > 0, run.gain if average else total_reward(chain, run), 0)
    return np.bincount(policy, start[state] * values), np.bincount(policy, run.loop >= 0) > 0


def _chain(problem: Problem, policies: Array, met: Array) -> Chain:
    kept, whole = np.flatnonzero(met), _stacked(problem, policies)
    return Chain(whole.moves[kept][:, kept], whole.reward[kept], whole.stop[kept])


def _stacked(problem: Problem, policies: Array) -> Chain:
    states, actions = problem.legal.shape
    pairs = (np.arange(states) * actions + policies).ravel()
    rows = problem.moves[pairs]
    first = np.repeat(np.arange(0, len(pairs), states, dtype=np.int32), np.diff(rows.indptr[::states]))
    moves = csr_array((rows.data, rows.indices + first, rows.indptr), shape=(len(pairs), len(pairs)))
    moves.sum_duplicates()  # on which SciPy's search for components can loop forever
    return Chain(moves, problem.reward.ravel()[pairs], problem.stop.ravel()[pairs])
