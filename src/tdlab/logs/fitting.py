"""`fit`: values and a policy from a log."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from tdlab import errors
from tdlab.errors import InputError, NoFiniteAnswer, flag, number, one_of
from tdlab.logs import batch, trust
from tdlab.logs.batch import Estimate
from tdlab.logs.columns import LOG_ROLES, option
from tdlab.logs.counting import Counts, Tally
from tdlab.logs.estimators import ESTIMATORS, Q_LEARNING, TD, Estimator
from tdlab.logs.log import Log, counted
from tdlab.logs.reading import read_log
from tdlab.logs.result import Fit, labelled_model


def fit(
    log: Any,
    gamma: float = 0.95,
    method: str | None = None,
    *,
    features: Any = None,
    ridge: float | None = None,
    min_count: float | None = None,
    bootstrap: int = 0,
    visits: str | None = None,
    ends: str | None = None,
    limit: int | None = None,
    online: bool = False,
    seed: int = 0,
    **keywords: Any,
) -> Fit:
    """Learn values, and where there are actions a policy, from a log of recorded steps.

    Args:
        log: A CSV, TSV, Parquet or JSON Lines file, a pandas or Polars frame, or a list of those.
        gamma: The discount.
        method: "q" for the best policy; "td" or "monte-carlo" for the values of what the log did, and "sarsa" for its
            action values. The default is "q", or "td" if the log has no actions.
        features: For continuous states: "tiles", "fourier", "aggregate" or td.Linear(function). Then "q" is fitted Q
            iteration, "td" and "sarsa" are LSTD, and the result also has `values(points)` and `act(point)`.
        ridge: With features, the penalty on squared weights. More is steadier and more biased.
        min_count: Recommend only actions that were tried this often in their state.
        bootstrap: Add 95% intervals to the table, from this many resamplings of the episodes.
        visits: For Monte Carlo, "first" or "every".
        ends: For a log with no end flags, whether its episodes' last steps are "terminal" or "cut".
        limit: Episodes of this many steps were cut off, not terminated.
        online: Make one pass in the log's order, and keep each row's TD error.
        seed: For the held-out episodes, the bootstrap and an online pass.
        keywords: Columns that the usual names would not find, as in state=["x", "y"] or reward="profit". With
            `online`, also the method's own settings, such as alpha and lam.

    Example:
        >>> log = td.QLearning("tiny", seed=0).record(500)
        >>> found = td.fit(log, gamma=0.9)
        >>> policy = found.policy
    """
    gamma, seed = number("gamma", gamma, 0, 1), errors.count("seed", seed)
    least = 0.0 if min_count is None else number("min_count", min_count, 0)
    rounds = errors.count("bootstrap", bootstrap, 20, 100_000) if bootstrap else 0
    asked = None if method is None else ESTIMATORS[one_of("method", method, ESTIMATORS)]
    columns = {name: value for name, value in keywords.items() if name in LOG_ROLES}
    settings = {name: value for name, value in keywords.items() if name not in LOG_ROLES and value is not None}
    if features is not None:
        tabular = {"min_count": min_count, "bootstrap": rounds or None, "visits": visits}
        _refuse_with_features(asked, tabular | {"online": flag("online", online) or None} | settings)
        from tdlab.logs.featured import fit_features, read_features  # Numba is slow to import

        basis, ridge = read_features(features), None if ridge is None else number("ridge", ridge, 0, 1e15)
        steps = read_log(log, numeric=True, ends=ends, limit=limit, **columns)
        bare = isinstance(features, str) and "(" not in features
        return fit_features(steps, basis, _method_for(steps, asked), gamma, ridge, bare)
    if ridge is not None:
        raise InputError(f"ridge has no meaning for a table; it is for {option('features', 'tiles')} and the like")
    if not flag("online", online):
        _refuse_online_settings(asked, settings)
    elif rounds:
        raise InputError("bootstrap has no meaning for an online pass; it is for batch fits")
    if visits is not None and not (asked and asked.averages_returns):
        raise InputError("visits has no meaning here; it is a setting of monte-carlo")

    steps = read_log(log, ends=ends, limit=limit, **columns)
    chosen = _method_for(steps, asked)
    if min_count is not None and chosen.predicts:
        raise InputError(f"min_count has no meaning for {chosen.name}, which recommends no actions")
    tally = Tally(steps, by_next_action=chosen.samples and not online)
    counts = tally.count(steps.weight)
    if online:
        found = _online(steps, counts, chosen, gamma, least, seed, settings | {"visits": visits})
    else:
        found = _batch(tally, counts, chosen, gamma, least, seed, rounds, visits)
    return Fit(
        chosen.name,
        gamma,
        least,
        steps,
        counts,
        warnings=trust.doubts(steps, counts, found["estimate"], gamma, least),
        **found,
    )


def _refuse_with_features(method: Estimator | None, settings: dict[str, Any]) -> None:
    if method and not method.title_with_features:
        raise InputError(f"{method.name} is for a table; a fit with features takes q, sarsa or td")
    _refuse_any(settings, "a fit with features, which is by least squares")


def _refuse_online_settings(method: Estimator | None, settings: dict[str, Any]) -> None:
    if method and not (method.solve or method.averages_returns):
        raise InputError(f"{method.name} is for an online pass; a batch fit takes q, sarsa, td or monte-carlo")
    _refuse_any(settings, f"a batch fit, which is exact; it is for {option('online')}")


def _refuse_any(settings: dict[str, Any], kind_of_fit: str) -> None:
    for name in (name for name, value in settings.items() if value is not None):
        from tdlab.methods.keywords import KEYWORDS

        one_of("setting", name, [*LOG_ROLES, *KEYWORDS, *(fit.__kwdefaults__ or {})])
        raise InputError(f"{name} has no meaning for {kind_of_fit}")


def _method_for(log: Log, asked: Estimator | None) -> Estimator:
    if "action" in log.columns or (asked and asked.predicts):
        return asked or Q_LEARNING
    if asked:
        log.notes.append(f"There is no action, so {asked.name} has nothing to choose and comes to the same as td.")
    return TD


def _batch(
    tally: Tally,
    counts: Counts,
    method: Estimator,
    gamma: float,
    least: float,
    seed: int,
    rounds: int,
    visits: str | None,
) -> dict[str, Any]:
    log, found = tally.log, dict[str, Any]()
    if method.averages_returns:
        refit = batch.Returns(log, gamma, one_of("visits", visits or "first", ["first", "every"]) == "first").mean
        found["estimate"] = refit(log.weights)
        if cut := np.count_nonzero(~log.ended):
            log.notes.append(f"Monte Carlo left out {counted(cut, 'episode')} that did not end; td can use them.")
    else:
        assert method.solve
        solve = partial(method.solve, gamma=gamma, **({} if method.predicts else {"min_count": least}))
        found["estimate"] = solve(counts, labels=log.state_labels)
        refit = lambda weights: solve(tally.count(weights))  # noqa: E731
        if stopped := counts.count[~counts.followed].sum():
            log.notes.append(
                f"The log does not show what followed {counted(stopped, 'step')}. Those rewards count, and the future "
                "is taken from other tries of the same action."
            )
        if not method.predicts:
            found["held_out"] = trust.held_out(tally, solve, gamma, seed)
            with suppress(NoFiniteAnswer):
                found["behaviour_value"] = trust.from_start(
                    batch.batch_td(counts, gamma=gamma).v, trust.start_weights(log)
                )
    if rounds:
        found["intervals"] = trust.intervals(log, refit, found["estimate"], rounds, seed)
    return found


def _online(
    log: Log, counts: Counts, method: Estimator, gamma: float, least: float, seed: int, settings: dict[str, Any]
) -> dict[str, Any]:
    from tdlab.logs.online import online_pass  # Numba is slow to import

    tried = counts.tries > 0
    agent, rows = online_pass(log, labelled_model(log, counts, tried, gamma), method, seed, settings)
    if skipped := rows["error"].isna().sum():
        log.notes.append(f"The pass made no update for {counted(skipped, 'step')} whose sequel the log does not show.")
    if method.predicts:
        estimate = Estimate(np.where(tried.any(axis=1), agent.v, np.nan), counts.tries.sum(axis=1))
    else:
        q = np.where(tried, agent.q, np.nan)
        estimate = batch.recommending(counts, q, batch.greedy(q, counts.allowed(least)))
    return {"estimate": estimate, "agent": agent, "errors": rows}
