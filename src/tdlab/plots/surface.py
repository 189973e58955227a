"""Continuous states: the values and the greedy actions on a slice through one or two dimensions."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from tdlab.errors import InputError, count
from tdlab.plots.curve import plot_history
from tdlab.plots.states import colour_by_action
from tdlab.plots.style import BLUE, Array, add_colour_bar, lighten_frame, new_figure, set_title, short_number
from tdlab.plots.subjects import Learner

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CELLS = 120  # along each dimension
TIED = "#e3e5e8"
_NAMES = {
    "MountainCar": ["position", "velocity"],
    "CartPole": ["position", "velocity", "angle", "angular velocity"],
    "Acrobot": ["cos θ1", "sin θ1", "cos θ2", "sin θ2", "angular velocity 1", "angular velocity 2"],
}


def plot_surface(agent: Learner, ax: Any = None, *, dims: Any = None, at: Any = None) -> "Figure":
    """Draw the values, the greedy actions and the learning curve of an agent whose states are continuous.

    Args:
        agent: One whose states are continuous.
        ax: None for a new figure, or Axes for the values, for those and the curve, or for values, actions and curve.
        dims: One or two dimensions. By default, the two along which the values vary most.
        at: A state that gives the other dimensions. By default, the middle of the features' bounds.

    Example:
        >>> agent = td.Sarsa("MountainCar-v0", seed=0).learn(1000)
        >>> figure = td.plots.plot_surface(agent)
    """
    if not agent.env.continuous:
        raise InputError(f"dims and at are for continuous states, and those of {agent.env.name} are numbered")
    cut = _Slice(agent, dims, at)
    panels = 2 if agent.settings.predicts or len(cut.dims) == 1 else 3
    given = new_figure(4.6 * panels, 4.2).subplots(1, panels) if ax is None else ax
    axes: list[Any] = list(np.ravel(np.asarray(given, object)))
    if not 1 <= len(axes) <= panels or not all(isinstance(one, Axes) for one in axes):
        raise InputError(f"ax must be from 1 to {panels} Matplotlib Axes: values first, and the curve last")
    if len(cut.dims) == 1:
        cut.draw_line(axes[0])
    else:
        cut.draw_values(axes[0])
    if len(axes) == 3:
        cut.draw_actions(axes[1])
    if len(axes) > 1:
        title = "Learning curve" if agent.settings.predicts else "Learning curve, exploration included"
        plot_history(agent.history, axes[-1], continuing=agent.env.continuing, title=title)
    figure: Figure = axes[0].figure.figure
    if ax is None:
        title = f"{type(agent).__name__} on {agent.env.name}, after {agent.steps:,} steps{cut.held()}"
        figure.suptitle(title, fontsize=11, parse_math=False, wrap=True)
    return figure


def _finite(low: Array, high: Array) -> tuple[Array, Array]:
    """A dimension with an open end is drawn 2 long."""
    low = np.where(low > -1e30, low, np.where(high < 1e30, high - 2, -1))
    return low, np.where(high < 1e30, high, low + 2)


class _Slice:
    def __init__(self, agent: Learner, dims: Any, at: Any) -> None:
        env, features = agent.env, agent.settings.features
        bounds = np.array([features.low, features.high] if hasattr(features, "low") else env.bounds())
        self.agent, (self.low, self.high) = agent, _finite(*bounds)
        self.at = (self.low + self.high) / 2 if at is None else np.asarray(env.state_index(at))
        every = range(len(self.at))
        self.names = _NAMES.get(type(getattr(env, "laws", None)).__name__, [f"dimension {d}" for d in every])
        if dims is None:
            dims = sorted(np.argsort([-self.q([d]).max(axis=-1).std() for d in every], kind="stable")[:2])
        self.dims = [count("dims", d, 0, every[-1]) for d in np.ravel(np.array(dims, object))]
        if len(self.dims) not in (1, 2) or len(set(self.dims)) < len(self.dims):
            raise InputError(f"dims must be one dimension or two different ones, not {dims}")
        q = self.q(self.dims)
        self.v, self.actions = q.max(axis=-1), q.argmax(axis=-1)
        self.tied = (np.ptp(q, axis=-1) == 0) & (q.shape[-1] > 1)
        self.extent = tuple(bound[d] for d in self.dims for bound in (self.low, self.high))

    def centres(self, d: int) -> Array:
        return self.low[d] + (np.arange(CELLS) + 0.5) / CELLS * (self.high[d] - self.low[d])

    def q(self, dims: list[int]) -> Array:
        """[x, action] or [y, x, action]"""
        grid = np.stack(np.meshgrid(*map(self.centres, dims)), axis=-1)
        points = np.tile(self.at, (CELLS ** len(dims), 1))
        points[:, dims] = grid.reshape(len(points), -1)
        return self.agent.batch.values_at(points)[0].reshape(*grid.shape[:-1], -1)

    def held(self) -> str:
        others = [f"{self.names[d]} = {short_number(x)}" for d, x in enumerate(self.at) if d not in self.dims]
        return f", at {', '.join(others)}" if 0 < len(others) <= 6 else ""

    def colours(self, ax: Axes) -> Array:
        colours = colour_by_action(ax, self.agent.env, self.actions)
        colours[self.tied] = to_rgba(TIED)
        return colours

    def draw_line(self, ax: Axes) -> None:
        x = self.centres(self.dims[0])
        ax.plot(x, self.v, color=BLUE if self.agent.settings.predicts else TIED, zorder=1)
        if not self.agent.settings.predicts:
            ax.scatter(x, self.v, s=14, c=self.colours(ax), linewidths=0)
        self.label(ax, "Value")

    def draw_values(self, ax: Axes) -> None:
        add_colour_bar(ax, self.image(ax, self.v), "value")
        self.label(ax, "Value")

    def draw_actions(self, ax: Axes) -> None:
        self.image(ax, self.colours(ax))
        self.label(ax, "Greedy action" + " (grey: all tied)" * bool(self.tied.any()))

    def image(self, ax: Axes, cells: Array) -> Any:
        return ax.imshow(cells, "viridis", origin="lower", extent=self.extent, aspect="auto", interpolation="nearest")

    def label(self, ax: Axes, title: str) -> None:
        lighten_frame(ax)
        set_title(ax, title)
        ax.set_xlabel(self.names[self.dims[0]], fontsize=9)
        ax.set_ylabel(self.names[self.dims[1]] if len(self.dims) == 2 else "value", fontsize=9)
