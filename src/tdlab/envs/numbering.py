"""States and actions by number, by label or by grid cell."""

import numbers
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from tdlab.errors import InputError, one_of


def hashable(value: Any) -> Any:
    """Arrays and lists as tuples, and NumPy scalars as Python's own."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(map(hashable, value)) if isinstance(value, list | tuple) else value


def _whole(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and value % 1 == 0


class Numbering:
    """Numbers `size` things from 0.

    An int always means the number, because that is what `step` returns. A label that is itself an int is found by
    its text, such as "7".
    """

    def __init__(self, kind: str, size: int, labels: Sequence[Any] | None, grid: tuple[int, int] | None = None) -> None:
        self.kind, self.size, self.labels, self.grid = kind, size, labels, grid
        self.numbers: dict[Any, int] = {}
        if labels is None:
            return
        if len(labels) != size:
            raise InputError(f"{kind}_labels has {len(labels):,} entries, but there are {size:,} {kind}s")
        for index, label in enumerate(map(hashable, labels)):
            if self.numbers.setdefault(str(label) if type(label) is int else label, index) != index:
                raise InputError(f"{kind}_labels holds {label!r} twice")

    def index(self, value: Any) -> int:
        key = int(value) if isinstance(value, np.integer) else hashable(value)
        if isinstance(key, Hashable) and (found := self._find(key)) is not None:
            return found
        if isinstance(key, str) and self.numbers:
            one_of(self.kind, key, (label for label in self.numbers if isinstance(label, str)))
        cell = f", or a (row, column) within {self.grid[0]}x{self.grid[1]}" if self.grid else ""
        raise InputError(f"{self.kind} must be a whole number from 0 to {self.size - 1}{cell}, not {key!r}")

    def label(self, value: Any) -> Any:
        index = self.index(value)
        if self.labels is not None:
            return self.labels[index]
        return divmod(index, self.grid[1]) if self.grid else index

    def _find(self, key: Any) -> int | None:
        if self.numbers and type(key) is not int and key in self.numbers:
            return self.numbers[key]
        if not isinstance(key, tuple):
            return int(key) if (type(key) is int or _whole(key)) and 0 <= key < self.size else None
        if len(key) == 1:
            return self._find(key[0])
        if self.grid and len(key) == 2 and all(_whole(i) and 0 <= i < n for i, n in zip(key, self.grid, strict=True)):
            return int(key[0]) * self.grid[1] + int(key[1])
        return None
