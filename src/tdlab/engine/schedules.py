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
    """end + (start - end) * curve(rate * t), where t counts steps or episodes."""

    start: float
    end: float
    curve: Part
    rate: float
    per_episode: bool

    def now(self, run: Record, place: int) -> float:
        elapsed = run.episodes if self.per_episode else run.steps
        return self.end + (self.start - self.end) * self.curve.of(self.rate * elapsed)

    def visit(self, run: Record, place: int, weight: float) -> float:
        return self.now(run, place)


@part
class Counted(NamedTuple):
    """max(end, start * curve(scale / (scale + n - 1))) at visit number n."""

    visits: Array
    start: float
    end: float
    scale: Part
    curve: Part

    def now(self, run: Record, place: int) -> float:
        return self.at_visit(run, self.visits[place] + 1.0)

    def visit(self, run: Record, place: int, weight: float) -> float:
        self.visits[place] += weight
        return self.at_visit(run, self.visits[place])

    def at_visit(self, run: Record, n: float) -> float:
        scale = self.scale.now(run, 0)
        return max(self.end, self.start * self.curve.of(scale / (scale - 1.0 + n)))


# Curves are parts because the mere presence of a call to exp or pow slows the loop.
@part
class Same(NamedTuple):
    def of(self, x: float) -> float:
        return x


@part
class Power(NamedTuple):
    power: float

    def of(self, x: float) -> float:
        return x**self.power


@part
class Ramp(NamedTuple):
    def of(self, x: float) -> float:
        return max(1.0 - x, 0.0)


@part
class Exponential(NamedTuple):
    def of(self, x: float) -> float:
        return math.exp(-x)
