"""Value by state, coloured by action: the picture for an environment that is not a grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, FixedFormatter, FixedLocator, MaxNLocator

from tdlab.envs.base import Environment
from tdlab.envs.columns import state_columns
from tdlab.plots.style import BLUE, COLOURS, INK, MUTED, Array, add_colour_bar, add_legend, lighten_frame, short_number

MOST_BARS, MOST_DOTS, LONGEST_LABEL = 30, 20_000, 24
FEWEST_ORDERED, MOST_BANDS = 5, 16  # numeric actions; fewer are often only names, such as 0 for left
PALETTE = [*COLOURS[:-1], "#f0e442", INK]  # yellow is too faint for a line, but serves for a patch


def draw_states(ax: Axes, env: Environment, v: Array, policy: Array | None) -> None:
    """A labelled bar for each state where they are few, and otherwise a dot."""
    states = states_to_draw(env)
    label = "state"
    if len(states) > MOST_DOTS:
        label += f" (a sample of {MOST_DOTS:,} from {len(states):,})"
        # Not evenly spaced, which would pick out one phase of any pattern in the numbering.
        states = np.sort(np.random.default_rng(0).choice(states, MOST_DOTS, replace=False))
    colours = to_rgba_array([BLUE]) if policy is None else colour_by_action(ax, action_labels(env), policy[states])
    lighten_frame(ax)
    columns = state_columns(env, states.tolist()) if env.variables else {}
    if len(states) <= MOST_BARS:
        parts = [", ".join(map(str, state)) for state in zip(*columns.values(), strict=True)]
        labels = parts or map(env.state_label, states.tolist())
        _draw_bars(ax, list(map(short_label, labels)), v[states], colours)
        ax.set_ylabel(", ".join(columns) or "state", fontsize=9)
    else:
        _draw_dots(ax, states, v[states], np.broadcast_to(colours, (len(states), 4)))
        ax.set_xlabel(label, fontsize=9)


def states_to_draw(env: Environment) -> Array:
    """The states in which an action can be taken, as far as is known."""
    return np.arange(env.n_states) if env.model is None else np.flatnonzero(env.model.reachable)


def action_labels(env: Environment) -> list[Any]:
    return list(map(env.action_label, range(env.n_actions)))


def as_numbers(labels: Sequence[Any]) -> Array | None:
    """None unless all are numbers. A log keeps those that are not whole as text."""
    try:
        numbers = np.array([float(label) for label in labels])
    except TypeError, ValueError, OverflowError:
        return None
    return numbers if np.isfinite(numbers).all() else None


def colour_by_action(ax: Axes, labels: Sequence[Any], actions: Array) -> Array:
    """An RGBA colour for each of `actions`, explained by a legend or, where they are many, a colour bar."""
    if len(labels) >= FEWEST_ORDERED and (numbers := as_numbers(labels)) is not None:
        return _colour_by_size(ax, numbers, actions)
    keyed = np.arange(len(labels)) if len(labels) <= len(PALETTE) else np.unique(actions)
    if len(keyed) > len(PALETTE):
        scale = ScalarMappable(Normalize(keyed[0], keyed[-1]), "viridis")
        add_colour_bar(ax, scale, "action number", ticks=MaxNLocator(integer=True))
        return np.asarray(scale.to_rgba(actions))
    entries = [
        (Patch(color=colour), short_label(labels[action]))
        for action, colour in zip(keyed.tolist(), PALETTE, strict=False)
        if action in actions
    ]
    longest = max(len(label) for _, label in entries)
    add_legend(ax, entries, below=30, columns=max(72 // (longest + 4), 2), title="action")
    return to_rgba_array(PALETTE)[keyed.searchsorted(actions)]


def _colour_by_size(ax: Axes, numbers: Array, actions: Array) -> Array:
    """A band for each action, in order of size. Too many for that get a smooth scale."""
    chosen = numbers[actions]
    bands = np.unique(numbers if len(numbers) <= MOST_BANDS else chosen)
    if len(numbers) > MOST_BANDS and len(bands) > len(PALETTE):
        scale = ScalarMappable(Normalize(bands[0], bands[-1]), "plasma")
        add_colour_bar(ax, scale, "action", ticks=MaxNLocator(integer=not (bands % 1).any()))
        return np.asarray(scale.to_rgba(chosen))
    colours = colormaps["plasma"](np.linspace(0, 0.95, len(bands)))
    scale = ScalarMappable(Normalize(-0.5, len(bands) - 0.5), ListedColormap(colours))
    texts = FixedFormatter([f"{band:,.10g}".replace("-", "−") for band in bands])
    add_colour_bar(ax, scale, "action", ticks=FixedLocator(range(len(bands))), format=texts)
    return np.asarray(colours[bands.searchsorted(chosen)])


def _draw_bars(ax: Axes, labels: list[str], v: Array, colours: Array) -> None:
    bars = ax.barh(range(len(v)), np.where(np.isfinite(v), v, 0), height=0.7, color=colours)
    ax.bar_label(bars, [short_number(value) for value in v], padding=3, fontsize=8)
    ax.set_yticks(range(len(v)), labels, parse_math=False)
    ax.set_ylim(len(v) - 0.4, -0.6)
    ax.use_sticky_edges = bool(np.isfinite(v).all() and (v < 0).all() == (v < 0).any())
    ax.margins(x=0.15)
    ax.axvline(0, color=MUTED, linewidth=0.8)
    ax.set_xlabel("value", fontsize=9)


def _draw_dots(ax: Axes, states: Array, v: Array, colours: Array) -> None:
    finite, area = np.isfinite(v), np.clip(8000 / len(v), 3, 25)
    ax.scatter(states[finite], v[finite], s=area, c=colours[finite], linewidths=0, rasterized=len(v) > 2000)
    for value, edge, marker in (-np.inf, 0.02, "v"), (np.inf, 0.98, "^"):
        if (at := v == value).any():
            along = ax.get_xaxis_transform()
            ax.scatter(states[at], np.full(at.sum(), edge), s=20, c=colours[at], marker=marker, transform=along)
            ax.text(-0.015, edge, short_number(value), ha="right", va="center", fontsize=9, transform=ax.transAxes)
            ax.margins(y=0.15)
            ax.yaxis.set_major_locator(MaxNLocator(6, prune="both"))
    room = (states[-1] - states[0]) / 50
    ax.set_xlim(states[0] - room, states[-1] + room)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set_ylabel("value", fontsize=9)
    ax.grid(axis="y", alpha=0.25)


def short_label(label: Any) -> str:
    text = " ".join(str(label).split())
    half = LONGEST_LABEL // 2  # long labels often differ only at one end
    return text if len(text) <= LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
