"""A study's statistics: means with intervals, rankings and paired differences."""

import itertools
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from tdlab.errors import InputError, one_of
from tdlab.jit import Array
from tdlab.scoring.sampled import half_width
from tdlab.studies.measures import ON_REQUEST

ALIKE = 0.9  # of the runs; a metric in which so many are equal tells little


class Metric(NamedTuple):
    name: str
    sign: int  # 1 if higher is better, else -1


class Results(Protocol):
    """What a summary needs of a study."""

    settings: pd.DataFrame
    runs: pd.DataFrame
    axes: list[str]
    env_axes: list[str]
    lower_is_better: set[str]
    unit: str

    @property
    def default_metric(self) -> str: ...
    def fresh_runs(self, settings: list[int]) -> pd.DataFrame: ...


def chosen_metric(study: Results, name: str | None) -> Metric:
    name = study.default_metric if name is None else name
    if name in list(ON_REQUEST) and name not in study.runs:
        raise InputError(f"{name} is measured only on request; pass measures={ON_REQUEST[name]!r} to the sweep")
    measured = study.runs.columns.drop([*study.settings.columns, "seed"])
    one_of("metric", name, [each for each in measured if study.runs[each].dtype.kind in "iuf"])
    return Metric(name, -1 if name in study.lower_is_better else 1)


def telling_metric(study: Results) -> str:
    """Where every episode earns the same, as in a maze that pays only at its goal, what differs is how soon."""

    def tells_little(runs: pd.DataFrame, name: str) -> bool:
        values = runs[name].dropna().round(12)
        return len(values) - max(values.value_counts(), default=0) <= (1 - ALIKE) * len(runs)

    whole = study.runs[~(study.runs["diverged"] | study.runs["stuck"])]
    for runs in [runs for _, runs in whole.groupby(study.env_axes)] if study.env_axes else [whole]:
        if tells_little(runs, "mean_return") and not tells_little(runs, "reward_per_step"):
            return "steps" if study.unit == "episodes" and (whole["mean_return"] > 0).all() else "reward_per_step"
    return "mean_return"


def ranking(study: Results, metric: Metric) -> pd.DataFrame:
    return best_first(
        scores(study.settings, study.runs, metric), by_seed(study.runs, metric, len(study.settings)), metric
    )


def best_first(table: pd.DataFrame, values: Array, metric: Metric) -> pd.DataFrame:
    """Failures count before means, since the runs that survived would flatter a setting."""
    loss = -metric.sign * _interval(values)[0]
    return table.iloc[np.lexsort([loss, (~np.isfinite(values)).sum(axis=1), table["diverged"] + table["stuck"]])]


def scores(settings: pd.DataFrame, runs: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """A row for each of `settings`, whose runs come one setting after another."""
    values = by_seed(runs, metric, len(settings))
    mean, low, high = _interval(values)
    infinite = np.isinf(values)
    extreme = np.where(np.isposinf(values).any(axis=1), np.inf, -np.inf)
    mean, low, high = (np.where(infinite.any(axis=1), extreme, column) for column in (mean, low, high))
    failed = {name: runs[name].to_numpy().reshape(values.shape).sum(axis=1) for name in ("diverged", "stuck")}
    rare = {"infinite": infinite.sum(axis=1), "unscored": np.isnan(values).sum(axis=1) - sum(failed.values())}
    table = settings.reset_index(drop=True).assign(runs=values.shape[1], mean=mean, low=low, high=high, **failed)
    return table.assign(**{name: counts for name, counts in rare.items() if counts.any()})


def by_seed(runs: pd.DataFrame, metric: Metric, settings: int) -> Array:
    """[setting, seed], with NaN for a run that failed."""
    return np.where(runs["diverged"] | runs["stuck"], np.nan, runs[metric.name].to_numpy(float)).reshape(settings, -1)


def _interval(values: Array) -> tuple[Array, Array, Array]:
    """The mean of each row's finite values, with Student's 95% interval."""
    known = np.isfinite(values)
    number = known.sum(axis=1)
    origin = np.where(number, values[np.arange(len(values)), known.argmax(axis=1)], np.nan)
    shifted = np.where(known, values - origin[:, None], 0)  # so that equal values have exactly no spread
    offset = shifted.sum(axis=1) / np.maximum(number, 1)
    half = half_width(((shifted - offset[:, None]) ** 2).sum(axis=1, where=known), number)
    return origin + offset, origin + offset - half, origin + offset + half


def paired(first: Array, second: Array, metric: Metric) -> pd.DataFrame:
    """First minus second, row by row, on the seeds where both are finite. `lead` is 1, -1, or 0 if neither is better.

    The one that fails on clearly fewer seeds, by an exact sign test, leads whatever the others scored.
    """
    from scipy.special import bdtr

    lost, other_lost = ~np.isfinite(first), ~np.isfinite(second)
    both = ~lost & ~other_lost
    difference = np.subtract(first, second, out=np.full(first.shape, np.nan), where=both)
    difference[both & np.isclose(first, second, rtol=1e-12, atol=1e-12)] = 0  # rounding is no evidence
    mean, low, high = _interval(difference)
    only_first, only_second = (lost & ~other_lost).sum(axis=1), (other_lost & ~lost).sum(axis=1)
    safer = np.sign(only_second - only_first)
    by_failures = bdtr(np.minimum(only_first, only_second), only_first + only_second, 0.5) < 0.025
    ahead = metric.sign * ((low > 0).astype(int) - (high < 0))
    lead = np.where(by_failures, safer, np.where(ahead == -safer, 0, ahead))
    columns = {"pairs": both.sum(axis=1), "mean": mean, "low": low, "high": high, "distinct": lead != 0, "lead": lead}
    return pd.DataFrame(columns | {"failures": lost.sum(axis=1), "other_failures": other_lost.sum(axis=1)})


def differences(rows: pd.DataFrame, values: Array, shared: list[str], metric: Metric) -> pd.DataFrame:
    """Between each two methods, wherever they have rows that agree in the `shared` columns."""
    methods, first, second = rows["method"].to_numpy(), list[int](), list[int]()
    keys = rows.groupby(shared, dropna=False, sort=False).ngroup().to_numpy() if shared else np.zeros(len(rows), int)
    places = [{keys[row]: row for row in np.flatnonzero(methods == name).tolist()} for name in rows["method"].unique()]
    for one, other in itertools.combinations(places, 2):
        first += [row for key, row in one.items() if key in other]
        second += [other[key] for key in one if key in other]
    labels = rows.iloc[first].reset_index(drop=True).assign(other=methods[second])[["method", "other", *shared]]
    table = labels.join(paired(values[first], values[second], metric))
    lead = table.pop("lead")
    return table.assign(better=np.select([lead > 0, lead < 0], [methods[first], methods[second]], "neither"))
