"""n-tuple networks: a position's value is a sum of table entries, one for each small group of its cells."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tdlab.engine.values.afterstates import Tuples
from tdlab.errors import InputError, count
from tdlab.jit import fixed
from tdlab.methods.choices import Spelled


def square_symmetries(side: int) -> list[list[int]]:
    """The eight orders of a square board's cells, under turns and reflections."""
    square = np.arange(side * side).reshape(side, side)
    return [np.rot90(face, turns).ravel().tolist() for face in (square, square.T) for turns in range(4)]


@dataclass(frozen=True)
class NTuple(Spelled):
    """An n-tuple network for a `td.Game`: a position's value is a sum of table entries, one for each group of cells.

    Every cell must take the same number of values, and that number must be a power of two.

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

    def encoder(self, sizes: list[int]) -> tuple[Tuples, int]:
        """The engine's encoder and its number of weights, for a board whose cell i takes `sizes[i]` values."""
        bits, cells = max(sizes).bit_length() - 1, len(sizes)
        if set(sizes) != {1 << bits}:
            raise InputError(f"ntuple needs every cell to take the same power of two of values; give {cells} of those")
        orders = self.symmetries or [range(cells)]
        if max(map(max, self.tuples)) >= cells or any(sorted(order) != list(range(cells)) for order in orders):
            raise InputError(f"ntuple's cells are 0 to {cells - 1}, and each symmetry must list them all once")
        firsts = np.cumsum([0, *(1 << min(bits * len(group), 40) for group in self.tuples)])
        count("the number of an ntuple's weights", int(firsts[-1]), high=2**31 - 1)

        by_bit = np.zeros((64, len(self.tuples), len(orders)), np.int64)
        for t, group in enumerate(self.tuples):
            for s, order in enumerate(orders):
                for place, cell in enumerate(group):
                    for bit in range(bits):  # all the low bits first, which keeps small values together in memory
                        by_bit[(cells - 1 - order[cell]) * bits + bit, t, s] += 1 << bit * len(group) + place
        in_byte = np.arange(256)[:, None] >> np.arange(8) & 1
        by_byte = in_byte @ by_bit.reshape(8, 8, -1)
        by_byte[0] += np.repeat(firsts[:-1], len(orders))
        return Tuples(
            fixed(count("the number of tuples, symmetries included", by_byte.shape[2], high=512)),
            by_byte.astype(np.int32),
        ), int(firsts[-1])
