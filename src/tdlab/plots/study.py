"""A study's learning curves, and the sensitivity of its score to each axis."""

import itertools
import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, NullLocator

from tdlab.errors import InputError, flag, one_of
from tdlab.io.labels import spelled
from tdlab.plots.style import (
    COLOURS,
    INK,
    Array,
    add_legend,
    lighten_frame,
    new_figure,
    note_empty,
    note_lowest,
    set_title,
    shown_once,
    whole_ticks,
)
from tdlab.plots.subjects import Study

if TYPE_CHECKING:
    import pandas as pd

DASHES, MARKERS = ["-", "--", ":"], "os^Dv"
MOST_LINES, MOST_FAINT_LINES, FAINT_POINTS, MOST_TICKS = 10, 200, 12, 9
WILD = 10  # times the usual size of a score, past which a bad one runs off the scale
MOST_PANELS, MOST_WORLDS = 150, 6  # up to so many environments each get their own panels by default
TITLES = {"return": "Learning curves", "rms_error": "True error of the values", "length": "Length of an episode"}
TITLES |= {"total_reward": "Cumulative reward", "regret": "Regret", "discounted_return": "Discounted return"}
TITLES |= {"weighted_error": "True error, weighted by visits"}
NAMES = {"rms_error": "RMS error", "mean_rms_error": "mean RMS error", "length": "steps"}
CURVES = {"steps": "length", "episodes": "total_reward", "reward_per_step": "total_reward"}  # that show these metrics
CURVES |= {"mean_weighted_error": "weighted_error"}
AVERAGES = {"mean": ("", "_low", "_high"), "median": ("_median", "_q1", "_q3"), "iqm": ("_iqm", "_q1", "_q3")}
Draw = Callable[[Axes], None]


def plot_study(study: Study, metric: str | None = None, ax: Axes | None = None, *, by: Any = None) -> Figure:
    """Draw learning curves, the true error where it is known, and the sensitivity to each axis.

    Args:
        study: What `td.sweep` returned.
        metric: A column of the study's `runs`. By default, its `default_metric`.
        ax: A Matplotlib Axes on which to draw only the first of these.
        by: An axis, "method", or a list of them. Each of its values gets a row of panels, as each environment does.

    Example:
        >>> study = td.sweep("sarsa", "tiny", alpha=[0.1, 0.5], seeds=4, steps=1000)
        >>> figure = td.plots.plot_study(study)
    """
    ranking, metric = study.ranking(metric), metric or study.default_metric
    curves, by = _curves_for(study, metric), _columns(study, by, ax)
    if ax is not None:
        _draw_curves(ax, study, ranking, curves[0])
        return ax.figure.figure
    apart = list(dict.fromkeys([*study.env_axes, *by]))  # environments have scales of their own
    axes = [axis for axis in study.axes if axis not in apart and ranking[axis].nunique() > 1]
    if not axes and "method" not in apart and ranking["method"].nunique() > 1:
        axes = ["method"]
    across = [axis for axis in study.env_axes if axis != "env" and not by]
    bands: list[list[tuple[Draw, str]]] = []
    if across:
        bands.append(
            [(partial(_draw_sensitivity, study=study, rows=ranking, axis=x, metric=metric), "") for x in across]
        )
    if len(parts := _split(ranking, apart)) <= MOST_WORLDS or not across:
        for rows in parts:
            draws: list[Draw] = [partial(_draw_curves, study=study, rows=rows, y=y) for y in curves]
            draws += [partial(_draw_sensitivity, study=study, rows=rows, axis=axis, metric=metric) for axis in axes]
            bands.append([(draw, _name(rows, apart) if len(parts) > 1 else "") for draw in draws])
    most = max(map(len, bands))
    return _laid_out(bands, most if len(bands) > 1 and most < 6 else _panels_per_row(most))


def _panels_per_row(panels: int) -> int:
    return panels if panels < 4 else 2 if panels == 4 else 3


def _curves_for(study: Study, metric: str) -> list[str]:
    """The curve that shows the metric, and that of the values' error. In prediction, the return shows no learning."""
    first = CURVES.get(metric, metric)
    if first not in study.curves or first not in TITLES or first == "rms_error":
        first = "rms_error" if study.default_metric == "rms_error" else "return"
    return [first] if "error" in first or "rms_error" not in study.curves else [first, "rms_error"]


