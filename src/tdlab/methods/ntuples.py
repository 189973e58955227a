"""n-tuple networks: a position's value is a sum of table entries, one for each small group of its cells."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tdlab.errors import InputError, count
from tdlab.jit import Array
from tdlab.methods.choices import Spelled


def square_symmetries(side: int) -> list[list[int]]:
    """The eight orders of a square board's cells, under turns and reflections."""
    square = np.arange(side * side).reshape(side, side)
    return [np.rot90(face, turns).ravel().tolist() for face in (square, square.T) for turns in range(4)]


@dataclass(frozen=True)
class NTuple(Spelled):
    """An n-tuple network for a `td.Game`: a position's value is a sum of table entries, one for each group of cells.

    Args:
        tuples: The groups, each a list of cell numbers. Each group has a table, indexed by what its cells hold.
        symmetries: Orders of all the cells, such as the board's reflections; include the plain order. The position
            is looked up once in each order, in the same tables.

    Example:
        >>> rows = td.NTuple([[0, 1], [2, 3]], symmetries=[[0, 1, 2, 3], [1, 0, 3, 2]])  # a 2x2 board and its mirror
    """

    word = "ntuple"
    tuples: Any
    symmetries: Any = None

    def __post_init__(self) -> None:
        for name in "tuples", "symmetries":
            if (groups := getattr(self, name)) is not None:
                if not (np.iterable(groups) and list(groups) and all(map(np.iterable, groups))):
                    raise InputError(f"{name} must be a list of lists of cell numbers")
                vars(self)[name] = tuple(tuple(count("a cell", cell) for cell in group) for group in groups)

    def terms(self, ranges: list[range]) -> tuple[Array, int]:
        """What each value of each cell adds to each tuple's index, as [row, tuple], and the number of weights.

        The first row is where each tuple's table begins.
        """
        sizes, cells = np.array(list(map(len, ranges))), len(ranges)
        orders = self.symmetries or [range(cells)]
        if max(map(max, self.tuples)) >= cells or any(sorted(order) != list(range(cells)) for order in orders):
            raise InputError(f"ntuple's cells are 0 to {cells - 1}, and each symmetry must list them all once")
        if any(ranges[i] != ranges[cell] for order in orders for i, cell in enumerate(order)):
            raise InputError("each of ntuple's symmetries may only exchange cells that take the same values")
        lengths = [math.prod(sizes[list(group)].tolist()) for group in self.tuples]
        count("the number of an ntuple's weights", sum(lengths), high=2**31 - 1)
        count("the number of tuples, symmetries included", len(self.tuples) * len(orders), high=512)
        count("the number of values that ntuple's cells take", int(sizes.sum()), high=100_000)

        terms = np.zeros((1 + sizes.sum(), len(self.tuples), len(orders)), np.int32)
        terms[0], firsts = np.cumsum([0, *lengths[:-1]])[:, None], 1 + sizes.cumsum() - sizes
        for t, group in enumerate(self.tuples):
            for place, cell in enumerate(group):
                term = _term(sizes[list(group)], place)
                for s, order in enumerate(orders):
                    terms[firsts[order[cell]] :][: len(term), t, s] += term
        return terms.reshape(len(terms), -1), sum(lengths)


def _term(sizes: Array, place: int) -> Array:
    """What each value of the cell at `place` adds to its group's index. `sizes` is how many values each cell takes."""
    values, bits = np.arange(sizes[place]), np.arange(int(sizes[0]).bit_length() - 1)
    if (sizes == 1 << len(bits)).all():  # all the low bits first, which keeps small values together in memory
        return (values[:, None] >> bits & 1) @ (1 << bits * len(sizes) + place)
    return values * sizes[:place].prod()
