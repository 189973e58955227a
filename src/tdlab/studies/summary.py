"""What a study shows: means with intervals, the best settings, paired differences, and all of it in plain words."""

import html
import itertools
import math
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import pandas as pd

from tdlab.errors import one_of
from tdlab.io.labels import brief, spelled
from tdlab.jit import Array
from tdlab.scoring.sampled import half_width

LOWER_IS_BETTER = ("rms_error", "mean_rms_error", "gap", "steps")
METRICS = ("mean_return", "final_return", "start_value", "episodes", *LOWER_IS_BETTER)
FAULTS = {"diverged": "diverged", "stuck": "got stuck", "infinite": "scored infinity", "unscored": "had no score"}
MOST_ROWS, MOST_SENTENCES = 16, 12
Row = dict[str, Any]


class Results(Protocol):
    """What a summary needs of a study."""

    settings: pd.DataFrame
    runs: pd.DataFrame
    axes: list[str]

    @property
    def default_metric(self) -> str: ...
    def fresh_runs(self, settings: list[int]) -> pd.DataFrame: ...


class Summary(pd.DataFrame):
    """A row per setting, with the mean of a metric and its 95% interval. Printing it adds the findings.

    Attributes:
        metric: The column of `runs` that is summarised.
        best: A row per method and environment: its best setting, scored on fresh seeds if there was a choice.
        differences: A row per two methods and shared setting, and per their best settings (`fresh`), paired by seed.
        text: The table, shortened if it is long, and the findings in plain words.
    """

    _metadata = ["metric", "best", "differences", "parts"]  # noqa: RUF012 (pandas' own way to add attributes)
    metric: str
    best: pd.DataFrame
    differences: pd.DataFrame
    parts: tuple[str, pd.DataFrame, list[str]]  # of the text: its heading, its table and its findings

    @property
    def _constructor(self) -> type[pd.DataFrame]:
        return pd.DataFrame  # the findings would not hold for a selection

    @property
    def text(self) -> str:
        heading, shown, findings = self.parts
        return "\n".join([heading, "", shown.to_string(index=False), "", *findings]).rstrip()

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return _html(*self.parts)


def _html(heading: str, shown: pd.DataFrame, findings: list[str]) -> str:
    first, *rest = (f"<p>{html.escape(sentence)}</p>" for sentence in [heading, *findings])
    return "".join([first, shown.to_html(index=False), *rest])


def preview(study: Results) -> str:
    """The summary's table as HTML, without the findings, which need more runs."""
    metric = chosen_metric(study, None)
    best_first = ranking(study, metric)
    return _html(*_overview(best_first.sort_index(), _groups(study, best_first), metric), ["See summary() and plot()."])


def _groups(study: Results, best_first: pd.DataFrame) -> list[pd.DataFrame]:
    groups = [group for _, group in best_first.groupby(group_columns(study), sort=False)]
    return sorted(groups, key=lambda group: group["setting"].min())


def summarise(study: Results, metric: str | None = None) -> Summary:
    metric = chosen_metric(study, metric)
    best_first, values = ranking(study, metric), _values(study.runs, metric, len(study.settings))
    table, groups = best_first.sort_index(), _groups(study, best_first)
    winners = [int(group["setting"].iloc[0]) for group in groups]

    # The highest of several noisy means is partly luck, which new seeds do not repeat.
    runs = study.fresh_runs(winners) if len(groups) < len(table) else study.runs
    if metric in METRICS:
        runs = runs.reindex(columns=study.runs.columns)
    elif metric not in runs:  # a column that the user added
        runs = pd.concat([study.runs[study.runs["setting"] == winner] for winner in winners])
    fresh = bool(runs["seed"].iloc[0] != study.runs["seed"].iloc[0])
    best = _scores(study.settings.iloc[winners], runs, metric).assign(fresh=fresh)

    summary = Summary(table)
    summary.metric, summary.best = metric, best
    summary.differences = _differences(study, study.settings, values, study.axes, metric).assign(fresh=False)
    if fresh:
        between = _differences(study, best, _values(runs, metric, len(best)), group_columns(study)[1:], metric)
        summary.differences = pd.concat([summary.differences, between.assign(fresh=True)], ignore_index=True)
    findings = [
        *_capped(list(_about_best(study, groups, best, values, metric)), "best"),
        *_capped(list(_about_differences(study, summary.differences, metric)), "differences"),
        *_about_faults(table, metric),
    ]
    summary.parts = *_overview(table, groups, metric), findings
    return summary


def chosen_metric(study: Results, metric: str | None) -> str:
    if metric is None:
        return study.default_metric
    measured = study.runs.columns.drop([*study.settings.columns, "seed"])
    return one_of("metric", metric, [name for name in measured if study.runs[name].dtype.kind in "iuf"])


def group_columns(study: Results) -> list[str]:
    """Settings compete only with those that share these."""
    return ["method", "env"] if "env" in study.axes else ["method"]


