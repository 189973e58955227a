"""The picture of a fit: each state's value and action, and how much of the log stands behind them."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tdlab.plots.states import MOST_DOTS, PALETTE, short_label
from tdlab.plots.style import INK, Array, add_legend, lighten_frame, new_figure, set_title, shown_once
from tdlab.plots.subjects import Fit

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 20
OTHER = "#b8bec4"


def plot_fit(fit: Fit, ax: Axes | None = None) -> Figure:
    """Draw the most visited states by name, and beside them value against count for all states.

    Args:
        fit: What `td.fit` returned.
        ax: A Matplotlib Axes on which to draw only the first of these.

    Example:
        >>> found = td.fit(td.QLearning("tiny", seed=0).record(500))
        >>> figure = td.plots.plot_fit(found)
    """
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
    ax.scatter(table["value"], places, s=45, c=colours, zorder=3)
    if "low" in table:
        ax.hlines(places, table["low"], table["high"], color=INK, linewidth=1.2)
    labels = [
        short_label(state) + ("" if action is None else f" → {short_label(action)}")
        for state, action in table[["state", "action"]].to_numpy(object)
    ]
    ax.set_yticks(places, labels, parse_math=False)
    ax.set_ylim(len(table) - 0.4, -0.6 if len(table) else 0)
    ax.set_xlabel("value" + ", with its 95% interval" * ("low" in table), fontsize=9)
    ax.grid(alpha=0.25)
    lighten_frame(ax)
