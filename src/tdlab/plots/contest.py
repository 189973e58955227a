"""The answer to a forced deviation."""

from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tdlab.plots.style import BLUE, MUTED, ORANGE, lighten_frame, new_figure, set_title, shown_once
from tdlab.plots.subjects import Contest


def plot_deviation(contest: Contest, player: int = 0, action: int | None = None, ax: Axes | None = None) -> Figure:
    """Draw each player's mean action after one of them is made to deviate in period 1.

    Args:
        contest: What `td.compete` returned.
        player: Who is made to deviate, counting from 0.
        action: What it is made to do. By default, the action that pays best in that one period.
        ax: The Matplotlib Axes to draw on. By default a new figure is made.

    Example:
        >>> contest = td.compete(td.games.markets.prisoners_dilemma(), seeds=2, steps=1000)
        >>> figure = td.plots.plot_deviation(contest)
    """
    game, path = contest.game, contest.deviation(player, action)
    ax = ax or new_figure(7, 4).add_subplot()
    set_title(ax, f"{game.name}: after a forced deviation (mean of {len(contest.runs):,} runs)")
    lighten_frame(ax)
    for i, (column, marker) in enumerate(zip(path, cycle("o^sv"), strict=False)):
        label, colour = (f"player {i}, who deviates", ORANGE) if i == player else (f"player {i}", BLUE)
        ax.plot(path.index, path[column], marker=marker, color=colour, label=label)
    for name, style in ("nash", ":"), ("monopoly", "--"):
        if (price := getattr(game, f"{name}_price", None)) is not None:
            ax.axhline(price, color=MUTED, linestyle=style, linewidth=1, label=f"{name.title()} price")
    if game.levels is not None and isinstance(game.levels[0], str):
        ax.set_yticks(range(len(game.levels)), game.levels, parse_math=False)
    ax.set(xlabel="period", ylabel="price" if hasattr(game, "nash_price") else "mean action")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False, fontsize=9, loc="center right")
    return shown_once(ax.figure.figure)
