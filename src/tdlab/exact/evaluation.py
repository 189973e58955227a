"""Approximate values of one policy on a large model. Nothing here is trusted: `exact.bounded` checks the result."""

import numpy as np
from scipy.linalg import get_lapack_funcs
from scipy.sparse import csr_array, eye_array

from tdlab.exact import kernels
from tdlab.exact.kernels import Rows, Tour
from tdlab.exact.linear import is_narrow, solver
from tdlab.exact.problem import Array
from tdlab.jit import bind

ROUGHLY, CLOSELY = 10, 200  # iterations
BAND_WORK = 200  # the most operations of a banded LU for each move


def width(low: float, high: float, ends: bool) -> float:
    """The range of the changes in one backup. The end of an episode counts as a state whose value never changes."""
    return max(high, 0) - min(low, 0) if ends else high - low


class Evaluation:
    """Moves v, in place, towards the values of a chain, until one step changes them by a `width` within a target."""

    def __init__(self, v: Array, live: Array, discounted: bool, ends: bool, *, choosing: bool) -> None:
        self.v, self.live, self.discounted, self.ends = v, live, discounted, ends
        self.count, self.spare = np.count_nonzero(live), np.zeros((7, len(v)))
        self.diagonal = 1.0 if discounted else 1 + 1e-10  # a trace of discount, so that I - moves can be factorised
        self.setbacks, self.crawls = 0, False
        self.closely = CLOSELY if choosing else 2 * ROUGHLY  # a lone chain is soon factorised, as once is enough

    def by_steps(self, moves: Rows, reward: Array, stop: Array, target: float, grace: int) -> bool:
        """Value iteration, which is hard to beat on a chain that mixes fast. After `grace` steps, it has to."""
        v, out = self.v, self.spare[0]
        there, back = (bind(kernels.follow, moves, reward, self.live, *pair) for pair in ((v, out), (out, v)))
        stopping, widths = stop.sum(where=self.live), [np.inf] * 2
        while widths[-1] > target:
            there()
            low, high, total = back()
            widths.append(width(low, high, self.ends))
            if 2 * len(widths) > grace and not widths[-1] < 0.45 * widths[-3]:
                return widths[-1] <= target
            # All values drift together long after their differences have settled, so jump to where they are going.
            v += total / stopping - total / self.count if self.discounted else -v.mean(where=self.live)
        return True

    def by_solving(self, moves: Rows, reward: Array, target: float, *, final: bool) -> None:
        """Solve for the error of v: roughly, unless the policy seems to be the `final` one."""
        v, (trial, out, *_) = self.v, self.spare
        step = bind(kernels.follow, moves, reward, self.live, trial, out)
        trial[:] = v
        low, high, total = step()
        before = width(low, high, self.ends)
        if before <= target:
            return
        change = (out - v - (0 if self.discounted else total / self.count)) * self.live / before
        below, above = bind(kernels.reach, moves)()
        most = self.closely if final else ROUGHLY
        if (10 + below) * (1 + below + above) * len(v) <= BAND_WORK * moves.first.item(-1):
            error = self._in_band(moves, change, below, above)
        elif final and self.crawls and is_narrow(matrix := self._matrix(moves)):
            error = solver(matrix)(change)
        else:
            error = self._by_tours(moves, change, 0.3 * target / before, most)
        trial[:] = v + before * (error if self.discounted else error - error.mean(where=self.live))
        low, high, _ = step()
        left = width(low, high, self.ends) / before
        if final:  # a factorisation costs about as much as 3 * states ** (1 / 3) iterations
            wanted = max(target / before, 1e-12)
            self.crawls |= not left < 100 * wanted and not left < wanted ** (most / (3 * len(v) ** (1 / 3)))
            self.closely = CLOSELY
        self.setbacks += not left < 1
        # The changes may grow while the error shrinks, but under average reward there may be no solution at all.
        if not left < (3 if self.discounted else 1):
            trial[:] = v
            for _ in range(30):  # slow but sure; without a discount, a periodic chain needs half steps
                step()
                trial[:] = out if self.discounted else (trial + out) / 2
        v[:] = trial

    def _matrix(self, moves: Rows) -> csr_array:
        size, end = len(self.v), moves.first[-1]
        chain = csr_array((moves.chance[:end], moves.state[:end], moves.first), shape=(size, size), copy=True)
        return self.diagonal * eye_array(size, format="csr") - chain

    def _in_band(self, moves: Rows, reward: Array, below: int, above: int) -> Array:
        """LU, for queues and stocks."""
        band = np.zeros((len(reward), 2 * below + above + 1))
        band[:, below + above] = self.diagonal
        bind(kernels.subtract_from_band, moves, band)(below + above)
        (solve,) = get_lapack_funcs(["gbsv"], dtype=float)
        return solve(below, above, band.T, reward, overwrite_ab=True)[2]

    def _by_tours(self, moves: Rows, reward: Array, tolerance: float, most: int) -> Array:
        """BiCGSTAB on Gauss-Seidel sweeps against the likeliest moves. If they are certain, one sweep is exact."""
        size, work = len(reward), self.spare[1:]
        tour = Tour(np.empty(2 * size, np.int32), np.empty(2 * size))
        length = bind(kernels.plan, moves, self.live, tour, *np.empty((3, size), np.int64), *work[:2])()
        solve = bind(kernels.bicgstab, moves, Tour(tour.state[:length], tour.scale[:length]), reward, *work)
        solve(0.0 if self.discounted else 1 / self.count, tolerance, most)
        return work[0]
