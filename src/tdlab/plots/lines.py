"""Plain line charts of tidy tables."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tdlab.plots.style import COLOURS, lighten_frame, new_figure

if TYPE_CHECKING:
    import pandas as pd

DASHES = ["-", "--", "-.", ":"]  # to tell lines apart in grey too


def panels(columns: int = 1, rows: int = 1, size: tuple[float, float] = (6, 4.2)) -> tuple[Figure, list[Axes]]:
    """A new figure, and a list of its Axes.

    Args:
        columns: How many side by side.
        rows: How many above each other.
        size: The width and height of each, in inches.

    Example:
        >>> figure, (left, right) = td.plots.panels(2)
    """
    figure = new_figure(size[0] * columns, size[1] * rows)
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def plot_lines(
    ax: Axes, table: "pd.DataFrame", x: str, y: str, by: str | list[str] | None = None, **settings: Any
) -> Axes:
    """Draw one column of a table against another.

    Args:
        ax: The Matplotlib Axes to draw on.
        table: A pandas DataFrame.
        x, y: The names of the two columns.
        by: A column or a list of them. Each of their values gets its own line.
        settings: Passed to `ax.set`, such as `title`.

    Example:
        >>> agent = td.QLearning("tiny", seed=0).learn(1000)
        >>> ax = td.plots.plot_lines(td.plots.panels()[1][0], agent.history, "episode", "steps")
    """
    keys = [by] if isinstance(by, str) else by or []
    groups = table.groupby(keys, sort=False) if keys else [((), table)]
    for (values, rows), colour, dashes in zip(groups, cycle(COLOURS), cycle(DASHES), strict=False):
        label = ", ".join(v if isinstance(v, str) else f"{k} = {v:g}" for k, v in zip(keys, values, strict=True))
        ax.plot(rows[x], rows[y], color=colour, linestyle=dashes, label=label)
    lighten_frame(ax)
    ax.set(**{"xlabel": x.replace("_", " "), "ylabel": y.replace("_", " ")} | settings)
    if keys:
        ax.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
