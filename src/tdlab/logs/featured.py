"""Fits with features, for logs whose states are points."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from tdlab.envs.mdp import MDP
from tdlab.errors import InputError, NoFiniteAnswer, require_room
from tdlab.logs.batch import Estimate
from tdlab.logs.columns import option
from tdlab.logs.counting import Tally
from tdlab.logs.estimators import ESTIMATORS, Estimator
from tdlab.logs.least_squares import Steps, fitted_q, lstd
from tdlab.logs.log import UNKNOWN, Array, Log, counted, is_unknown
from tdlab.logs.result import Fit
from tdlab.methods.choices import read_spelled
from tdlab.methods.features import MLP, Aggregate, Fourier, Linear, Tiles

Basis = Tiles | Aggregate | Fourier | Linear

RIDGES = {Tiles: 1.0, Fourier: 30.0}  # the others get only enough to make the equations solvable
USUAL_COSINES = 1000  # every sweep reads each cosine of each state


def read_features(given: Any) -> Basis:
    chosen = read_spelled("features", given, (Tiles, Aggregate, Fourier, MLP)) if isinstance(given, str) else given
    if isinstance(chosen, MLP):
        raise InputError("mlp cannot be fitted by least squares; fit takes tiles, fourier, aggregate or td.Linear")
    if not isinstance(chosen, Basis):
        raise InputError(f"features must be tiles, fourier, aggregate or td.Linear(function), not {given!r}")
    if isinstance(chosen, Linear) and not callable(chosen.x):
        raise InputError("a log's states are points, so linear features must be a function of one, not a matrix")
    if isinstance(chosen, Linear) and chosen.weights is not None:
        raise InputError("initial weights have no meaning for a fit by least squares")
    return chosen


def encoded(features: Basis, points: Array) -> Any:
    """(points, features), sparse if most are 0."""
    if isinstance(features, Linear):
        rows = [features.x(point) for point in points.copy()]
        try:
            x = np.array(rows, float).reshape(len(points), -1)
        except TypeError, ValueError:
            x = np.empty((0, 0))
        if not x.size or not (abs(x) < 1e100).all():
            raise InputError("linear features must be finite numbers, and as many for every state")
        return sparse.csr_array(x) if np.count_nonzero(x) < x.size / 10 else x
    encoding = features.encoding()
    width = encoding.encoder.width
    require_room(f"{width:,} features for each of {len(points):,} states", 48 * width * len(points))
    entries = encoding.encode(points)
    if isinstance(features, Fourier):
        return entries["amount"].copy()
    starts = np.arange(len(points) + 1) * width
    return sparse.csr_array(
        (entries["amount"].flatten(), entries["feature"].flatten(), starts), (len(points), encoding.size)
    )


def _only(x: Any, used: Array) -> Any:
    """x[:, used], without an array as long as the row, which for a fine grid would not fit in memory."""
    if not sparse.issparse(x):
        return x[:, used]
    x = x.tocoo()
    column = np.minimum(used.searchsorted(x.col), len(used) - 1)
    kept = used[column] == x.col
    return sparse.csr_array((x.data[kept], (x.row[kept], column[kept])), (x.shape[0], len(used)))


@dataclass(frozen=True, eq=False)
class Approximation:
    features: Basis
    used: Array  # the features that are not 0 throughout the log
    tries: Array  # (used, actions) the steps in which each was not 0
    weights: Array  # (used, actions)
    prior: float

    def support(self, x: Any) -> tuple[Array, Array]:
        """(points, actions) which may be chosen, and the mean tries of each point's features."""
        active = (x != 0).astype(float)
        seen = active @ (self.tries > 0).astype(float)
        allowed = seen > 0
        if isinstance(self.features, Linear):  # it has no prior to mark down an action for the features it lacks
            allowed = (seen == seen.max(axis=1, keepdims=True)) & self.tries.any(axis=0)
            allowed &= (seen > 0) | (active.sum(axis=1) == 0)[:, None]
        return allowed, active @ self.tries / np.maximum(active.sum(axis=1), 1)[:, None]

    def estimate(self, x: Any) -> Estimate:
        allowed, tries = self.support(x)
        q = np.where(allowed, self.prior + x @ self.weights, np.nan)
        policy = np.where(
            allowed.any(axis=1), np.where(allowed, q, -np.inf).argmax(axis=1), self.tries.sum(axis=0).argmax()
        )
        chosen = np.arange(len(q)), policy
        return Estimate(q[chosen], tries[chosen], q, policy)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FeatureFit(Fit):
    """A fit that also answers for states that are not in the log."""

    approximation: Approximation

    @property
    def features(self) -> Basis:
        """With their bounds filled in."""
        return self.approximation.features

    @property
    def title(self) -> str:
        return f"{ESTIMATORS[self.method].title_with_features}, {self._discount}"

    @cached_property
    def model(self) -> MDP:
        raise InputError("a fit with features has no model")

    def values(self, points: Any) -> Array:
        """The value of each point; for control, of its recommended action. NaN where the log says nothing.

        Args:
            points: A list of states.

        Example:
            >>> import pandas as pd
            >>> log = pd.DataFrame({"state": [0.1, 0.9], "action": ["a", "b"], "reward": [0, 1], "terminated": True})
            >>> values = td.fit(log, features="tiles").values([0.1, 0.9])
        """
        return self.estimate_at(points).v

    def act(self, point: Any) -> Any:
        """The recommended action, or where the log says nothing, its most common one.

        Args:
            point: One state.

        Example:
            >>> import pandas as pd
            >>> log = pd.DataFrame({"state": [0.1, 0.9], "action": ["a", "b"], "reward": [0, 1], "terminated": True})
            >>> action = td.fit(log, features="tiles").act(0.9)
        """
        self._require_policy()
        policy: Any = self.estimate_at(point).policy
        if len(policy) != 1:
            raise InputError(f"act takes one point, not {len(policy):,}")
        return self.log.action_labels[policy[0]]

    def findings(self) -> list[str]:
        caution = "A policy from features is not scored on held-out rows. Try it out before relying on it."
        return super().findings() + [caution] * (self.estimate.policy is not None)

    def estimate_at(self, points: Any) -> Estimate:
        """For each point, its value `v`, the `tries` behind that, and for control its `q` and its action's number.

        Args:
            points: A list of states.

        Example:
            >>> import pandas as pd
            >>> log = pd.DataFrame({"state": [0.1, 0.9], "action": ["a", "b"], "reward": [0, 1], "terminated": True})
            >>> q = td.fit(log, features="tiles").estimate_at([0.1, 0.9]).q
        """
        names = self.columns["state"]
        try:
            points = np.array(points, float)
        except TypeError, ValueError:
            points = np.empty(0)
        points = points.reshape(-1, 1) if len(names) == 1 and points.ndim < 2 else np.atleast_2d(points)
        if points.shape[1:] != (len(names),) or not points.size or not np.isfinite(points).all():
            raise InputError(f"a point must be {counted(len(names), 'finite number')}: {', '.join(names)}")
        found = self.approximation.estimate(_only(encoded(self.features, points), self.approximation.used))
        return Estimate(found.v, found.tries) if self.estimate.policy is None else found


