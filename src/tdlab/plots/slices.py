"""A plane through states that are listed one by one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tdlab.envs.columns import Columns
from tdlab.errors import InputError
from tdlab.plots.plane import Plane, Variable, choose, completed
from tdlab.plots.states import MOST_BARS, as_numbers, short_label
from tdlab.plots.style import Array

MOST_CELLS = 1000  # along an axis; past this, neighbours share a cell
MOST_SLICED = 5  # variables; with more, one slice shows too little to be the default


def suits_a_plane(variables: int, states: int) -> bool:
    return states > 0 and (variables == 2 or (2 < variables <= MOST_SLICED and states > MOST_BARS))


def sliced(
    columns: Columns,
    v: Array,
    actions: Array | None,
    labels: Sequence[Any],
    view: tuple[Any, Any, Any],
    *,
    orders: Sequence[Any] = (),
    counts: Array | None = None,
) -> Plane:
    """`view` is x, y and at. `orders` has the variables as they were declared, which is the order for their labels."""
    x, y, held = choose(list(columns), *view)
    if not len(v):
        raise InputError("there are no states to draw")
    declared = orders if len(orders) == len(columns) else [()] * len(columns)
    variables, places = zip(*map(_ordered, columns, columns.values(), declared, strict=False), strict=True)
    drawn = completed(x, y, held, [len(variable.values) for variable in variables])
    others = [d for d in range(len(variables)) if d not in drawn]
    kept = np.ones(len(v), bool)
    for d in others:
        if d in held:
            kept &= places[d] == variables[d].find(held[d])
    if not kept.any():
        raise InputError(f"at: no state to draw has {', '.join(f'{variables[d].name} = {held[d]!r}' for d in held)}")
    if others:
        kept[kept] = _fullest(np.array([places[d][kept] for d in others]).T, None if counts is None else counts[kept])

    axes, cells = zip(*(_axis(variables[d], places[d][kept]) for d in drawn), strict=True)
    shape = [min(len(axis.values), MOST_CELLS) for axis in axes]
    where = tuple(cell * size // len(axis.values) for cell, size, axis in zip(cells, shape, axes, strict=True))

    def spread(values: Any, blank: Any) -> Any:
        if values is None:
            return None
        image = np.full(shape, blank)
        image[where] = values[kept]
        return image.T

    at = {variables[d].name: short_label(variables[d].values[places[d][kept][0]]) for d in others}
    return Plane(list(axes), at, spread(v, np.nan), spread(actions, 0), labels, spread(counts, np.nan))


def _ordered(name: str, column: Sequence[Any], declared: Any) -> tuple[Variable, Array]:
    """Numbers go by size, and labels as they were declared or as they come. Returns each state's place too."""
    values = list(dict.fromkeys(column))
    if (numbers := as_numbers(values)) is not None:
        values = [values[i] for i in np.argsort(numbers)]
    elif isinstance(declared, list):
        values.sort(key={label: place for place, label in enumerate(declared)}.__getitem__)
    place = {value: i for i, value in enumerate(values)}
    return Variable(name, values), np.array([place[value] for value in column])


def _fullest(places: Array, weights: Array | None) -> Array:
    """Which states lie in the slice that holds the most. Among equals, it is the one nearest to the middle."""
    slices, which = np.unique(places, axis=0, return_inverse=True)
    distance = abs(slices - places.mean(axis=0)).sum(axis=1)
    return np.asarray(which.ravel() == np.lexsort((distance, -np.bincount(which.ravel(), weights)))[0])


def _axis(variable: Variable, places: Array) -> tuple[Variable, Array]:
    """The axis for these states, and their cells. Whole numbers keep their distances, unless that would hide them."""
    used, cells = np.unique(places, return_inverse=True)
    values = [variable.values[place] for place in used.tolist()]
    if all(isinstance(value, int | np.integer) and not isinstance(value, bool) for value in values):
        low, high = int(values[0]), int(values[-1])
        step = math.gcd(*(int(value) - low for value in values)) or 1
        if (high - low) // step < max(4 * len(values), 40):
            even = Variable(variable.name, range(low, high + 1, step), (low - step / 2, high + step / 2))
            return even, np.array([(int(value) - low) // step for value in values])[cells]
    return Variable(variable.name, values), cells