def _columns(study: Study, by: Any, ax: Axes | None) -> list[str]:
    """`by` as a list of the study's columns."""
    if by is not None and ax is not None:
        raise InputError("by makes several panels, so it cannot be drawn on one ax")
    listed = by if isinstance(by, list | tuple) else [] if by is None else [by]
    return [one_of("axis", name, [*study.axes, "method"]) for name in listed]


def _laid_out(bands: list[list[tuple[Draw, str]]], columns: int) -> Figure:
    """Each band of panels begins a new row. A panel's title is led by its text."""
    rows = [row for band in bands for row in itertools.batched(band, columns, strict=False)]
    if len(rows) * columns > MOST_PANELS:
        raise InputError(f"that would take {sum(map(len, rows))} panels, and the limit is {MOST_PANELS}")
    figure = new_figure(5.2 * columns, 4.3 * len(rows))
    for number, row in enumerate(rows):
        for place, (draw, text) in enumerate(row):
            draw(panel := figure.add_subplot(len(rows), columns, number * columns + place + 1))
            set_title(panel, textwrap.fill(f"{text}: " * bool(text) + panel.get_title(), 56))
    return shown_once(figure)


def _panels(study: Study, rows: "pd.DataFrame", by: Any, ax: Axes | None, draw: Callable[..., None]) -> Any:
    """One Axes, or with `by` a figure whose panels share their scale."""
    if not (columns := _columns(study, by, ax)):
        draw(ax := ax or new_figure(7, 4.5).add_subplot(), rows=rows)
        return ax
    parts = _split(rows, columns)
    figure = _laid_out(
        [[(partial(draw, rows=part), _name(part, columns)) for part in parts]], _panels_per_row(len(parts))
    )
    if len({panel.get_yscale() for panel in figure.axes}) == 1 and not {*columns} & {*study.env_axes}:
        limits = np.array([panel.get_ylim() for panel in figure.axes if len(panel.get_yticks())] or [(0, 1)])
        for panel in figure.axes:
            panel.set_ylim(limits.min(), limits.max())
    return figure


def plot_curves(
    study: Study,
    y: str = "return",
    ax: Axes | None = None,
    *,
    by: Any = None,
    metric: str | None = None,
    average: str = "mean",
    runs: bool = False,
) -> Any:
    """Each setting's mean `y` with its 95% band. Among many settings, each method's best stands out.

    Returns the Axes, or with `by` the figure.

    Args:
        study: What `td.sweep` returned.
        y: A curve, such as return, total_reward, rms_error or length.
        ax: The Matplotlib Axes to draw on. By default a new figure is made.
        by: An axis, "method", or a list of them. Each of its values gets a panel.
        metric: The column of the study's `runs` by which a setting is best. By default, its `default_metric`.
        average: With `run_curves=True`, "median" or "iqm" draws that, with a band between the quartiles.
        runs: With `run_curves=True`, draw each run faintly too.

    Example:
        >>> study = td.sweep("sarsa", "tiny", alpha=[0.1, 0.5], seeds=4, steps=1000)
        >>> ax = td.plots.plot_curves(study)
    """
    y = one_of("curve", y, [name for name in TITLES if name in study.curves])
    needs_each = one_of("average", average, AVERAGES) != "mean" or flag("runs", runs)
    each = study.run_curves if needs_each else None
    draw = partial(_draw_curves, study=study, y=y, average=average, runs=each if runs else None)
    return _panels(study, study.ranking(metric), by, ax, draw)


def plot_sensitivity(
    study: Study, axis: str, metric: str | None = None, ax: Axes | None = None, *, by: Any = None
) -> Any:
    """The mean score along one axis, with 95% intervals. Among many settings, the best at each place on it.

    Returns the Axes, or with `by` the figure.

    Args:
        study: What `td.sweep` returned.
        axis: A keyword that the sweep varied, or "method".
        metric: A column of the study's `runs`. By default, its `default_metric`.
        ax: The Matplotlib Axes to draw on. By default a new figure is made.
        by: Another axis, "method", or a list of them. Each of its values gets a panel.

    Example:
        >>> study = td.sweep("sarsa", "tiny", alpha=[0.1, 0.5], seeds=4, steps=1000)
        >>> ax = td.plots.plot_sensitivity(study, "alpha")
    """
    axis = one_of("axis", axis, [*study.axes, "method"])
    draw = partial(_draw_sensitivity, study=study, axis=axis, metric=metric or study.default_metric)
    return _panels(study, study.ranking(metric).dropna(subset=axis), by, ax, draw)