def fit_features(
    log: Log, features: Basis, method: Estimator, gamma: float, ridge: float | None, bare: bool, per: Any
) -> FeatureFit:
    """`bare` features were named with no settings, which leaves those free to suit the log."""
    log, points = _numbered(log)
    features = _suited(features, points, bare)
    shown = features if isinstance(features, Linear) else replace(features, low=None, high=None)
    log.notes.append(f"Features: {shown}.")
    x = encoded(features, points)
    used = np.unique(x.indices) if sparse.issparse(x) else np.flatnonzero(x.any(axis=0))
    if not len(used):
        raise InputError("the linear features are 0 in every state of the log")
    x = _only(x, used)

    action, next_action = (0 * log.action,) * 2 if method.predicts else (log.action, log.next_action)
    actions = 1 if method.predicts else len(log.action_labels)
    followed = log.terminated | ((log.next_state != UNKNOWN) & ((next_action != UNKNOWN) | (not method.samples)))
    if not (kept := followed & (log.weights > 0)).any():
        raise InputError("the log does not show what followed any of its steps")
    if left := np.count_nonzero(~followed):
        log.notes.append(f"The fit left out {counted(left, 'step')} whose sequel the log does not show.")
    if gamma == 1 and not log.terminated[kept].any():
        raise NoFiniteAnswer("no finite values at gamma = 1: no episode in the log ends; try gamma below 1")
    state, action, reward, weight = log.state[kept], action[kept], log.reward[kept], log.weights[kept]
    visits = np.bincount(state * actions + action, weight, len(points) * actions).reshape(-1, actions)

    usual = float(log.discounts(gamma)[~log.last].mean()) if log.elapsed is not None and not log.last.all() else gamma
    horizon = 1 / (1 - usual) if usual < 1 else float(log.lengths.max())
    # A choice must not be drawn to what the log never tried, so there the prior is the worst possible return.
    prior = horizon * min(reward.min(), 0)
    if method.predicts:
        prior = np.average(reward, weights=weight) * min(horizon, log.lengths.mean() if log.ended.all() else horizon)
    prior = 0.0 if isinstance(features, Linear) else float(prior)  # those may be unable to take a constant off again
    ridge = RIDGES.get(type(features), 0) * min(weight.mean(), 1) if ridge is None else ridge
    squares = (x * x).T @ visits.sum(axis=1)
    ridges = ridge + 1e-12 * np.where(squares > 0, squares, 1)
    discount = (log.discounts(gamma) * ~log.terminated)[kept]
    steps = Steps(x, state, action, reward, log.next_state[kept], discount, weight, actions, prior, ridges)

    found = Approximation(features, used, (x != 0).T @ visits, np.empty(0), prior)
    scale, warnings = horizon * abs(reward).max(), []
    if not (method.predicts or method.samples):
        tolerance = 1e-6 if ridge else 1e-10  # more digits would be lost in the bias of a ridge
        weights, change = fitted_q(steps, found.support(x)[0], scale, tolerance)
        if change:
            warnings.append(
                f"Fitted Q did not settle: values still move by up to {change:.3g} a sweep. "
                f"Try a larger {option('ridge')} or a lower gamma."
            )
    else:
        weights = lstd(steps, next_action[kept])
    found = replace(found, weights=weights)
    estimate = found.estimate(x)
    low, high = horizon * min(reward.min(), 0), horizon * max(reward.max(), 0)
    if gamma < 1 and (wild := np.count_nonzero(abs(estimate.v - estimate.v.clip(low, high)) > scale / 4)):
        warnings.append(
            f"In {counted(wild, 'state')} the value is far outside the possible returns, {low:.3g} to {high:.3g}. "
            f"Try a larger {option('ridge')} or other features."
        )
    tally, q = Tally(log, gamma), np.asarray(estimate.q)
    pairs = tally.counts.pairs
    estimate = Estimate(*estimate[:2]) if method.predicts else estimate._replace(q=q[pairs.state, pairs.action])
    return FeatureFit(method.name, gamma, 0.0, tally, estimate, warnings, per=per, approximation=found)


def _numbered(log: Log) -> tuple[Log, Array]:
    """The log with each state as an index into its distinct points, and those."""
    onward = ~(log.terminated | is_unknown(log.next_state))
    points, index = np.unique(np.vstack([log.state, log.next_state[onward]]) + 0.0, axis=0, return_inverse=True)
    state, next_state = index.ravel()[: len(log)], np.full(len(log), UNKNOWN)
    next_state[onward] = index.ravel()[len(log) :]
    labels = points[:, 0].tolist() if points.shape[1] == 1 else list(map(tuple, points.tolist()))
    return replace(log, state=state, next_state=next_state, state_labels=labels), points


def _suited(features: Basis, points: Array, bare: bool) -> Basis:
    if isinstance(features, Linear):
        return features
    while bare and isinstance(features, Fourier) and features.order > 1:
        if (features.order + 1) ** points.shape[1] <= USUAL_COSINES:
            break
        features = replace(features, order=features.order - 1)
    low, high = points.min(axis=0), points.max(axis=0)
    room = (low == high) * np.maximum(abs(low), 1)  # a column that never changes still needs a span
    return features.within(low - room, high + room)
