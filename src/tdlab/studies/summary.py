"""What a study shows: means with intervals, the best settings, paired differences, and all of it in plain words."""

import html
import itertools
import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from tdlab.io.labels import brief, spelled
from tdlab.jit import Array
from tdlab.studies.comparing import (
    Metric,
    Results,
    best_first,
    by_seed,
    chosen_metric,
    differences,
    paired,
    ranking,
    scores,
)

FAULTS = {"diverged": "diverged", "stuck": "got stuck", "infinite": "scored infinity", "unscored": "had no score"}
MOST_ROWS, MOST_SENTENCES = 16, 12
MOST_IN_PAIRS = 3  # methods; more are put in order, and each is compared with the next
Row = dict[str, Any]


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
    ranked = ranking(study, metric)
    return _html(*_overview(ranked.sort_index(), _groups(study, ranked), metric), ["See summary() and plot()."])


def _groups(study: Results, ranked: pd.DataFrame) -> list[pd.DataFrame]:
    """The settings that compete with each other."""
    groups = [group for _, group in ranked.groupby(["method", *study.env_axes], sort=False)]
    return sorted(groups, key=lambda group: group["setting"].min())


def summarise(study: Results, name: str | None = None) -> Summary:
    metric = chosen_metric(study, name)
    ranked, values = ranking(study, metric), by_seed(study.runs, metric, len(study.settings))
    table, groups = ranked.sort_index(), _groups(study, ranked)
    winners = [int(group["setting"].iloc[0]) for group in groups]

    # The highest of several noisy means is partly luck, which new seeds do not repeat.
    runs = study.fresh_runs(winners) if len(groups) < len(table) else study.runs
    if metric.name not in runs:  # a column that the user added
        runs = pd.concat([study.runs[study.runs["setting"] == winner] for winner in winners])
    fresh, best_values = bool(runs["seed"].iloc[0] != study.runs["seed"].iloc[0]), by_seed(runs, metric, len(winners))
    best = scores(study.settings.iloc[winners], runs, metric).assign(fresh=fresh)

    summary = Summary(table)
    summary.metric, summary.best = metric.name, best
    shared = study.axes if len(groups) < len(table) else study.env_axes
    summary.differences = differences(study.settings, values, shared, metric).assign(fresh=False)
    if fresh:
        between = differences(best, best_values, study.env_axes, metric).assign(fresh=True)
        summary.differences = pd.concat([summary.differences, between], ignore_index=True)
    if table["method"].nunique() <= MOST_IN_PAIRS:
        compared = _about_differences(study, summary.differences, len(groups) == len(table), metric)
    else:
        compared = _about_order(study, best_first(best, best_values, metric), best_values, metric)
    findings = [
        *_capped(list(_about_best(study, groups, best, values, metric)), "best"),
        *_capped(list(compared), "differences"),
        *_about_faults(table, metric.name),
    ]
    summary.parts = *_overview(table, groups, metric), findings
    return summary


def _overview(table: pd.DataFrame, groups: list[pd.DataFrame], metric: Metric) -> tuple[str, pd.DataFrame]:
    seeds, direction = table["runs"].iloc[0], "lower" if metric.sign < 0 else "higher"
    basis = f"means over {seeds:,} seeds, with 95% intervals" if seeds > 1 else "one seed, which gives no interval"
    heading, shown = f"{metric.name} ({direction} is better): {basis}.", table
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
    study: Results, groups: list[pd.DataFrame], best: pd.DataFrame, values: Array, metric: Metric
) -> Iterator[str]:
    axes = [axis for axis in study.axes if axis not in study.env_axes]
    for group, row in zip(groups, best.to_dict("records"), strict=True):
        name, seeds = spelled(row, ["method", *study.env_axes]), f"{row['runs']:,} fresh seed{'s' * (row['runs'] > 1)}"
        if len(group) == 1:
            yield from [f"{name} has one setting, with {_estimate(row)} on {seeds}."] * row["fresh"]
            continue
        if group["mean"].isna().all():
            yield f"{name}: no setting is best, as no run has a score."
            continue
        faults = " and ".join(f"{row[fault]:,} {verb}" for fault, verb in FAULTS.items() if row.get(fault))
        score = "no score" if math.isnan(row["mean"]) else _estimate(row)
        basis = f"on {seeds}" if row["fresh"] else "on the seeds that chose it, which flatters it"
        second = group.iloc[1:2].to_dict("records")[0]
        pair = paired(values[[row["setting"]]], values[[second["setting"]]], metric).to_dict("records")[0]
        verdict = _verdict(pair, pair["lead"], "it", f"the runner-up ({spelled(second, axes)})", metric)
        basis += f", of which {faults}" if faults else ""
        yield f"Best for {name}: {spelled(row, axes)}, with {score} {basis}.\n  {verdict[0].upper()}{verdict[1:]}"


def _where(study: Results, row: Row) -> str:
    return f"{'On' if 'env' in row else 'With'} {spelled(row, study.env_axes)}: " if study.env_axes else ""


def _about_order(study: Results, ranked: pd.DataFrame, values: Array, metric: Metric) -> Iterator[str]:
    worlds = [rows for _, rows in ranked.groupby(study.env_axes)] if study.env_axes else [ranked]
    for rows in sorted(worlds, key=lambda rows: rows["setting"].min()):
        first, names = rows.head(1).to_dict("records")[0], rows["method"]
        opening = "At their best settings, on fresh seeds, the" if first["fresh"] else "The"
        lines = [f"{_where(study, first)}{opening} order is {', '.join(names)}."]
        for one, other in itertools.pairwise(rows.index):
            pair = paired(values[[one]], values[[other]], metric).to_dict("records")[0]
            lines.append(_verdict(pair, pair["lead"], names[one], names[other], metric))
        yield "\n  ".join(lines)


def _about_differences(study: Results, table: pd.DataFrame, no_choice: bool, metric: Metric) -> Iterator[str]:
    for _, rows in table.groupby(["method", "other", *study.env_axes], sort=False):
        shared, last = rows[~rows["fresh"]], rows.tail(1).to_dict("records")[0]
        first, second, where = last["method"], last["other"], _where(study, last)
        if len(shared) > 1 and len(study.runs) > len(study.settings):
            counts = shared["better"].value_counts()
            tally = [f"{name} is better at {counts[name]:,}" for name in (first, second) if name in counts]
            if "neither" in counts:
                both = "they" if tally else f"{first} and {second}"
                tally.append(f"{both} cannot be told apart at {counts['neither']:,}")
            elif len(tally) == 1:
                tally = [f"{counts.index[0]} is better than {second if first in counts else first} at every one"]
            yield f"{where}Of {len(shared):,} shared settings, {'; '.join(tally)}."
        if last["fresh"] or no_choice:
            lead = (last["better"] == first) - (last["better"] == second)
            opening = "At their best settings, on fresh seeds, " if last["fresh"] else ""
            yield where + opening + _verdict(last, lead, first, second, metric)


def _verdict(pair: Row, lead: int, first: str, second: str, metric: Metric) -> str:
    """One paired difference as a sentence."""
    failures = pair["failures"], pair["other_failures"]
    winner, loser = (second, first) if lead < 0 else (first, second)
    if lead and failures[0] != failures[1]:
        counts = f"{min(failures):,} against {max(failures):,}"
        return f"{winner} is better than {loser}, with fewer runs that lack a finite score ({counts})."
    seeds = f" on the {pair['pairs']:,} seeds where both are finite" if any(failures) else ""
    if lead:
        sign = lead * metric.sign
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