def _varying(study: Study, rows: "pd.DataFrame", but: str = "") -> tuple[list[str], list[str]]:
    """The columns that tell these rows apart: those that name a group, and those that vary within one."""
    groups = [name for name in ["method", *study.env_axes] if name != but and rows[name].nunique() > 1]
    parts, others = _split(rows, groups), [name for name in study.axes if name not in (but, *study.env_axes)]
    return groups, [name for name in others if any(part[name].nunique() > 1 for part in parts)]


def _split(rows: "pd.DataFrame", columns: list[str]) -> list["pd.DataFrame"]:
    """The parts come in the study's order, and the rows of each stay best first."""
    parts = [part for _, part in rows.groupby(columns, sort=False, dropna=False)] if columns else [rows]
    return sorted(parts, key=lambda part: part["setting"].min())


def _can_tell_apart(rows: "pd.DataFrame", groups: list[str], within: list[str]) -> bool:
    """Whether every line can have a look of its own."""
    variants = [len(part[within].drop_duplicates()) if within else 1 for part in _split(rows, groups)]
    return sum(variants) <= MOST_LINES and (not groups or max(variants) <= len(DASHES))


def _lines(rows: "pd.DataFrame", groups: list[str], within: list[str]) -> Iterator[tuple["pd.DataFrame", Any]]:
    """Each line's rows and style. Colour tells groups apart and dashes the rest; one long axis gets a ramp."""
    if (
        not groups
        and within
        and _can_tell_apart(rows, within[:1], within[1:])
        and rows[within[0]].nunique() <= len(COLOURS)
    ):
        groups, within = within[:1], within[1:]
    for number, group in enumerate(_split(rows, groups)):
        parts = _split(group, within)
        for place, part in enumerate(parts):
            if groups or len(parts) == 1:
                lap, colour = divmod(number, len(COLOURS))
                yield part, {"color": COLOURS[colour], "linestyle": DASHES[(place + lap) % len(DASHES)]}
            else:
                yield part, {"color": matplotlib.colormaps["viridis"](0.1 + 0.7 * place / (len(parts) - 1))}


def _name(rows: "pd.DataFrame", columns: list[str]) -> str:
    return spelled(rows.head(1).to_dict("records")[0], columns or ["method"]) or "others"


