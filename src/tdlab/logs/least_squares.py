"""LSTD (Sutton and Barto, section 9.8) and fitted Q iteration, on matrices of features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import gmres, splu

from tdlab.errors import Diverged, NoFiniteAnswer, require_room
from tdlab.logs.columns import option
from tdlab.logs.log import Array

MOST_SWEEPS, MOST_FACTORISED = 10_000, 2000
PATIENCE = 200  # sweeps without a smaller change, after which the iteration is taken to circle


@dataclass(frozen=True)
class Steps:
    """States are rows of `x`, which is dense or sparse. A value is `prior` + x . w, so the ridge pulls towards it."""

    x: Any
    state: Array
    action: Array
    reward: Array
    next_state: Array
    discount: Array  # 0 at a terminal step
    weight: Array
    actions: int
    prior: float
    ridge: Array  # (features,)

    @property
    def surplus(self) -> Array:
        """(steps,) the TD errors where every weight is 0."""
        return np.asarray(self.reward + (self.discount - 1) * self.prior)


def lstd(steps: Steps, next_action: Array) -> Array:
    """(features, actions) weights. Each action has its own copy of the features."""

    def spread(state: Array, action: Array, scale: Array) -> Any:
        blocks = [sparse.diags_array(scale * (action == a)) @ steps.x[state] for a in range(steps.actions)]
        return sparse.hstack(blocks, format="csr") if sparse.issparse(steps.x) else np.hstack(blocks)

    if not sparse.issparse(steps.x):
        size = steps.actions * steps.x.shape[1]
        require_room(f"LSTD with {size:,} weights", 24 * size * (size + len(steps.state)))
    root = np.sqrt(steps.weight)
    here = spread(steps.state, steps.action, root)
    change = here - spread(steps.next_state, next_action, root * steps.discount)
    a, b, ridge = here.T @ change, here.T @ (root * steps.surplus), np.tile(steps.ridge, steps.actions)
    unsolved = True
    if sparse.issparse(a) and len(b) > MOST_FACTORISED:  # steps link distant tiles, so factors would fill in
        ridged, scaling = a + sparse.diags_array(ridge), sparse.diags_array(1 / ((here * here).sum(axis=0) + ridge))
        weights, unsolved = gmres(ridged.tocsr(), b, rtol=1e-10, restart=50, maxiter=100, M=scaling)
    if unsolved:
        weights = _factorised(a, ridge)(b)
    if not np.isfinite(weights).all():
        raise NoFiniteAnswer(f"LSTD has no finite answer with these features; try a larger {option('ridge')}")
    return np.asarray(weights).reshape(steps.actions, -1).T


def fitted_q(steps: Steps, allowed: Array, scale: float, tolerance: float) -> tuple[Array, float]:
    """(features, actions) weights, and how far values still moved in the last sweep, or 0 if they settled.

    `allowed` is (states, actions), and `scale` about the size of the largest possible value.
    """
    regressions = []
    for action in range(steps.actions):
        rows = np.flatnonzero(steps.action == action)
        x = steps.x[steps.state[rows]]
        if len(used := np.flatnonzero(abs(x).sum(axis=0))):
            x = x[:, used]
            weighted = (sparse.diags_array(steps.weight[rows]) @ x).T
            regressions.append((action, rows, used, weighted, _factorised(weighted @ x, steps.ridge[used])))
    weights, v = np.zeros((steps.x.shape[1], steps.actions)), np.zeros(len(allowed))
    surplus, barred, known = steps.surplus, np.where(allowed, 0, -np.inf), allowed.any(axis=1)
    least, progress = np.inf, 0
    for sweep in range(MOST_SWEEPS):
        targets = surplus + steps.discount * v[steps.next_state]
        for action, rows, used, weighted, solve in regressions:
            weights[used, action] = solve(weighted @ targets[rows])
        before, v = v, np.where(known, (steps.x @ weights + barred).max(axis=1), 0)
        if not abs(v).max() <= 1000 * scale:
            raise Diverged(
                f"fitted Q diverged after {sweep + 1:,} sweeps. The likely cause is that the features extrapolate to "
                "actions that the log seldom tried, and each sweep builds on the last one's error; "
                f"try a larger {option('ridge')}, a lower gamma, or aggregate features"
            )
        if (change := float(abs(v - before).max())) <= tolerance * scale:
            return weights, 0.0
        if change < least:
            least, progress = change, sweep
        elif sweep - progress > PATIENCE and change < 0.01 * scale and steps.discount.max() < 1:
            break
    return weights, change


def _factorised(a: Any, ridge: Array) -> Callable[[Array], Array]:
    """Solves (A + ridge) w = b for any b."""
    if sparse.issparse(a):
        # The diagonal is strong, and pivoting away from it would fill the factors in.
        ridged = (a + sparse.diags_array(ridge)).tocsc()
        factors = splu(ridged, "MMD_AT_PLUS_A", diag_pivot_thresh=0.001, options={"SymmetricMode": True})
        return factors.solve
    return partial(linalg.lu_solve, linalg.lu_factor(a + np.diag(ridge)), check_finite=False)
