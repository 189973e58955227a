"""The exact worth of following one policy forever."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from tdlab.envs.reach import reached
from tdlab.exact.graphs import closed_loops
from tdlab.exact.linear import identity_minus, solver, solver_by_parts, totals
from tdlab.exact.problem import Array, Chain


class LongRun(NamedTuple):
    """The first n rewards add up to about n * gain + bias. Where the chain stops, gain is 0 and bias is the value."""

    gain: Array
    bias: Array
    loop: Array  # the closed loop that each state is in, or -1


def long_run(chain: Chain, last_digits: bool = False) -> LongRun:
    """Solve gain = moves @ gain and bias = reward - gain + moves @ bias, with bias averaging 0 on each loop."""
    moves, reward, stop = chain
    gain, bias, loop = np.zeros(len(stop)), np.zeros(len(stop)), closed_loops(chain)
    inside, outside = loop >= 0, loop < 0
    if outside.all():
        return LongRun(gain, totals(moves, stop, last_digits)(reward), loop)
    if reward[inside].any():
        gain[inside], bias[inside] = _within_loops(moves[inside][:, inside], reward[inside], loop[inside])
    if outside.any():
        entering = moves[outside][:, inside]
        total = totals(moves[outside][:, outside], stop[outside] + entering.sum(axis=1), last_digits)
        if gain.any():
            exposed = reached(moves.T, gain)
            uniform = not stop.any() and np.ptp(gain[inside]) == 0
            gain[outside] = gain[inside][0] if uniform else total(entering @ gain[inside]) * exposed[outside]
        bias[outside] = total(reward[outside] - gain[outside] + entering @ bias[inside])
    return LongRun(gain, bias, loop)


def total_reward(chain: Chain, run: LongRun) -> Array:
    """(states,) the expected sum of all rewards: infinite where a loop that gains or loses can be reached."""
    looping = np.where(run.loop >= 0, run.gain, 0)
    if not looping.any():
        return run.bias
    gains, loses = reached(chain.moves.T, looping > 0), reached(chain.moves.T, looping < 0)
    return np.select([loses & (~gains | (run.gain < 0)), gains], [-np.inf, np.inf], run.bias)


def visits(chain: Chain, gamma: float, start: Array, visited: Array) -> Array:
    """(states,) expected discounted visits to those `visited`, with a little more discount so that loops end."""
    gamma, often = gamma * (1 - 1e-4), np.zeros(len(start))
    moves, start = gamma * (chain.moves if visited.all() else chain.moves[visited][:, visited]), start[visited]
    if len(often) > 100_000:  # they only rank mistakes, which is not worth a factorisation
        back, total, now = moves.T, start.copy(), start
        for left in reversed(range(100)):
            now, before = back @ now, now
            total += now
            if left % 10 == 0 and abs(now - gamma * before).sum() <= 1e-5 * now.sum():  # only the discount acts now
                total += now * (gamma ** np.arange(1, left + 1)).sum()
                break
        often[visited] = total + 1e-300
    else:
        often[visited] = solver(identity_minus(moves, 1 - gamma + gamma * chain.stop[visited]).T.tocsr())(start)
    return often


def _within_loops(moves: csr_array, reward: Array, loop: Array) -> tuple[Array, Array]:
    """Gain and bias in closed loops, periodic or not (Puterman's unichain equations, for all loops at once)."""
    size = len(loop)
    _, anchors, loop = np.unique(loop, return_index=True, return_inverse=True)
    anchor, states = anchors[loop].astype(np.int32), np.arange(size, dtype=np.int32)
    # Bias is fixed only up to a constant, so pin it at one state of each loop and let that unknown be the gain.
    free = (states != anchor).astype(float)
    matrix = identity_minus(moves, np.zeros(size)) @ diags_array(free, format="csr")
    matrix += csr_array((np.ones(size), (states, anchor)), shape=(size, size))
    solve = solver_by_parts(matrix, loop)

    def refined(b: Array) -> Array:
        x = solve(b)
        return x + solve(b - matrix @ x)

    unknowns = refined(reward)
    gain, bias = unknowns[anchor], unknowns * free
    # Rewards of both signs may cancel, but for rounding. Rewards of one sign cannot, however rare they are.
    paid, charged = (np.bincount(loop, np.maximum(sign * reward, 0)) / np.bincount(loop) for sign in (1, -1))
    gain[abs(gain) <= 1e-12 * np.minimum(paid, charged)[loop]] = 0
    return gain, bias - refined(bias)[anchor]
