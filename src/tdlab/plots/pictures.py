"""Whole pictures: which kind suits an environment, and how large it is."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tdlab.envs.base import Environment
from tdlab.envs.columns import state_columns, variable_names
from tdlab.envs.game import AnyGame
from tdlab.envs.layout import Layout
from tdlab.envs.make import make
from tdlab.errors import InputError
from tdlab.plots.curve import plot_history, plot_truth
from tdlab.plots.grid import GridPicture, outline
from tdlab.plots.plane import Plane, listed
from tdlab.plots.slices import sliced, suits_a_plane
from tdlab.plots.states import MOST_BARS, action_labels, draw_states, states_to_draw
from tdlab.plots.style import Array, new_figure, set_title, shown_once
from tdlab.plots.subjects import Learner, Solution
from tdlab.plots.surface import agent_surface, declared_variables, unless_tied, x_and_y

LONGEST_CORRIDOR = 40  # cells; a longer single row reads better as value against state


def plot_agent(
    agent: Learner, ax: Any = None, *, x: Any = None, y: Any = None, at: Any = None, dims: Any = None
) -> Figure:
    """Draw an agent's values with its greedy policy, and its learning curve.

    Args:
        agent: Any agent.
        ax: None for a new figure, or Axes for the values, for those and the curve, or for values, actions and curve.
        x: The state variable to draw across, by name or by number from 0. Alone, it gives a line.
        y: The state variable to draw upwards.
        at: Where to hold the other variables: a dict of some of them, or a whole state. The title says where.
        dims: `x` and `y` as a pair, or `x` alone.

    Example:
        >>> agent = td.QLearning("tiny", seed=0).learn(1000)
        >>> figure = td.plots.plot_agent(agent)
    """
    env = agent.world
    if isinstance(env, AnyGame):  # positions have no picture
        return shown_once(plot_history(agent.history, ax, title=f"Learning {env.name}").figure.figure)
    title = f"{type(agent).__name__} on {env.name}, after {agent.steps:,} steps"
    if plane := _agent_plane(agent, ax, (*x_and_y(x, y, dims), at)):
        axes: list[Any] = plane.axes_for(ax, title, extra=1)
        plane.draw(axes[:-1] or axes, "Greedy action", ax is None)
    else:
        axes = _new_pair(env) if ax is None else listed(ax)
        if len(axes) not in (1, 2) or not all(isinstance(one, Axes) for one in axes):
            raise InputError("ax must be one Matplotlib Axes, for the values, or a pair, for the values and the curve")
    if len(axes) > 1:
        heading = "Learning curve" if agent.settings.predicts else "Learning curve, exploration included"
        plot_history(agent.history, axes[-1], continuing=env.continuing, title=heading)
    if ax is None and len(agent.curve):
        place = axes[-1].get_subplotspec().subgridspec(2, 1)
        axes[-1].set_subplotspec(place[0])
        figure = axes[-1].figure.figure
        figure.set_figheight(figure.get_figheight() + 2)
        plot_truth(agent.curve, figure.add_subplot(place[1]))
    if not plane:  # last, as a grid fits its text to the final layout
        plot_values(env, agent.v, None if agent.settings.predicts else agent.policy, axes[0], title)
    return shown_once(axes[0].figure.figure)


def plot_solution(
    solution: Solution, ax: Any = None, *, x: Any = None, y: Any = None, at: Any = None, title: str | None = None
) -> Figure:
    """Draw a solution's values, and its policy if that is the best one.

    Args:
        solution: What `td.solve` returned.
        ax: None for a new figure, one Axes for the values, or a pair for the values and the actions.
        x: The state variable to draw across, by name or by number from 0. Alone, it gives a line.
        y: The state variable to draw upwards.
        at: Where to hold the other variables: a dict of some of them, or a whole state. The title says where.
        title: The heading.

    Example:
        >>> figure = td.plots.plot_solution(td.solve("blackjack"), x="dealer", y="player", at={"ace": 1})
    """
    model, policy = solution.model, solution.policy if solution.optimal else None
    title = title or f"{'Optimal values' if solution.optimal else 'Values of the given policy'} on {model.name}"
    rows, view = states_to_draw(model), (x, y, at)
    if _wants_plane(model, rows, view, ax, 2) and (plane := _plane(solution.env, rows, solution.v, policy, view)):
        axes = plane.axes_for(ax, title)
        plane.draw(axes, "Best action", ax is None)
        return shown_once(axes[0].figure.figure)
    if not (ax is None or isinstance(ax, Axes)):
        raise InputError(f"ax must be one Matplotlib Axes, as the picture of {model.name} has one panel")
    return shown_once(plot_values(model, solution.v, policy, ax, title).figure.figure)


def _agent_plane(agent: Learner, ax: Any, view: tuple[Any, Any, Any]) -> Plane | None:
    env, predicts = agent.world, agent.settings.predicts
    if env.continuous:
        return agent_surface(agent, action_labels(env), *view)
    rows = states_to_draw(env)
    if env.model is None and len(visited := np.flatnonzero(agent.batch.memory["visited"][0])):
        rows = visited
    if not _wants_plane(env, rows, view, ax, 1 if predicts else 3):
        return None
    return _plane(env, rows, agent.v, None if predicts else unless_tied(agent.q, agent.policy), view)


def _wants_plane(env: Environment, rows: Array, view: tuple[Any, ...], ax: Any, panels: int) -> bool:
    """Whether to draw over state variables. Unless x, y or at asks for that, not on a grid or with too few Axes."""
    if any(given is not None for given in view):
        return True
    has_room = ax is None or len(listed(ax)) >= panels
    return has_room and not (env.model and env.model.layout) and suits_a_plane(len(variable_names(env)), len(rows))


def _plane(env: Environment, rows: Array, v: Array, policy: Array | None, view: tuple[Any, Any, Any]) -> Plane | None:
    columns, actions = state_columns(env, rows.tolist()), None if policy is None else policy[rows]
    if not columns and all(given is None for given in view):  # only some of its states are tuples
        return None
    return sliced(columns, v[rows], actions, action_labels(env), view, orders=declared_variables(env))


def plot_values(env: Any, v: Any, policy: Any = None, ax: Axes | None = None, title: str | None = None) -> Axes:
    """Draw values and actions: a heat map with arrows on a grid, and otherwise value by state.

    Args:
        env: Anything that `td.make` takes. States that cannot be reached from its start are left out.
        v: (states,) values.
        policy: (states,) actions.
        ax: The Matplotlib Axes to draw on. By default a new figure is made.
        title: The heading. By default, the environment's name.

    Example:
        >>> best = td.solve("tiny")
        >>> ax = td.plots.plot_values("tiny", best.v, best.policy)
    """
    env = env if isinstance(env, Environment) else make(env)
    v = _per_state("v", v, env)
    if policy is not None:
        policy = _per_state("policy", policy, env)
        if not np.isin(policy, np.arange(env.n_actions)).all():
            raise InputError(f"policy must hold actions from 0 to {env.n_actions - 1}")
        policy = policy.astype(np.int64)
    ax = ax or new_figure(*picture_size(env)).add_subplot()
    set_title(ax, env.name if title is None else title)
    if env.model and (layout := _grid_of(env)):
        GridPicture(ax, env.model, layout, v, policy).draw()
    else:
        draw_states(ax, env, v, policy)
    return ax


def _per_state(name: str, given: Any, env: Environment) -> Array:
    expected = f"{name} needs a number for each of {env.n_states:,} states"
    try:
        array = np.asarray(given, np.float64)
    except TypeError, ValueError:
        raise InputError(f"{expected}; this {type(given).__name__} is not an array of numbers") from None
    if array.shape != (env.n_states,):
        raise InputError(f"{expected}, not shape {array.shape}")
    return array


def _grid_of(env: Environment) -> Layout | None:
    layout = env.model.layout if env.model else None
    return None if layout and min(layout.shape) == 1 and max(layout.shape) > LONGEST_CORRIDOR else layout


def picture_size(env: Environment) -> tuple[float, float]:
    """The width and height of the value picture with its labels, in inches."""
    if layout := _grid_of(env):
        cells, shape = max(layout.shape), outline(layout)
        longest = np.clip(0.9 * cells, 3.3, 8 if shape <= 0.5 else 5.5 if cells <= 12 else 6.5)
        return max(longest * min(1, 1 / shape) + 1.2, 4.5), longest * min(1, shape) + 1.2
    states = len(states_to_draw(env))
    return 6, max(3, 1.8 + 0.22 * states) if states <= MOST_BARS else 4.5


def _new_pair(env: Environment) -> list[Axes]:
    """The curve goes under a wide picture, and beside any other."""
    width, height = picture_size(env)
    if (layout := _grid_of(env)) and outline(layout) <= 0.5:
        return list(new_figure(width, height + 2.6).subplots(2, 1, height_ratios=[height - 1.2, 1.9]))
    values, curve = new_figure(width + 5, max(height, 3)).subplots(1, 2, width_ratios=[width - 1.2, 4.2])
    if height > 5.5:
        curve.set_box_aspect(0.9)
    return [values, curve]
