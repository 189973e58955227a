"""The picture of a fit: each state's value and action, and how much of the log stands behind them."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tdlab.errors import InputError
from tdlab.plots.plane import Plane, listed
from tdlab.plots.slices import sliced, suits_a_plane
from tdlab.plots.states import MOST_DOTS, PALETTE, short_label
from tdlab.plots.style import INK, Array, add_legend, lighten_frame, new_figure, set_title, shown_once
from tdlab.plots.subjects import Fit
from tdlab.plots.surface import CELLS, Dimension, surface

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 20
PATCHES = 24  # along each continuous variable; one in which the log has no state stays blank
OTHER = "#b8bec4"


def plot_fit(fit: Fit, ax: Any = None, *, x: Any = None, y: Any = None, at: Any = None) -> Figure:
    """Draw the values and the recommended actions, and how much of the log stands behind them.

    States with several variables are drawn over two of those. Otherwise the most visited states are drawn by name, and
    beside them value against count for all states.

    Args:
        fit: What `td.fit` returned.
        ax: None for a new figure, or Axes for the first of its panels.
        x: The state variable to draw across, by name or by number from 0. Alone, it gives a line.
        y: The state variable to draw upwards.
        at: Where to hold the other variables: a dict of some of them, or a whole state. The title says where.

    Example:
        >>> found = td.fit(td.QLearning("tiny", seed=0).record(500))
        >>> figure = td.plots.plot_fit(found)
    """
    view, has_room = (x, y, at), ax is None or len(listed(ax)) > 1
    if any(given is not None for given in view) or (has_room and suits_a_plane(len(fit.variables), fit.states)):
        plane = _surface(fit, view) if hasattr(fit, "estimate_at") else _listed(fit, view)
        counted = plane.counts is not None and len(plane.variables) == 2
        axes = plane.axes_for(ax, f"{fit.title}, from {fit.rows:,} rows", extra=counted)
        plane.draw(axes[: plane.panels], "Recommended action", ax is None)
        if len(axes) > plane.panels:
            plane.draw_counts(axes[-1])
        return shown_once(axes[0].figure.figure)
    if not (ax is None or isinstance(ax, Axes)):
        raise InputError("ax must be one Matplotlib Axes, unless states are drawn over two variables")
    table, named = (rows[np.isfinite(rows["value"])] for rows in (fit.table, fit.most_visited(MOST_ROWS)))
    if ax is not None:
        _draw_named(ax, named, _colours(ax, fit.table)[named.index])
        return ax.figure.figure
    figure = new_figure(11, max(3.6, 1.8 + 0.22 * len(named)))
    figure.suptitle(f"{fit.title}, from {fit.rows:,} rows", fontsize=12)
    left, right = figure.subplots(1, 2)
    colours = _colours(right, fit.table)
    _draw_named(left, named, colours[named.index])
    set_title(left, "Each state" if fit.states <= MOST_ROWS else f"The {MOST_ROWS} most visited states")

    dots = table.sample(min(len(table), MOST_DOTS), random_state=0)  # shuffled, so that no action hides another
    area = np.clip(8000 / max(len(dots), 1), 5, 30)
    right.scatter(
        dots["count"], dots["value"], s=area, c=colours[dots.index], linewidths=0, rasterized=len(dots) > 2000
    )
    if len(dots) and dots["count"].max() > 30 * dots["count"].min():
        right.set_xscale("log")
        right.xaxis.set_major_formatter("{x:,g}")
    else:
        right.set_xlim(left=0)
        right.xaxis.get_major_locator().set_params(integer=True)
    right.set_xlabel("count: values further left rest on fewer steps", fontsize=9)
    right.set_ylabel("value", fontsize=9)
    right.grid(alpha=0.25)
    lighten_frame(right)
    set_title(
        right, f"All {len(table):,} states" if len(dots) == len(table) else f"{len(dots):,} of {len(table):,} states"
    )
    return shown_once(figure)


def _listed(fit: Fit, view: tuple[Any, Any, Any]) -> Plane:
    table, labels = fit.table, fit.log.action_labels
    places = {label: place for place, label in enumerate(labels)}
    actions = None if table["action"].isna().all() else np.array([places.get(label, 0) for label in table["action"]])
    return sliced(fit.variables, table["value"].to_numpy(), actions, labels, view, counts=table["count"].to_numpy())


def _surface(fit: Any, view: tuple[Any, Any, Any]) -> Plane:
    """With features there is a value for any point, but only those near the log's states are drawn."""
    columns = fit.variables or {fit.columns["state"][0]: fit.table["state"]}
    points = {name: np.array(column, float) for name, column in columns.items()}

    def estimate(points: Array) -> tuple[Array, Array | None]:
        found = fit.estimate_at(points)
        return found.v, found.policy

    plane = surface(list(map(_dimension, points, points.values(), strict=False)), estimate, fit.log.action_labels, view)
    drawn = plane.variables[::-1]
    sizes = [len(each.values) if isinstance(each.values, range) else PATCHES for each in drawn]
    near, _ = np.histogramdd([points[each.name] for each in drawn], sizes, [each.edges for each in drawn])
    patches = np.ix_(*(np.arange(cells) * size // cells for cells, size in zip(plane.v.shape, sizes, strict=True)))
    return replace(plane, v=np.where(near[patches] > 0, plane.v, np.nan))


def _dimension(name: str, column: Array) -> Dimension:
    low, high = column.min(), column.max()
    if not (column % 1).any() and high - low < CELLS:
        dimension = Dimension(name, low, high, range(int(low), int(high) + 1))
    else:
        dimension = Dimension(name, low - (low == high), high + (low == high))
    dimension.middle = np.quantile(column, 0.5, method="lower")
    return dimension


def _colours(ax: Axes, table: "pd.DataFrame") -> Array:
    """A colour for each row, by action. Those past the palette share grey."""
    common = table["action"].value_counts().index.tolist()
    keyed = dict(zip(sorted(common[: len(PALETTE)], key=str), PALETTE, strict=False))
    entries = [(Patch(color=colour), short_label(action)) for action, colour in keyed.items()]
    entries += [(Patch(color=OTHER), "others")] * (len(common) > len(keyed))
    columns = max(60 // (max((len(label) for _, label in entries), default=0) + 8), 2)
    add_legend(ax, entries, below=32, columns=columns, title="recommended action")
    return to_rgba_array([keyed.get(action, OTHER if keyed else PALETTE[0]) for action in table["action"]])


def _draw_named(ax: Axes, table: "pd.DataFrame", colours: Array) -> None:
    places = np.arange(len(table))
    ax.scatter(table.get("estimate", table["value"]), places, s=45, c=colours, zorder=3)
    if "low" in table:
        ax.hlines(places, table["low"], table["high"], color=INK, linewidth=1.2)
    labels = [
        short_label(state) + ("" if action is None else f" → {short_label(action)}")
        for state, action in table[["state", "action"]].to_numpy(object)
    ]
    ax.set_yticks(places, labels, parse_math=False)
    ax.set_ylim(len(table) - 0.4, -0.6 if len(table) else 0)
    ax.set_xlabel("estimated true value, with its 95% interval" if "low" in table else "value", fontsize=9)
    ax.grid(alpha=0.25)
    lighten_frame(ax)
