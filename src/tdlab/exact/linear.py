"""Linear systems of Markov chains, each solved by a method that suits its shape."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.linalg import get_lapack_funcs
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import bicgstab, gcrotmk, splu

from tdlab.errors import InputError
from tdlab.exact.graphs import components, entry_rows, steps_to
from tdlab.exact.problem import Array

Solver = Callable[[Array], Array]
SMALL = 1000  # states, which are soon factorised however they are linked


class TooSlow(InputError):
    """A policy ends, but after more steps than floating point can count."""


def totals(moves: csr_array, stop: Array, last_digits: bool = False) -> Solver:
    """Return the function from reward to v = reward + moves @ v, for a chain that stops sooner or later."""
    moves = _without_diagonal(moves)
    rows = entry_rows(moves)
    solve = solver(identity_minus(moves, stop))
    # The chance of stopping some day is 1. Where that comes out wrong, rounding has swamped a rare way out.
    if stop.min() < 1e-9 and not abs(solve(stop) - 1).max() < 1e-3:
        return lambda reward: _eliminate(moves, stop, reward)

    def refined(reward: Array) -> Array:
        v = solve(reward)
        for _ in range(6):
            # Written in differences, the residual keeps its digits however long episodes last.
            drift = np.bincount(rows, moves.data * (v[moves.indices] - v[rows]), len(v))
            residual = reward - stop * v + drift
            if len(v) > 1000 and not last_digits and abs(residual).max() < 1e-10 * abs(v).max() * stop.min():
                break  # that bounds the error
            correction = solve(residual)
            v += correction
            if abs(correction).max() <= 1e-9 * abs(v).max():
                break
        return v

    return refined


def identity_minus(moves: csr_array, stop: Array) -> csr_array:
    """I - moves, with the diagonal summed from the ways out, as 1 - P(stay) would lose digits."""
    moves = _without_diagonal(moves)
    return csr_array(diags_array(stop + moves.sum(axis=1), format="csr") - moves)


def solver(matrix: csr_array, *, pivot: bool = False, small: int = SMALL) -> Solver:
    """Return the function from b to x in matrix @ x = b. I - moves needs no pivoting; other matrices do.

    A `small` one is always factorised, so that its tiny values keep their digits.
    """
    size = matrix.shape[0]
    if size > 100 and matrix.nnz > size**2 / 20:
        factorise, substitute = get_lapack_funcs(["getrf", "getrs"], dtype=float)
        factors, swaps, _ = factorise(matrix.toarray(order="F"), overwrite_a=True)
        return lambda b: substitute(factors, swaps, b)[0]
    most_links = np.diff(matrix.indptr).max(), np.bincount(matrix.indices, minlength=1).max()
    if size <= small or min(most_links) <= 2:  # with one successor for each state, nothing fills in
        return _sparse_lu(matrix, pivot)
    label = components(matrix)
    if np.bincount(label).max() <= 20:
        # Labels come in topological order, which makes the matrix all but triangular.
        order = np.argsort(label)
        solve, back = _sparse_lu(matrix[order][:, order], pivot, "NATURAL"), np.argsort(order)
        return lambda b: solve(b[order])[back]
    if not is_narrow(matrix):
        return _krylov(matrix, pivot)
    # Minimum degree halves the fill on grids, but takes quadratic time around a hub.
    return _sparse_lu(matrix, pivot, "COLAMD" if pivot or max(most_links) > 30 else "MMD_AT_PLUS_A")


def solver_by_parts(matrix: csr_array, part: Array) -> Solver:
    """The same, with pivoting, for parts that have no links between them. Iterating on several at once stalls."""
    sizes = np.bincount(part)
    if len(sizes) == 1:
        return solver(matrix, pivot=True)
    large = (np.flatnonzero(part == each) for each in np.flatnonzero(sizes > SMALL))
    solvers = [(own, solver(matrix[own][:, own], pivot=True)) for own in large]
    if len(rest := np.flatnonzero(sizes[part] <= SMALL)):
        solvers.append((rest, _sparse_lu(matrix[rest][:, rest], pivot=True)))

    def solve(b: Array) -> Array:
        x = np.empty(len(b))
        for own, solve_own in solvers:
            x[own] = solve_own(b[own])
        return x

    return solve


def _without_diagonal(moves: csr_array) -> csr_array:
    staying = moves.diagonal()
    return moves - diags_array(staying, format="csr") if staying.any() else moves


def is_narrow(matrix: csr_array) -> bool:
    """Whether few states cut the graph in two, as in chains and grids. If not, LU factors fill in."""
    links = abs(matrix) + abs(matrix.T)
    degree = np.diff(links.indptr)
    # Leave out a few hubs, such as a restart: each costs LU just one row and column.
    ordinary = degree <= max(10 * degree.mean(), np.partition(degree, -100)[-100])
    links = links[ordinary][:, ordinary]
    label = components(links)
    largest = label == np.bincount(label).argmax()
    steps = steps_to(links, np.arange(len(label)) == largest.argmax())
    return bool(np.bincount(steps[largest]).max() <= 5 * np.sqrt(largest.sum()))


def _sparse_lu(matrix: csr_array, pivot: bool, ordering: str = "COLAMD") -> Solver:
    options = {"SymmetricMode": ordering == "MMD_AT_PLUS_A"}
    try:
        return splu(matrix.tocsc(), ordering, 0.1 if pivot else 0.0, relax=1, panel_size=4, options=options).solve
    except RuntimeError:  # singular, to rounding
        return lambda b: np.full(len(b), np.nan)


def _krylov(matrix: csr_array, pivot: bool) -> Solver:
    """Iterate. A graph too tangled to factorise mixes fast, which is when this converges fast."""
    last_resort = cache(lambda: _sparse_lu(matrix, pivot))

    def solve(b: Array) -> Array:
        scale = abs(b).max() or 1.0
        # A dense first residual keeps BiCGSTAB from breaking down when only a few states pay.
        guess = np.random.default_rng(0).random(len(b)) * np.mean(abs(b) / scale)
        for method, rounds in (bicgstab, 1000), (gcrotmk, 200):
            with np.errstate(all="ignore"):
                x = method(matrix, b / scale, guess, rtol=1e-12, maxiter=rounds)[0]
                if np.linalg.norm(matrix @ x - b / scale) <= 1e-6 * np.linalg.norm(b / scale):
                    return x * scale
        return last_resort()(b)

    return solve


def _eliminate(moves: csr_array, stop: Array, reward: Array) -> Array:
    """Solve v = reward + moves @ v by bypassing states. Slow, but no probability is ever subtracted."""
    rng, rounds = np.random.default_rng(0), []
    with np.errstate(all="ignore"):
        while len(stop):
            moves = _without_diagonal(moves)
            leaving = stop + moves.sum(axis=1)
            moves, stop, reward = diags_array(1 / leaving, format="csr") @ moves, stop / leaving, reward / leaving
            # Bypass many at once: those with fewer links than any neighbour.
            rows, columns = entry_rows(moves), moves.indices
            links = np.diff(moves.indptr) + np.bincount(columns, minlength=len(stop)) + rng.random(len(stop))
            kept = np.zeros(len(stop), bool)
            kept[np.where(links[rows] > links[columns], rows, columns)] = True
            into, onward = moves[kept][:, ~kept], moves[~kept][:, kept]
            rounds.append((kept, onward, reward[~kept]))
            moves = moves[kept][:, kept] + into @ onward
            stop, reward = stop[kept] + into @ stop[~kept], reward[kept] + into @ reward[~kept]
        v = np.zeros(0)
        for kept, onward, earned in reversed(rounds):
            known, v = v, np.empty(len(kept))
            v[kept], v[~kept] = known, earned + onward @ known
    if not np.isfinite(v).all():
        raise TooSlow("episodes last too long (over 1e300 steps) to add up; try gamma below 1, or a horizon")
    return v
