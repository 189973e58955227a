"""A game's positions as rows of numbers, its *cells*."""

import math
import operator
from typing import Any

import numpy as np

from tdlab.envs import variables
from tdlab.envs.spaces import short_repr
from tdlab.errors import InputError, count

LARGEST = 1 << 53  # cells are kept as floats
MOST_CELLS = 10_000


class Tuples:
    """Numbers, labels or tuples of them, declared as a simulator's states are."""

    def __init__(self, declared: Any, start: Any) -> None:
        if declared is None:
            raise InputError("a game needs positions=, which says how many there are, unless they are NumPy arrays")
        self.states = states = variables.declared(declared, start)
        if states.continuous or any(max(-cell.start, cell.stop) > LARGEST for cell in states.coding.ranges):
            raise InputError("a game's positions must be arrays, or whole numbers up to 2^53, or tuples of those")
        self.ranges, self.width = states.coding.ranges, len(states.axes)
        self.is_plain = states.is_plain and states.tupled

    def point(self, position: Any) -> Any:
        return np.array(self._digits(position), float)

    def checked(self, position: Any) -> Any:
        """The position in its usual form."""
        return self.states.decode(self._digits(position))

    def _digits(self, position: Any) -> tuple[int, ...]:
        if self.is_plain and type(position) is tuple:  # the usual case, quickly
            try:
                digits = tuple(map(operator.index, position))
                if all(map(operator.contains, self.ranges, digits, strict=True)):
                    return digits
            except TypeError, ValueError:
                pass
        self.states.index(position)
        named = [position[name] for name in self.states.names or ()] if isinstance(position, dict) else position
        return tuple(map(int, self.states.encode(named)))

    def position(self, point: Any) -> Any:
        return self.states.decode(point.astype(np.int64).tolist())

    def facts(self) -> Any:
        """All that compiled code takes from this."""
        return self.states.decode, self.states.encode, self.ranges, self.states.tupled, self.states.kind

    def key(self, position: Any) -> Any:
        return position


class Arrays:
    """Arrays of one shape. The user's functions get each as a copy, of int64 or float64."""

    def __init__(self, declared: Any, example: Any) -> None:
        if example.dtype.kind not in "biuf" or not example.ndim:
            raise InputError(f"a position must be an array of numbers, not {short_repr(example)}")
        self.shape, self.dtype = example.shape, np.dtype(float if example.dtype.kind == "f" else np.int64)
        self.width = count("the number of a position's cells", example.size, 1, MOST_CELLS)
        self.ranges, self.bounds = None, (-LARGEST, LARGEST)
        if declared is not None:
            each = [declared] * self.width if isinstance(declared, int | range) else np.array(declared, object).ravel()
            if len(each) != self.width or self.dtype.kind == "f":
                raise InputError(
                    f"positions must say how many whole values a cell takes: once, or for each of {self.width} cells"
                )
            self.ranges = [n if isinstance(n, range) else range(count("positions", n, 1, LARGEST)) for n in each]
            self.bounds = np.array([(cell.start, cell.stop - 1) for cell in self.ranges]).T  # type: ignore[assignment]

    def point(self, position: Any) -> Any:
        try:
            cells = np.array(position, float)
        except TypeError, ValueError:
            cells = np.array(math.nan)
        if cells.shape != self.shape:
            raise InputError(f"position {short_repr(position)} is not an array shaped {self.shape}")
        cells, (low, high) = cells.ravel(), self.bounds
        sound = (low <= cells) & (cells <= high) & (self.dtype.kind == "f" or cells == np.floor(cells))
        if not sound.all():
            i = sound.argmin()
            allowed = self.ranges[i] if self.ranges else "finite numbers" if self.dtype.kind == "f" else "whole numbers"
            raise InputError(f"position {short_repr(position)} has {cells[i]:g} in cell {i}, which takes {allowed}")
        return cells

    def checked(self, position: Any) -> Any:
        return self.position(self.point(position))

    def position(self, point: Any) -> Any:
        return point.astype(self.dtype).reshape(self.shape)

    def facts(self) -> Any:
        return np.zeros(self.shape, self.dtype), self.ranges

    def key(self, position: Any) -> Any:
        return position.tobytes()
