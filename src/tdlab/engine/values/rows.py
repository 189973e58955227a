"""The values of one state's actions, read a vector at a time.

A row is padded to whole vectors. Padding and illegal actions hold -inf, so "the greedy actions" and "the legal
actions" are both the entries that reach some floor. Every row can give its `best` value, and `pick` an action: a
legal one if the draw is below a threshold, else a greedy one.
"""

import math
import sys
from typing import NamedTuple

from tdlab.engine.protocols import ActionValues, Shape
from tdlab.engine.runs import below, scrambled
from tdlab.jit import Array, Fixed, Vector, inline, part
from tdlab.jit.vectors import (
    at_least,
    bit_count,
    largest,
    load,
    lookup,
    maximum,
    plus_scaled,
    quotient,
    scaled_sum,
    select,
    summed,
    where_reaching,
)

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

    def holding(self, actions: int) -> Shape:
        return self

    def pick_reaching(self, row: ActionValues, floor: float, draw: int) -> int:
        """One of the actions whose values reach the floor, each equally likely."""
        return self.pick_bit(at_least(row.vector(0), floor), draw)

    def pick_bit(self, bits: int, draw: int) -> int:
        if len(self.width) <= 4:  # any count of ties divides 12, so there is no need to wait for the count
            return _by_twelfth(below(draw, 12) * 16 + bits)
        return _nth_bit(bits * WIDEST + below(draw, bit_count(bits)))


@part
class Wide(NamedTuple):
    width: Fixed
    number: int

    def vectors(self) -> int:
        return self.number

    def holding(self, actions: int) -> Shape:
        return Wide(self.width, max((actions + WIDEST - 1) // WIDEST, 1))

    def pick_reaching(self, row: ActionValues, floor: float, draw: int) -> int:
        return self.nth_reaching(row, floor, below(draw, count_reaching(row, floor)))

    def nth_reaching(self, row: ActionValues, floor: float, n: int) -> int:
        for i in range(self.number):
            found = at_least(row.vector(i), floor)
            if n < bit_count(found):
                return i * WIDEST + _nth_bit(found * WIDEST + n)
            n -= bit_count(found)
        return 0


@inline
def stride(shape: Shape) -> int:
    """Entries in a padded row."""
    return len(shape.width) * shape.vectors()


@part
class Row(NamedTuple):
    shape: Shape
    values: Array
    first: int

    def best(self) -> float:
        highest = self.vector(0)
        for i in range(1, self.shape.vectors()):
            highest = maximum(highest, self.vector(i))
        return largest(highest)

    def pick(self, threshold: int, draw: int) -> int:
        ceiling = math.copysign(LEGAL, draw - threshold)  # a branch here would often be mispredicted
        return self.shape.pick_reaching(self, min(self.best(), ceiling), scrambled(draw))

    def at(self, action: int) -> float:
        return self.values[self.first + action]

    def vector(self, i: int) -> Vector:
        return load(self.values, self.first + i * WIDEST, self.shape.width)

    def stored(self) -> "Row":
        return self


@part
class Sum(NamedTuple):
    """(x + y) * scale: a row under a mask, or the mean of two rows."""

    shape: Shape
    x: ActionValues
    y: ActionValues
    scale: float

    best, pick = Row.best, Row.pick  # type: ignore[misc]

    def at(self, action: int) -> float:
        return (self.x.at(action) + self.y.at(action)) * self.scale

    def vector(self, i: int) -> Vector:
        return scaled_sum(self.x.vector(i), self.y.vector(i), self.scale)


@part
class Scanned(NamedTuple):
    """A narrow row, with what an earlier scan of it found."""

    shape: Narrow
    row: Row
    highest: float
    greedy: int  # a bit for each action
    legal: int

    def best(self) -> float:
        return self.highest

    def pick(self, threshold: int, draw: int) -> int:
        return self.shape.pick_bit(select(draw < threshold, self.legal, self.greedy), scrambled(draw))

    def at(self, action: int) -> float:
        return self.row.at(action)

    def vector(self, i: int) -> Vector:
        return self.row.vector(i)

    def stored(self) -> ActionValues:
        return self.row


@inline
def first_best(row: ActionValues) -> int:
    return row.pick(0, 0)


@inline
def count_reaching(row: ActionValues, floor: float) -> int:
    found = 0
    for i in range(row.shape.vectors()):
        found += bit_count(at_least(row.vector(i), floor))
    return found


@inline
def share_reaching(row: ActionValues, floor: float, action: int) -> float:
    """The chance of this action, when one that reaches the floor is picked."""
    return quotient(row.at(action) >= floor, count_reaching(row, floor))


@inline
def mean_reaching(row: ActionValues, floor: float, worth: ActionValues) -> float:
    """The mean of `worth` over the actions whose values in `row` reach the floor."""
    total, found = where_reaching(row.vector(0), floor, worth.vector(0)), bit_count(at_least(row.vector(0), floor))
    for i in range(1, row.shape.vectors()):
        total = plus_scaled(total, where_reaching(row.vector(i), floor, worth.vector(i)), 1.0)
        found += bit_count(at_least(row.vector(i), floor))
    return quotient(summed(total), found)


@part
class Outlook(NamedTuple):
    """A next state as a target sees it."""

    row: ActionValues
    worth: ActionValues
    differ: bool

    def greedy_value(self) -> float:
        return mean_reaching(self.row, self.row.best(), self.worth) if self.differ else self.row.best()