def _draw_curves(ax: Axes, study: Study, rows: "pd.DataFrame", y: str, average: str = "mean", runs: Any = None) -> None:
    groups, within = _varying(study, rows)
    each, unit, curves = _can_tell_apart(rows, groups, within), study.unit[:-1], study.curves.groupby("setting")
    failing = int((rows["diverged"] + rows["stuck"] > 0).sum())
    entries, means, bounds, has_faint = [], [], [], runs is None and len(rows) <= MOST_FAINT_LINES
    for part, style in _lines(rows, groups, within if each else []):
        if runs is not None:
            own = runs[runs["setting"] == part["setting"].iloc[0]].pivot(index=unit, columns="seed", values=y)
            own = own.iloc[:, :MOST_FAINT_LINES]
            ax.plot(own.index, own, color=style["color"], linewidth=0.6, alpha=0.8 / own.shape[1] ** 0.4, zorder=1)
        for setting in part["setting"].iloc[1:] if has_faint else ():
            curve = curves.get_group(setting)[[unit, y]]
            curve = curve.groupby(np.arange(len(curve)) * FAINT_POINTS // len(curve)).mean()  # their noise would be fog
            ax.plot(curve[unit], curve[y], color=style["color"], linewidth=0.7, alpha=0.7 / len(part) ** 0.4, zorder=1)
        curve = curves.get_group(part["setting"].iloc[0]).dropna(subset=y)
        x, mean, low, high = (curve[name].to_numpy(float) for name in (unit, *(y + end for end in AVERAGES[average])))
        (line,) = ax.plot(x, mean, linewidth=1.6, marker="o" * (len(x) == 1), **style)
        failed = [f"{count:,} {name}" for name in ("diverged", "stuck") if (count := part[name].iloc[0])]
        entries.append((line, _name(part, groups + within) + (f" ({', '.join(failed)})" if failed else "")))
        if not failed or failing == len(rows):  # the survivors of a failing setting can be of any size
            ax.fill_between(
                x, low, high, np.isfinite(low) & np.isfinite(high), color=style["color"], alpha=0.18, linewidth=0
            )
            means.append(mean[np.isfinite(mean)])
            bounds += [low[len(x) // 8 :], high[len(x) // 8 :]]

    endless = y == "return" and all(study.continuing[i] for i in rows["setting"])
    kind = "" if average == "mean" else f" ({'interquartile mean' if average == 'iqm' else average}, and quartiles)"
    _label(ax, TITLES[y], unit, ("reward per step" if endless else NAMES.get(y, y)) + kind)
    ax.xaxis.set_major_locator(whole_ticks(6))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.margins(x=0.01)
    _frame_curves(ax, means, np.concatenate([[], *bounds]), logarithmic=y == "length" or "error" in y)
    title = None
    if len(rows) > len(entries):
        title = (
            f"the best{' of each' * (len(entries) > 1)}, among {len(rows):,} settings"
            + "; the others are faint" * has_faint
        )
        if failing:
            title += f"; {failing:,} with failed runs"
    _legend(ax, entries, title)


def _frame_curves(ax: Axes, means: list[Array], bounds: Array, logarithmic: bool) -> None:
    """Keep the losses of the first episodes, and the faint lines, from flattening the curves that are named."""
    values = np.concatenate([[], *means])
    if not len(values):
        note_empty(ax, "Nothing finite to draw")
        return
    low, high = values.min(), values.max()
    if logarithmic and low > 0 and high > 50 * low:
        ax.set_yscale("log")
        ax.set_ylim(low / 1.5, high * 1.5)
        return
    later = np.concatenate([mean[len(mean) // 8 :] for mean in means])
    worst = np.quantile(later, 0.02)
    floor = worst - (high - worst) / 2
    if not logarithmic and floor < high and low < floor - (high - floor) / 2:
        note_lowest(ax, low)
        low = floor
    if low < high:
        reach = (high - low) / 4
        shown = np.append(np.clip(bounds[np.isfinite(bounds)], low - reach, high + reach), [low, high])
        ax.set_ylim(shown.min() - reach / 5, shown.max() + reach / 5)


def _draw_sensitivity(ax: Axes, study: Study, rows: "pd.DataFrame", axis: str, metric: str) -> None:
    rows = rows.dropna(subset=axis)  # the contenders that lack it
    is_partial = rows["method"].nunique() < study.settings["method"].nunique()
    if rows.empty:
        ax.set_axis_off()
        return
    groups, within = _varying(study, rows, but=axis)
    each, values = _can_tell_apart(rows, groups, within), study.settings[axis].dropna().unique().tolist()
    ordered = study.settings[axis].dtype.kind in "iuf"
    places = dict(zip(values, values if ordered else range(len(values)), strict=True))
    lines = list(_lines(rows, groups, within if each else []))
    entries, means, marked = [], [], 0
    for number, (part, style) in enumerate(lines):
        points = part.drop_duplicates(axis).assign(x=lambda rows: rows[axis].map(places)).sort_values("x")
        x, mean, low, high = (points[name].to_numpy(float) for name in ("x", "mean", "low", "high"))
        style |= {"marker": MARKERS[number % len(MARKERS)], "markersize": 4.5 if len(x) <= 20 else 2}
        if not ordered:
            x, style["linestyle"] = x + 0.4 * ((number + 0.5) / len(lines) - 0.5), ""
        (line,) = ax.plot(x, np.where(np.isfinite(mean), mean, np.nan), linewidth=1.4, **style)
        bounded = np.isfinite(low)
        ax.vlines(x[bounded], low[bounded], high[bounded], color=style["color"], linewidth=1.2, alpha=0.7)
        entries.append((line, _name(part, list(dict.fromkeys(["method"] * is_partial + groups + within * each)))))
        means.append(mean[np.isfinite(mean)])
        if (failed := (points["diverged"] + points["stuck"] > 0).to_numpy() | np.isinf(mean)).any():
            marked += 1
            foot = np.full(failed.sum(), 0.035 * marked)
            ax.plot(x[failed], foot, "x", color=style["color"], markersize=6, transform=ax.get_xaxis_transform())

    best = f", at the best {' and '.join(within)}" if within and not each else ""
    _label(ax, (f"Sensitivity to {axis}" if axis != "method" else "Methods") + best, axis, NAMES.get(metric, metric))
    _mark_places(ax, places, ordered)
    _frame_scores(ax, np.concatenate(means), rows["mean"].iloc[0], room=0.04 * marked)
    entries = entries if len(entries) > 1 or is_partial else []
    if marked:
        entries.append((Line2D([], [], color=INK, marker="x", linestyle=""), "failed or infinite runs"))
    _legend(ax, entries, None)


def _mark_places(ax: Axes, places: dict[Any, Any], ordered: bool) -> None:
    if not ordered:
        long = sum(len(str(value)) + 2 for value in places) > 50
        slant: dict[str, Any] = {"rotation": 25, "ha": "right", "rotation_mode": "anchor"} if long else {}
        ax.set_xticks(list(places.values()), [str(value) for value in places], parse_math=False, **slant)
        ax.set_xlim(-0.5, len(places) - 0.5)
        return
    x = np.sort(np.array(list(places), float))
    spaced = x
    if len(x) > 2 and x[0] > 0 and _closest(np.log(x)) > 2 * _closest(x):
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.xaxis.set_minor_locator(NullLocator())
        spaced = np.log(x)
    if len(x) == 1 or (len(x) <= MOST_TICKS and _closest(spaced) > 0.08):
        ax.set_xticks(x, [f"{value:.3g}" if abs(value) < 1000 else f"{value:g}" for value in x])


def _closest(x: Array) -> float:
    """The smallest distance between sorted places, as a share of their range."""
    return float(np.diff(x).min() / (x[-1] - x[0]))


def _frame_scores(ax: Axes, means: Array, best: float, room: float) -> None:
    """Use a log axis for scores of very different sizes, and leave this share free at the foot."""
    if not len(means):
        note_empty(ax, "Nothing finite to draw")
        return
    is_wild = abs(means) > WILD * np.fmax(np.median(abs(means)), abs(best))
    if is_wild.any() and np.ptp(means[~is_wild]):  # such as a setting that all but diverged
        means = means[~is_wild]
        ax.set_ylim(means.min() - np.ptp(means) / 20, means.max() + np.ptp(means) / 20)
    sizes = np.abs(means)
    if sizes.min() > 0 and sizes.max() > 50 * sizes.min() and np.ptp(np.sign(means)) == 0:
        ax.set_yscale("log") if means[0] > 0 else ax.set_yscale("symlog", linthresh=sizes.min() / 2, linscale=0.2)
        ax.set_ylim(*sorted(np.sign(means[0]) * np.array([sizes.min() / 1.5, sizes.max() * 2])))
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array(ax.get_ylim()))
    ax.set_ylim(*scale.inverted().transform(np.array([low - (high - low) * room / (1 - min(room, 0.5)), high])))


def _label(ax: Axes, title: str, x: str, y: str) -> None:
    set_title(ax, title)
    lighten_frame(ax)
    ax.set_xlabel(x, fontsize=9, parse_math=False)
    ax.set_ylabel(y.replace("_", " "), fontsize=9, parse_math=False)
    ax.grid(axis="y", alpha=0.25)


def _legend(ax: Axes, entries: list[tuple[Any, str]], title: str | None) -> None:
    widest = max((len(label) for _, label in entries), default=0)
    slanted = [len(label.get_text()) for label in ax.get_xticklabels() if label.get_rotation()]
    columns = max(1, min(len(entries), 76 // (widest + 7), 4))
    add_legend(ax, entries, 32 + 2.2 * max(slanted, default=0), columns, title)
    if legend := ax.get_legend():
        legend.get_title().set_parse_math(False)