def ranking(study: Results, metric: str) -> pd.DataFrame:
    """The scores, best first. Failures count before means, since the runs that survived would flatter a setting."""
    table, values = _scores(study.settings, study.runs, metric), _values(study.runs, metric, len(study.settings))
    loss = -_sign(metric) * _interval(values)[0]
    return table.iloc[np.lexsort([loss, (~np.isfinite(values)).sum(axis=1), table["diverged"] + table["stuck"]])]


def _sign(metric: str) -> int:
    return -1 if metric in LOWER_IS_BETTER else 1


def _scores(settings: pd.DataFrame, runs: pd.DataFrame, metric: str) -> pd.DataFrame:
    """A row for each of `settings`, whose runs come one setting after another."""
    values = _values(runs, metric, len(settings))
    mean, low, high = _interval(values)
    infinite = np.isinf(values)
    extreme = np.where(np.isposinf(values).any(axis=1), np.inf, -np.inf)
    mean, low, high = (np.where(infinite.any(axis=1), extreme, column) for column in (mean, low, high))
    failed = {name: runs[name].to_numpy().reshape(values.shape).sum(axis=1) for name in ("diverged", "stuck")}
    rare = {"infinite": infinite.sum(axis=1), "unscored": np.isnan(values).sum(axis=1) - sum(failed.values())}
    table = settings.reset_index(drop=True).assign(runs=values.shape[1], mean=mean, low=low, high=high, **failed)
    return table.assign(**{name: counts for name, counts in rare.items() if counts.any()})


def _values(runs: pd.DataFrame, metric: str, settings: int) -> Array:
    """[setting, seed], with NaN for a run that failed."""
    return np.where(runs["diverged"] | runs["stuck"], np.nan, runs[metric].to_numpy(float)).reshape(settings, -1)


def _interval(values: Array) -> tuple[Array, Array, Array]:
    """The mean of each row's finite values, with Student's 95% interval."""
    known = np.isfinite(values)
    number = known.sum(axis=1)
    origin = np.where(number, values[np.arange(len(values)), known.argmax(axis=1)], np.nan)
    shifted = np.where(known, values - origin[:, None], 0)  # so that equal values have exactly no spread
    offset = shifted.sum(axis=1) / np.maximum(number, 1)
    half = half_width(((shifted - offset[:, None]) ** 2).sum(axis=1, where=known), number)
    return origin + offset, origin + offset - half, origin + offset + half


def _paired(first: Array, second: Array, metric: str) -> pd.DataFrame:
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
    ahead = _sign(metric) * ((low > 0).astype(int) - (high < 0))
    lead = np.where(by_failures, safer, np.where(ahead == -safer, 0, ahead))
    columns = {"pairs": both.sum(axis=1), "mean": mean, "low": low, "high": high, "distinct": lead != 0, "lead": lead}
    return pd.DataFrame(columns | {"failures": lost.sum(axis=1), "other_failures": other_lost.sum(axis=1)})


def _differences(study: Results, rows: pd.DataFrame, values: Array, shared: list[str], metric: str) -> pd.DataFrame:
    """Every method has the same settings, in the same order."""
    methods = rows["method"].to_numpy()
    places = [np.flatnonzero(methods == method) for method in study.settings["method"].unique()]
    pairs = list(itertools.combinations(places, 2))
    first, second = np.hstack(pairs) if pairs else np.empty((2, 0), int)
    labels = rows.iloc[first].reset_index(drop=True).assign(other=methods[second])[["method", "other", *shared]]
    table = labels.join(_paired(values[first], values[second], metric))
    lead = table.pop("lead")
    return table.assign(better=np.select([lead > 0, lead < 0], [methods[first], methods[second]], "neither"))


