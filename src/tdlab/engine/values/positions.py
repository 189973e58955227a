"""From the numbers that describe an afterstate to its weights, or to a network's inputs."""

from typing import NamedTuple

from tdlab.jit import Array, Fixed, Record, part


@part
class Whole(NamedTuple):
    """A table: a position's weight is found by reading its cells as digits."""

    cells: Array  # [place]
    first: int
    strides: Array  # [cell]

    def locate(self, numbers: Array, first: int, side: int, place: int) -> None:
        index = self.first
        for i in range(len(self.strides)):
            index += int(numbers[first + i]) * self.strides[i]
        self.cells[place] = index


@part
class Tuples(NamedTuple):
    """An n-tuple network. The index of each tuple's weight is a sum of one term for each cell."""

    cells: Array  # [place, tuple]
    width: Fixed
    terms: Array  # [row, tuple]; the first two rows are where each side's tables begin
    rows: Array  # [cell]: the row for a value of 0
    lows: Array  # [cell]: the value that adds nothing

    def locate(self, numbers: Array, first: int, side: int, place: int) -> None:
        width = len(self.width)
        for t in range(width):
            self.cells[place * width + t] = self.terms[side * width + t]
        for i in range(len(self.rows)):
            if numbers[first + i] != self.lows[i]:
                row = self.rows[i] + int(numbers[first + i])
                for t in range(width):
                    self.cells[place * width + t] += self.terms[row * width + t]


class Entry(NamedTuple):
    feature: int
    amount: float


@part
class Inputs(NamedTuple):
    """For a network, which reads the numbers where the board keeps them."""

    numbers: Array  # [place, length]
    length: int
    first: int
    width: int
    units: Array  # [cell]: where each value has an input of its own, that of 0; otherwise empty
    middles: Array
    gains: Array

    def locate(self, numbers: Array, first: int, side: int, place: int) -> None:
        pass

    def entry(self, run: Record, state: int, k: int) -> Entry:
        x = self.numbers[state * self.length + self.first + k]
        if len(self.units):
            return Entry(self.units[k] + int(x), 1.0)
        return Entry(k, (x - self.middles[k]) * self.gains[k])
