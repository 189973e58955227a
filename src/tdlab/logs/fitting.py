"""`fit`: values and a policy from a log."""

from functools import partial
from typing import Any

import numpy as np

from tdlab import errors
from tdlab.errors import InputError, flag, number, one_of
from tdlab.logs import batch
from tdlab.logs.appraisal import Appraisal
from tdlab.logs.batch import Estimate
from tdlab.logs.columns import LOG_ROLES, option
from tdlab.logs.counting import Counts, Tally
from tdlab.logs.doubts import doubts
from tdlab.logs.estimators import ESTIMATORS, Q_LEARNING, TD, Estimator
from tdlab.logs.given import actions_of
from tdlab.logs.log import Array, Log, counted
from tdlab.logs.reading import read_log
from tdlab.logs.result import Fit, labelled_model


def fit(
    log: Any,
    gamma: float = 0.95,
    method: str | None = None,
    *,
    policy: Any = None,
    features: Any = None,
    ridge: float | None = None,
    min_count: float | None = None,
    bootstrap: int = 0,
    visits: str | None = None,
    ends: str | None = None,
    limit: int | None = None,
    per: Any = None,
    arrivals: bool | None = None,
    online: bool = False,
    seed: int = 0,
    **keywords: Any,
) -> Fit:
    """Learn values, and where there are actions a policy, from a log of recorded steps.

    Args:
        log: A CSV, TSV, Excel, Parquet or JSON Lines file, a pandas or Polars frame, or a list of those.
        gamma: The discount.
        method: "q" for the best policy; "td" or "monte-carlo" for the values of what the log did, and "sarsa" for its
            action values. The default is "q", or "td" if the log has no actions.
        policy: Score this policy instead: a function from a state to an action, a dict, a file, or one action.
        features: For continuous states: "tiles", "fourier", "aggregate" or td.Linear(function). Then "q" is fitted Q
            iteration, "td" and "sarsa" are LSTD, and the result also has `values(points)` and `act(point)`.
        ridge: With features, the penalty on squared weights. More is steadier and more biased.
        min_count: Recommend only actions that were tried this often in their state.
        bootstrap: Add 95% intervals to the table, from this many resamplings of the episodes.
        visits: For Monte Carlo, "first" or "every".
        ends: For a log with no end flags, whether its episodes' last steps are "terminal" or "cut".
        limit: Episodes of this many steps were cut off, not terminated.
        per: Discount by the time that passed: `gamma` is for this long, such as "day" or "2 weeks".
        arrivals: Whether a row's action and reward led to its state, instead of following it.
        online: Make one pass in the log's order.
        seed: For the folds that are held out, the bootstrap and an online pass.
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
    reading = {
        "ends": ends,
        "limit": limit,
        "per": per,
        "arrivals": None if arrivals is None else flag("arrivals", arrivals),
    }
    read: Any = partial(read_log, log, gamma, **reading, **columns)
    if policy is not None and features is None:
        _refuse_any({"method": method, "min_count": min_count, "online": online or None}, "a policy that is given")
    if features is not None:
        tabular = {"policy": policy, "min_count": min_count, "bootstrap": rounds or None, "visits": visits}
        _refuse_with_features(asked, tabular | {"online": flag("online", online) or None} | settings)
        from tdlab.logs.featured import fit_features, read_features  # Numba is slow to import

        basis, ridge = read_features(features), None if ridge is None else number("ridge", ridge, 0, 1e15)
        steps = read(numeric=True)
        bare = isinstance(features, str) and "(" not in features
        return fit_features(steps, basis, _method_for(steps, asked), gamma, ridge, bare, per)
    if ridge is not None:
        raise InputError(f"ridge has no meaning for a table; it is for {option('features', 'tiles')} and the like")
    if not flag("online", online):
        _refuse_online_settings(asked, settings)
    elif rounds or per is not None:
        raise InputError(f"{'bootstrap' if rounds else 'per'} has no meaning for an online pass; it is for batch fits")
    if visits is not None and not (asked and asked.averages_returns):
        raise InputError("visits has no meaning here; it is a setting of monte-carlo")

    steps = read()
    chosen = _method_for(steps, asked)
    if min_count is not None and chosen.predicts:
        raise InputError(f"min_count has no meaning for {chosen.name}, which recommends no actions")
    tally = Tally(steps, gamma, by_next_action=chosen.samples and not online)
    counts = tally.counts
    if online:
        found = _online(steps, counts, chosen, least, seed, settings | {"visits": visits})
    else:
        actions = None if policy is None else actions_of(policy, steps, np.flatnonzero(counts.visits))
        estimate, appraisal = _batch(tally, chosen, gamma, least, seed, visits, actions)
        found = {
            "estimate": estimate,
            "appraisal": appraisal,
            "intervals": appraisal.by_state(rounds) if rounds else None,
        }
    return Fit(
        chosen.name,
        gamma,
        least,
        tally,
        warnings=doubts(steps, counts, found["estimate"], gamma, least),
        per=per,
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

        one_of("setting", name, [*LOG_ROLES, *KEYWORDS, "method", *(fit.__kwdefaults__ or {})])
        raise InputError(f"{name} has no meaning for {kind_of_fit}")


def _method_for(log: Log, asked: Estimator | None) -> Estimator:
    if "action" in log.columns or (asked and asked.predicts):
        return asked or Q_LEARNING
    if asked:
        log.notes.append(f"There is no action, so {asked.name} has nothing to choose and comes to the same as td.")
    return TD


def _batch(
    tally: Tally, method: Estimator, gamma: float, least: float, seed: int, visits: str | None, given: Array | None
) -> tuple[Estimate, Appraisal]:
    log, counts = tally.log, tally.counts
    if method.averages_returns:
        returns = batch.Returns.of(log, gamma, one_of("visits", visits or "first", ["first", "every"]) == "first")
        if cut := np.count_nonzero(~log.ended):
            log.notes.append(f"Monte Carlo left out {counted(cut, 'episode')} that did not end; td can use them.")
        return returns.mean(log), Appraisal(tally, seed, returns=returns)
    if stopped := counts.count[~counts.followed].sum():
        log.notes.append(
            f"The log does not show what followed {counted(stopped, 'step')}. Those rewards count, and the future "
            "is taken from other tries of the same action."
        )
    if given is not None:
        v = batch.follow(counts, batch.as_chances(counts, given), log.state_labels)
        tries = np.append(counts.tries, 0)[counts.pairs.find(np.arange(len(v)), given)]
        return Estimate(v, tries, counts.backup(v), given), Appraisal(tally, seed, given)
    assert method.solve
    solve = method.solve if method.predicts else partial(method.solve, min_count=least)
    estimate = solve(counts, labels=log.state_labels)
    return estimate, Appraisal(tally, seed, estimate.policy, None if method.predicts else solve)


def _online(
    log: Log, counts: Counts, method: Estimator, least: float, seed: int, settings: dict[str, Any]
) -> dict[str, Any]:
    from tdlab.logs.online import online_pass  # Numba is slow to import

    agent, errors = online_pass(log, labelled_model(log, counts, counts.tries > 0), method, seed, settings)
    if skipped := np.isnan(errors).sum():
        log.notes.append(f"The pass made no update for {counted(skipped, 'step')} whose sequel the log does not show.")
    if method.predicts:
        estimate = Estimate(np.where(counts.visits > 0, agent.v, np.nan), counts.visits)
    else:
        q = agent.q[counts.pairs.state, counts.pairs.action]
        estimate = batch.recommending(counts, q, batch.greedy(counts, q, counts.allowed(least)))
    return {"estimate": estimate, "agent": agent, "td_errors": errors}
