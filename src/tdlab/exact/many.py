"""The exact values of many policies at once, as one chain made of a copy of the model for each."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tdlab.envs.reach import reached
from tdlab.exact.chains import long_run, total_reward
from tdlab.exact.problem import Array, Chain, Problem

BITS, DOUBT = 40, 0.004  # that are kept of a value; and how near to halfway its rounding is in doubt


def start_values(problem: Problem, start: Array, policies: Array, *, average: bool) -> tuple[Array, Array]:
    """For (runs, states) actions: each one's value from the start, and whether it can loop forever.

    A value's last bits depend on the policies that were solved with it. So they are rounded away, and a policy whose
    rounding is in doubt is solved alone.
    """
    met = reached(_stacked(problem, policies).moves, np.tile(start, len(policies))).reshape(policies.shape)
    # Policies that differ only where they never go are worth the same, and most runs end up with one of a few.
    used = np.where(met, policies, -1).astype(np.int32)
    _, distinct, which = np.unique(used.view(f"V{used[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    values, loops = _solved(problem, start, policies[distinct], met[distinct], average)
    past_whole = np.modf(np.ldexp(np.frexp(values)[0], BITS))[0]
    for i in np.flatnonzero(abs(abs(past_whole) - 0.5) < DOUBT) if len(distinct) > 1 else ():
        (values[i],), _ = _solved(problem, start, policies[distinct[[i]]], met[distinct[[i]]], average)
    return rounded(values)[which], loops[which]


def rounded(values: Any) -> Any:
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.ldexp(fraction, BITS).round(), exponent - BITS)


def _solved(problem: Problem, start: Array, policies: Array, met: Array, average: bool) -> tuple[Array, Array]:
    kept, whole = np.flatnonzero(met), _stacked(problem, policies)
    chain = Chain(whole.moves[kept][:, kept], whole.reward[kept], whole.stop[kept])
    run = long_run(chain, last_digits=True)
    policy, state = np.divmod(kept, len(start))
    values = np.where(start[state] > 0, run.gain if average else total_reward(chain, run), 0)
    return np.bincount(policy, start[state] * values), np.bincount(policy, run.loop >= 0) > 0


def _stacked(problem: Problem, policies: Array) -> Chain:
    states, actions = problem.legal.shape
    pairs = (np.arange(states) * actions + policies).ravel()
    rows = problem.moves[pairs]
    first = np.repeat(np.arange(0, len(pairs), states, dtype=np.int32), np.diff(rows.indptr[::states]))
    moves = csr_array((rows.data, rows.indices + first, rows.indptr), shape=(len(pairs), len(pairs)))
    moves.sum_duplicates()  # on which SciPy's search for components can loop forever
    return Chain(moves, problem.reward.ravel()[pairs], problem.stop.ravel()[pairs])
