"""Approximate values of one policy on a large model. Nothing here is trusted: `exact.bounded` checks the result."""

import numpy as np
from scipy.linalg import get_lapack_funcs

from tdlab.exact import kernels
from tdlab.exact.kernels import Rows, Tour
from tdlab.exact.problem import Array
from tdlab.jit import bind

BAND_WORK = 200  # the most operations of a banded LU for each move


def width(low: float, high: float, ends: bool) -> float:
    """The range of the changes in one backup. The end of an episode counts as a state whose value never changes."""
    return max(high, 0) - min(low, 0) if ends else high - low


class Evaluation:
    """Moves v, in place, towards the values of a chain, until one step changes them by a `width` within a target."""

    def __init__(self, v: Array, live: Array, discounted: bool, ends: bool) -> None:
        self.v, self.live, self.discounted, self.ends = v, live, discounted, ends
        self.count, self.spare = np.count_nonzero(live), np.zeros((7, len(v)))

    def by_steps(self, moves: Rows, reward: Array, stop: Array, target: float) -> bool:
        """Value iteration, which is hard to beat on a chain that mixes fast. Gives up as soon as it does not."""
        v, out = self.v, self.spare[0]
        there, back = (bind(kernels.follow, moves, reward, self.live, *pair) for pair in ((v, out), (out, v)))
        stopping, widths = stop.sum(where=self.live), [np.inf] * 2
        while widths[-1] > target:
            there()
            low, high, total = back()
            widths.append(width(low, high, self.ends))
            if not widths[-1] < 0.45 * widths[-3]:
                return widths[-1] <= target
            # All values drift together long after their differences have settled, so jump to where they are going.
            v += total / stopping - total / self.count if self.discounted else -v.mean(where=self.live)
        return True

    def by_solving(self, moves: Rows, reward: Array, target: float, most: int) -> None:
        """Solve for the error of v, in at most `most` iterations."""
        v, (trial, out, *_) = self.v, self.spare
        step = bind(kernels.follow, moves, reward, self.live, trial, out)
        trial[:] = v
        low, high, total = step()
        before = width(low, high, self.ends)
        if before <= target:
            return
        change = (out - v - (0 if self.discounted else total / self.count)) * self.live / before
        below, above = bind(kernels.reach, moves)()
        if (1 + below) * (1 + below + above) * len(v) <= BAND_WORK * moves.first.item(-1):
            error = self._in_band(moves, change, below, above)
        else:
            error = self._by_tours(moves, change, 0.3 * target / before, most)
        trial[:] = v + before * (error if self.discounted else error - error.mean(where=self.live))
        # The changes may grow while the error shrinks, but under average reward there may be no solution at all.
        if not width(*step()[:2], self.ends) < before * (3 if self.discounted else 1):
            trial[:] = v
            for _ in range(most):  # half steps are slow but sure, even on a periodic chain
                step()
                trial += (out - trial) * self.live / 2
        v[:] = trial

    def _in_band(self, moves: Rows, reward: Array, below: int, above: int) -> Array:
        """LU, for queues and stocks. A trace of discount stands in for average reward."""
        band = np.zeros((len(reward), 2 * below + above + 1))
        band[:, below + above] = 1 if self.discounted else 1 + 1e-10
        bind(kernels.subtract_from_band, moves, band)(below + above)
        (solve,) = get_lapack_funcs(["gbsv"], dtype=float)
        return solve(below, above, band.T, reward, overwrite_ab=True)[2]

    def _by_tours(self, moves: Rows, reward: Array, tolerance: float, most: int) -> Array:
        """BiCGSTAB on Gauss-Seidel sweeps against the likeliest moves. If they are certain, one sweep is exact."""
        size, work = len(reward), self.spare[1:]
        tour = Tour(np.empty(2 * size, np.int32), np.empty(2 * size))
        length = bind(kernels.plan, moves, self.live, tour, *np.empty((2, size), np.int32), *work[:2])()
        solve = bind(kernels.bicgstab, moves, Tour(tour.state[:length], tour.scale[:length]), reward, *work)
        solve(0.0 if self.discounted else 1 / self.count, tolerance, most)
        return work[0]
