"""A plane through continuous states, where values are worked out for the centre of each cell."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from tdlab.envs.columns import variable_names
from tdlab.errors import NO_BOUND, InputError, number
from tdlab.plots.plane import TIED, Plane, Variable, choose, completed, listed
from tdlab.plots.states import short_label
from tdlab.plots.style import Array, short_number
from tdlab.plots.subjects import Learner

CELLS = 120  # along each dimension


class Dimension:
    """A variable and the coordinate of each of its cells. A label's coordinate is its place in its list."""

    def __init__(self, name: str, low: float, high: float, values: Any = None) -> None:
        self.is_float = values is None
        if values is None:
            self.coordinates = low + (np.arange(CELLS) + 0.5) / CELLS * (high - low)
            self.variable, self.middle = Variable(name, self.coordinates.tolist(), (low, high)), (low + high) / 2
            return
        if isinstance(values, range):
            shown = values[:: -(-len(values) // (4 * CELLS))]
            self.variable = Variable(name, shown, (shown[0] - shown.step / 2, shown[-1] + shown.step / 2))
            self.coordinates = np.array(shown, float)
        else:
            self.variable, self.coordinates = Variable(name, values), np.arange(len(values), dtype=float)
        self.values, self.middle = values, self.coordinates[(len(self.coordinates) - 1) // 2]

    def coordinate(self, value: Any) -> float:
        if self.is_float:
            return number(f"{self.variable.name} in at", value, -1e300, 1e300)
        place = Variable(self.variable.name, self.values).find(value)
        return float(self.values[place] if isinstance(self.values, range) else place)

    def spelled(self, coordinate: float) -> str:
        if self.is_float:
            return short_number(coordinate)
        return short_label(int(coordinate) if isinstance(self.values, range) else self.values[int(coordinate)])


def surface(
    dimensions: list[Dimension],
    estimate: Callable[[Array], tuple[Array, Array | None]],
    labels: Sequence[Any],
    view: tuple[Any, Any, Any],
) -> Plane:
    """`estimate` gives the values and the actions at some points. `view` is x, y and at."""
    x, y, held = choose([each.variable.name for each in dimensions], *view)
    at = np.array([each.coordinate(held[d]) if d in held else each.middle for d, each in enumerate(dimensions)])

    def through(drawn: list[int]) -> list[Any]:
        grid = np.stack(np.meshgrid(*(dimensions[d].coordinates for d in drawn)), axis=-1)
        points = np.tile(at, (grid.size // len(drawn), 1))
        points[:, drawn] = grid.reshape(len(points), -1)
        return [None if found is None else found.reshape(grid.shape[:-1]) for found in estimate(points)]

    def variation(d: int) -> float:
        v = through([d])[0]
        return float(v[np.isfinite(v)].std()) if np.isfinite(v).any() else 0.0

    drawn = completed(x, y, held, [variation(d) for d in range(len(at))] if x is None else [])
    others = {each.variable.name: each.spelled(at[d]) for d, each in enumerate(dimensions) if d not in drawn}
    v, actions = through(drawn)
    return Plane([dimensions[d].variable for d in drawn], others, v, actions, labels)


def agent_surface(agent: Learner, labels: Sequence[Any], x: Any, y: Any, at: Any) -> Plane:
    env, features = agent.env, agent.settings.features
    low, high = _finite(*np.array([features.low, features.high] if hasattr(features, "low") else env.bounds()))
    declared = declared_variables(env) or [None] * len(low)
    dimensions = [
        Dimension(name, first, last, values if isinstance(values, range | list) else None)
        for name, first, last, values in zip(variable_names(env), low.tolist(), high.tolist(), declared, strict=True)
    ]
    is_partial = isinstance(at, dict) and not isinstance(env.observation_space, spaces.Dict)
    if at is not None and not is_partial and all(each.is_float for each in dimensions):
        at = env.state_index(at)  # flattens an observation of any shape

    def estimate(points: Array) -> tuple[Array, Array | None]:
        q = agent.batch.values_at(points)[0]
        return q.max(axis=1), None if agent.settings.predicts else unless_tied(q, q.argmax(axis=1))

    return surface(dimensions, estimate, labels, (x, y, at))


def declared_variables(env: Any) -> list[Any]:
    """A simulator's range, list of labels or bounds for each variable."""
    return list(getattr(getattr(env, "states", None), "axes", []))


def unless_tied(q: Array, actions: Array) -> Array:
    """TIED where there are several legal actions and nothing to choose between them."""
    best = (q == q.max(axis=1, keepdims=True)).sum(axis=1)
    return np.where((best > 1) & (best == (q > -np.inf).sum(axis=1)), TIED, actions)


def x_and_y(x: Any, y: Any, dims: Any) -> tuple[Any, Any]:
    """The variables to draw, whichever way they were given."""
    if dims is None:
        return x, y
    if x is not None or y is not None:
        raise InputError("dims chooses what x and y do; give one or the other")
    chosen = listed(dims)
    if len(chosen) not in (1, 2):
        raise InputError(f"dims must be one dimension or two different ones, not {dims}")
    return chosen[0], chosen[1] if len(chosen) == 2 else None


def _finite(low: Array, high: Array) -> tuple[Array, Array]:
    """A dimension with an open end is drawn 2 long."""
    low = np.where(low > -NO_BOUND, low, np.where(high < NO_BOUND, high - 2, -1))
    return low, np.where(high < NO_BOUND, high, low + 2)
