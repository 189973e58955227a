"""The values of one state's actions, read a vector at a time.

A row is padded to whole vectors. Padding and illegal actions hold -inf, so "the greedy actions" and "the legal
actions" are both the entries that reach some floor.
"""

import sys
from typing import NamedTuple

from tdlab.engine.runs import below
from tdlab.jit import Array, Fixed, Part, inline, part
from tdlab.jit.vectors import at_least, bit_count, largest, load, lookup, scaled_sum, sum_where

LEGAL = -sys.float_info.max  # the floor that every legal action reaches
WIDEST = 8  # entries in a vector

_SET_BITS = [[i for i in range(WIDEST) if bits >> i & 1] or [0] for bits in range(1 << WIDEST)]
_nth_bit = lookup("nth_bit", b"".join(bytes(found).ljust(WIDEST, b"\0") for found in _SET_BITS))
_by_twelfth = lookup("by_twelfth", bytes(found[k * len(found) // 12] for k in range(12) for found in _SET_BITS[:16]))


@part
class Narrow(NamedTuple):
    """The shape of a row that fits in one vector."""

    width: Fixed

    def vectors(self) -> int:
        return 1


@part
class Wide(NamedTuple):
    width: Fixed
    number: int

    def vectors(self) -> int:
        return self.number


@inline
def stride(shape: Part) -> int:
    """Entries in a padded row."""
    return len(shape.width) * shape.vectors()


@part
class Row(NamedTuple):
    shape: Part
    values: Array
    first: int

    def at(self, action: int) -> float:
        return self.values[self.first + action]

    def vector(self, i: int) -> Part:
        return load(self.values, self.first + i * WIDEST, self.shape.width)


@part
class Sum(NamedTuple):
    """(x + y) * scale: a row under a mask, or the mean of two rows."""

    shape: Part
    x: Part
    y: Part
    scale: float

    def at(self, action: int) -> float:
        return (self.x.at(action) + self.y.at(action)) * self.scale

    def vector(self, i: int) -> Part:
        return scaled_sum(self.x.vector(i), self.y.vector(i), self.scale)


@inline
def best(row: Part) -> float:
    highest = largest(row.vector(0))
    for i in range(1, row.shape.vectors()):
        highest = max(highest, largest(row.vector(i)))
    return highest


@inline
def count_reaching(row: Part, floor: float) -> int:
    found = 0
    for i in range(row.shape.vectors()):
        found += bit_count(at_least(row.vector(i), floor))
    return found


@inline
def pick_reaching(row: Part, floor: float, draw: int) -> int:
    """One of the actions whose values reach the floor, each equally likely."""
    if len(row.shape.width) <= 4:  # any count of ties divides 12, so there is no need to wait for the count
        return _by_twelfth(below(draw, 12) * 16 + at_least(row.vector(0), floor))
    n, last = below(draw, count_reaching(row, floor)), row.shape.vectors() - 1
    for i in range(last):
        found = at_least(row.vector(i), floor)
        if n < bit_count(found):
            return i * WIDEST + _nth_bit(found * WIDEST + n)
        n -= bit_count(found)
    return last * WIDEST + _nth_bit(at_least(row.vector(last), floor) * WIDEST + n)


@inline
def share_reaching(row: Part, floor: float, action: int) -> float:
    """The chance that `pick_reaching` gives this action."""
    return (row.at(action) >= floor) / count_reaching(row, floor)


@inline
def mean_reaching(row: Part, floor: float, worth: Part) -> float:
    """The mean of `worth` over the actions whose values in `row` reach the floor."""
    total = sum_where(row.vector(0), floor, worth.vector(0))
    for i in range(1, row.shape.vectors()):
        total += sum_where(row.vector(i), floor, worth.vector(i))
    return total / count_reaching(row, floor)
