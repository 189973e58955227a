"""The learning curve."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from tdlab.errors import InputError
from tdlab.plots.style import (
    BLUE,
    ORANGE,
    Array,
    lighten_frame,
    new_figure,
    note_empty,
    note_lowest,
    set_title,
    short_number,
    whole_ticks,
)

if TYPE_CHECKING:
    import pandas as pd

MOST_POINTS = 1500  # more would merge into a solid block; the mean still counts every row
LOG_AXIS_ABOVE = 5000  # rows; in longer runs a linear axis squeezes the learning against the left edge


def plot_history(
    history: "pd.DataFrame", ax: Axes | None = None, *, continuing: bool = False, title: str = "Learning curve"
) -> Axes:
    """Draw each episode's return, faintly, under a running mean of the latest episodes.

    Where all returns are equal, as in a maze, it draws the length of each episode instead.

    Args:
        history: A table with the columns episode, steps and return, such as `agent.history`.
        ax: The Matplotlib Axes to draw on. By default a new figure is made.
        continuing: The rows are stretches of a task that has no episodes, so draw reward per step against steps.
        title: The heading.

    Example:
        >>> agent = td.QLearning("tiny", seed=0).learn(1000)
        >>> ax = td.plots.plot_history(agent.history)
    """
    if missing := [name for name in ("episode", "steps", "return") if name not in getattr(history, "columns", [])]:
        raise InputError(f"history must be a table such as agent.history, but has no column {missing[0]!r}")
    ax = ax or new_figure(7, 3.5).add_subplot()
    set_title(ax, title)
    lighten_frame(ax)
    ax.set_xlabel("step" if continuing else "episode", fontsize=9)
    ax.set_ylabel("reward per step" if continuing else "return", fontsize=9)
    if history.empty:
        note_empty(ax, "Too few steps for a curve yet" if continuing else "No episode has ended yet")
        ax.set_xticks([])
        return ax

    x, steps, y = (history[name].to_numpy(float) for name in ("episode", "steps", "return"))
    if continuing:
        x, y = (steps * np.diff(x, prepend=0)).cumsum(), y / steps  # a thinned row is the mean of several
        if x[-1] > (after := history.attrs.get("practice_after", np.inf)):  # practice lies evenly between later rows
            x = np.interp(x, [0, after, x[-1]], [0, after, history.attrs["all_steps"]])
    elif y.min() == y.max() and steps.min() < steps.max():
        y = steps
        ax.set_ylabel(f"steps (every return is {short_number(history['return'].iloc[0])})", fontsize=9)
    logarithmic = len(y) > LOG_AXIS_ABOVE
    spread = np.geomspace if logarithmic else np.linspace
    rows = np.unique(spread(1, len(y), MOST_POINTS).round().astype(int)) - 1

    marker = "." if len(y) < 30 else ""
    ax.plot(x[rows], y[rows], color="#c3dcec", linewidth=0.7, marker=marker, label="each")
    mean = _running_mean(y, rows)
    ax.plot(x[rows], mean, color=BLUE, linewidth=1.8, marker="o" if len(y) == 1 else "", label="running mean")

    if logarithmic:
        ax.set_xscale("log")
    else:
        ax.xaxis.set_major_locator(whole_ticks())
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.margins(x=0.01)
    ax.grid(axis="y", alpha=0.25)
    _cut_off_losses(ax, y)
    return ax


def plot_truth(curve: "pd.DataFrame", ax: Axes | None = None) -> Axes:
    """Draw the true error of the values, and how far the greedy policy is below optimal.

    Args:
        curve: `agent.curve`, which `learn(track=True)` fills.
        ax: The Matplotlib Axes to draw on. By default a new figure is made.

    Example:
        >>> agent = td.QLearning("tiny", seed=0).learn(1000, track=True)
        >>> ax = td.plots.plot_truth(agent.curve)
    """
    ax = ax or new_figure(7, 3.5).add_subplot()
    set_title(ax, "Against the exact answer")
    lighten_frame(ax)
    ax.plot(curve["steps"], curve["rms_error"], color=BLUE, label="RMS error of the values")
    if curve["gap"].notna().any():
        ax.plot(curve["steps"], curve["gap"], "--", color=ORANGE, label="greedy policy's gap (blank where infinite)")
    ax.set_xlabel("step", fontsize=9)
    ax.set_ylim(0, 1.25 * ax.get_ylim()[1])  # room for the legend
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.legend(frameon=False, fontsize=8, loc="upper right")
    return ax


def _running_mean(y: Array, rows: Array) -> Array:
    """The mean up to each of `rows`. The window starts short, so that the first losses are soon forgotten."""
    widest = max(len(y) // 15, 5)
    window = np.minimum(np.clip(rows // 4, min(10, widest), widest), rows + 1)
    totals = np.append(0, y.cumsum())
    return (totals[rows + 1] - totals[rows + 1 - window]) / window


def _cut_off_losses(ax: Axes, y: Array) -> None:
    """Keep a few huge losses from flattening the rest of the curve, and say how far down they go."""
    low, usual, high = np.quantile(y[len(y) // 2 :], [0.02, 0.5, 0.98])
    floor = min(low - (high - low) / 4, usual - 10 * abs(usual), np.quantile(y, 0.1))
    top, worst = y.max(), y.min()
    if floor == top:
        floor = np.median(y[y < top]) if worst < top else worst
    if worst < floor - (top - floor) / 2:
        ax.set_ylim(floor, top + (top - floor) / 20)
        note_lowest(ax, worst)
