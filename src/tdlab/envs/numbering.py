"""States and actions by number, by label or by grid cell."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Space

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

    With `speaks_labels`, `index` takes labels alone, and 7 and "7" find the same one. Without, an int means the
    number, because that is what `step` returns, and a label that is itself an int is found by its text.
    """

    def __init__(
        self,
        kind: str,
        size: int,
        labels: Sequence[Any] | None,
        grid: tuple[int, int] | None = None,
        speaks_labels: bool = False,
    ) -> None:
        self.kind, self.size, self.labels, self.grid = kind, size, labels, grid
        self.speaks_labels = speaks_labels and labels is not None
        self.numbers: dict[Any, int] = {}
        if labels is None:
            return
        if len(labels) != size:
            raise InputError(f"{kind}_labels has {len(labels):,} entries, but there are {size:,} {kind}s")
        for index, label in enumerate(labels):
            key = str(label) if type(label) is int else label if type(label) is str else hashable(label)
            try:
                if self.numbers.setdefault(str(key) if type(key) is int else key, index) != index:
                    raise InputError(f"{kind}_labels holds {label!r} twice")
            except TypeError:
                raise InputError(f"{kind}_labels must be text, numbers or tuples, not {label!r}") from None

    def __contains__(self, value: Any) -> bool:
        return self._find(hashable(value)) is not None

    def index(self, value: Any) -> int:
        if self.speaks_labels and type(value) in (int, str):  # the usual case, quickly
            found = self.numbers.get(value)
            if found is not None or (found := self.numbers.get(str(value))) is not None:
                return found
        key = int(value) if isinstance(value, np.integer) else hashable(value)
        if (found := self._find(key)) is not None:
            return found
        if self.speaks_labels:
            some = ", ".join(repr(self.label(index)) for index in range(min(self.size, 12)))
            raise InputError(f"unknown {self.kind} {key!r}; the {self.kind}s are {some}{', ...' * (self.size > 12)}")
        if isinstance(key, str) and self.numbers:
            one_of(self.kind, key, (label for label in self.numbers if isinstance(label, str)))
        cell = f", or a (row, column) within {self.grid[0]}x{self.grid[1]}" if self.grid else ""
        raise InputError(f"{self.kind} must be a whole number from 0 to {self.size - 1}{cell}, not {key!r}")

    def label(self, index: Any) -> Any:
        if (type(index) is int or _whole(index)) and 0 <= index < self.size:
            index = int(index)
        elif self.speaks_labels:
            raise InputError(f"{self.kind}_label takes a number from 0 to {self.size - 1}, not {index!r}")
        else:
            index = self.index(index)
        if self.labels is not None:
            return self.labels[index]
        return divmod(index, self.grid[1]) if self.grid else index

    def spoken(self, index: int) -> Any:
        """What the user's loop sees."""
        return self.label(index) if self.speaks_labels else index

    def space(self, discrete: type[Discrete[Any]] = Discrete) -> Space[Any]:
        if not self.speaks_labels:
            return discrete(self.size)
        first = self.label(0)
        if type(first) is int and abs(first) < 2**62 and list(self.labels or ()) == [*range(first, first + self.size)]:
            return discrete(self.size, start=first)
        return Labels(self, self.size, self.label)

    def _find(self, key: Any) -> int | None:
        try:
            if self.numbers and (self.speaks_labels or type(key) is not int) and key in self.numbers:
                return self.numbers[key]
        except TypeError:  # unhashable
            return None
        if self.speaks_labels:
            return self.numbers.get(str(key), self.numbers.get(str(int(key))) if _whole(key) else None)
        if not isinstance(key, tuple):
            return int(key) if (type(key) is int or _whole(key)) and 0 <= key < self.size else None
        if len(key) == 1:
            return self._find(key[0])
        if self.grid and len(key) == 2 and all(_whole(i) and 0 <= i < n for i, n in zip(key, self.grid, strict=True)):
            return int(key[0]) * self.grid[1] + int(key[1])
        return None


class Choices(Discrete[Any]):
    """Actions that are not legal everywhere. It remembers its latest sample, which takes no account of that."""

    drawn: Any = None

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        self.drawn = super().sample(mask, probability)
        return self.drawn


class Labels(Space[Any]):
    """A Gymnasium space of labels, so that `env.step(env.action_space.sample())` means what it says."""

    drawn: Any = None  # the latest sample

    def __init__(self, members: Any, size: int, label: Callable[[int], Any]) -> None:
        super().__init__()
        self.members, self.n, self.label = members, size, label

    def __repr__(self) -> str:
        return f"Labels({self.n})"

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        self.drawn = self.label(int(Discrete(self.n, seed=self.np_random).sample(mask, probability)))
        return self.drawn

    def contains(self, x: Any) -> bool:
        return x in self.members