def _overview(table: pd.DataFrame, groups: list[pd.DataFrame], metric: str) -> tuple[str, pd.DataFrame]:
    seeds, direction = table["runs"].iloc[0], "lower" if metric in LOWER_IS_BETTER else "higher"
    basis = f"means over {seeds:,} seeds, with 95% intervals" if seeds > 1 else "one seed, which gives no interval"
    heading, shown = f"{metric} ({direction} is better): {basis}.", table
    if len(table) > MOST_ROWS:
        shown = pd.concat([group.head(max(MOST_ROWS // 2 // len(groups), 1)) for group in groups[:MOST_ROWS]])
        heading += f" Of {len(table):,} settings, these lead for their method."
    figures = pd.DataFrame(map(_figures, shown.to_dict("records")), shown.index, ["mean", "low", "high"])
    hidden = [name for name in ("diverged", "stuck") if not table[name].any()] + ["low", "high"] * int(seeds == 1)
    labels = {name: shown[name].map(brief) for name in shown.columns[: shown.columns.get_loc("runs")]}
    return heading, shown.assign(**labels, **figures).drop(columns=["setting", *hidden])


def _figures(row: Row) -> list[str]:
    """The mean and its bounds, to the second digit of the interval's half-width."""
    numbers = [row["mean"], row["low"], row["high"]]
    half = row["high"] - row["mean"]
    if 1e-7 < half < math.inf and abs(row["mean"]) + half < 1e9:
        places = max(0, 1 - math.floor(math.log10(half)))
        return [f"{number:z.{places}f}" for number in numbers]
    return ["-" if math.isnan(number) else f"{number:z.4g}" for number in numbers]


def _estimate(row: Row) -> str:
    mean, low, high = _figures(row)
    if not math.isfinite(row["high"]):
        return mean
    return f"{mean} every time" if row["low"] == row["high"] else f"{mean} (95%: {low} to {high})"


def _about_best(
    study: Results, groups: list[pd.DataFrame], best: pd.DataFrame, values: Array, metric: str
) -> Iterator[str]:
    axes = [axis for axis in study.axes if axis != "env"]
    for group, row in zip(groups, best.to_dict("records"), strict=True):
        if len(group) == 1:
            return
        name, seeds = spelled(row, group_columns(study)), f"{row['runs']:,} fresh seed{'s' * (row['runs'] > 1)}"
        if group["mean"].isna().all():
            yield f"{name}: no setting is best, as no run has a score."
            continue
        faults = " and ".join(f"{row[fault]:,} {verb}" for fault, verb in FAULTS.items() if row.get(fault))
        score = "no score" if math.isnan(row["mean"]) else _estimate(row)
        basis = f"on {seeds}" if row["fresh"] else "on the seeds that chose it, which flatters it"
        second = group.iloc[1:2].to_dict("records")[0]
        pair = _paired(values[[row["setting"]]], values[[second["setting"]]], metric).to_dict("records")[0]
        verdict = _verdict(pair, pair["lead"], "it", f"the runner-up ({spelled(second, axes)})", metric)
        basis += f", of which {faults}" if faults else ""
        yield f"Best for {name}: {spelled(row, axes)}, with {score} {basis}.\n  {verdict[0].upper()}{verdict[1:]}"


def _about_differences(study: Results, differences: pd.DataFrame, metric: str) -> Iterator[str]:
    places = group_columns(study)[1:]
    for _, rows in differences.groupby(["method", "other", *places], sort=False):
        shared, last = rows[~rows["fresh"]], rows.tail(1).to_dict("records")[0]
        first, second, where = last["method"], last["other"], f"On {last['env']}: " if places else ""
        if len(shared) > 1 and len(study.runs) > len(study.settings):
            counts = shared["better"].value_counts()
            tally = [f"{name} is better at {counts[name]:,}" for name in (first, second) if name in counts]
            if "neither" in counts:
                both = "they" if tally else f"{first} and {second}"
                tally.append(f"{both} cannot be told apart at {counts['neither']:,}")
            elif len(tally) == 1:
                tally = [f"{counts.index[0]} is better than {second if first in counts else first} at every one"]
            yield f"{where}Of {len(shared):,} shared settings, {'; '.join(tally)}."
        if last["fresh"] or len(shared) == 1:
            lead = (last["better"] == first) - (last["better"] == second)
            opening = "At their best settings, on fresh seeds, " if last["fresh"] else ""
            yield where + opening + _verdict(last, lead, first, second, metric)


def _verdict(pair: Row, lead: int, first: str, second: str, metric: str) -> str:
    """One paired difference as a sentence."""
    failures = pair["failures"], pair["other_failures"]
    winner, loser = (second, first) if lead < 0 else (first, second)
    if lead and failures[0] != failures[1]:
        counts = f"{min(failures):,} against {max(failures):,}"
        return f"{winner} is better than {loser}, with fewer runs that lack a finite score ({counts})."
    seeds = f" on the {pair['pairs']:,} seeds where both are finite" if any(failures) else ""
    if lead:
        sign = lead * _sign(metric)
        low, high = sorted([sign * pair["low"], sign * pair["high"]])
        margin = _estimate({"mean": sign * pair["mean"], "low": low, "high": high})
        return f"{winner} is better than {loser} by {margin}{seeds}."
    if pair["pairs"] < 2:
        reason = ": too few runs have a finite score" if any(failures) else " with one seed"
    elif pair["low"] == pair["high"] == 0:
        reason = f": their scores are identical{seeds}"
    else:
        reason = f": the difference is {_estimate(pair)}{seeds}"
    return f"{first} and {second} cannot be told apart{reason}."


def _about_faults(table: pd.DataFrame, metric: str) -> Iterator[str]:
    left_out = "Means leave them out, so such a setting ranks below any with none."
    notes = {
        "diverged": f". {left_out}",
        "stuck": f" in an episode that would not end. {left_out}",
        "infinite": ", as their policy may never end an episode. That makes the mean infinite too.",
        "unscored": f", as {'no episode ended in time' if 'return' in metric else 'none applies'}. {left_out}",
    }
    for fault, verb in FAULTS.items():
        if fault in table and (counts := table[fault]).any():
            where = f" (in {(counts > 0).sum():,} of {len(table):,} settings)" if len(table) > 1 else ""
            yield f"{counts.sum():,} of {table['runs'].sum():,} runs{where} {verb}{notes[fault]}"


def _capped(sentences: list[str], attribute: str) -> list[str]:
    if len(sentences) <= MOST_SENTENCES:
        return sentences
    return [*sentences[:MOST_SENTENCES], f"The rest are in the summary's `{attribute}`."]
