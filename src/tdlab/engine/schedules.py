"""Numbers that change as a run goes on. `place` is a cell for step sizes, and a state for exploration."""

import math
from typing import NamedTuple

from tdlab.jit import Array, Part, Record, part


@part
class Constant(NamedTuple):
    level: float

    def now(self, run: Record, place: int) -> float:
        return self.level

    def visit(self, run: Record, place: int, weight: float) -> float:
        return self.level


@part
class Timed(NamedTuple):
    """end + (start - end) * what is left, which falls in a line or exponentially at `rate` per step or episode."""

    start: float
    end: float
    rate: float
    exponential: bool
    per_episode: bool

    def now(self, run: Record, place: int) -> float:
        elapsed = self.rate * (run.episodes if self.per_episode else run.steps)
        left = math.exp(-elapsed) if self.exponential else max(1.0 - elapsed, 0.0)
        return self.end + (self.start - self.end) * left

    def visit(self, run: Record, place: int, weight: float) -> float:
        return self.now(run, place)


@part
class Counted(NamedTuple):
    """max(end, start * (scale / (scale + n - 1)) ** power) at visit number n."""

    visits: Array
    start: float
    end: float
    scale: Part
    power: float

    def now(self, run: Record, place: int) -> float:
        return self.at_visit(run, self.visits[place] + 1.0)

    def visit(self, run: Record, place: int, weight: float) -> float:
        self.visits[place] += weight
        return self.at_visit(run, self.visits[place])

    def at_visit(self, run: Record, n: float) -> float:
        scale = self.scale.now(run, 0)
        left = scale / (scale - 1.0 + n)
        return max(self.end, self.start * (left if self.power == 1.0 else left**self.power))
