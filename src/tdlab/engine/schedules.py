"""Numbers that change as a run goes on."""

from typing import NamedTuple

from tdlab.engine.protocols import Schedule
from tdlab.jit import Array, Record, part
from tdlab.jit.foreign import leading_bits

DIGIT = 1 << 12


@part
class Constant(NamedTuple):
    level: float

    def now(self, run: Record, place: int) -> float:
        return self.level

    def visit(self, run: Record, place: int, weight: float) -> float:
        return self.level


@part
class Timed(NamedTuple):
    """end + (start - end) * curve(t), where t counts steps or episodes."""

    start: float
    end: float
    curve: "Ramp | Geometric | Cyclic"
    per_episode: bool

    def now(self, run: Record, place: int) -> float:
        elapsed = run.episodes if self.per_episode else run.steps
        return self.end + (self.start - self.end) * self.curve.of(elapsed)

    def visit(self, run: Record, place: int, weight: float) -> float:
        return self.now(run, place)


@part
class Counted(NamedTuple):
    """max(end, start * curve(scale / (scale + n - 1))) at visit number n."""

    visits: Array
    start: float
    end: float
    scale: Schedule
    curve: "Same | Power"

    def now(self, run: Record, place: int) -> float:
        return self.at_visit(run, self.visits[place] + 1.0)

    def visit(self, run: Record, place: int, weight: float) -> float:
        self.visits[place] += weight
        return self.at_visit(run, self.visits[place])

    def at_visit(self, run: Record, n: float) -> float:
        scale = self.scale.now(run, 0)
        return max(self.end, self.start * self.curve.of(scale / (scale - 1.0 + n)))


# Curves are parts because the mere presence of a call to pow slows the loop.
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
    rate: float

    def of(self, x: float) -> float:
        return max(1.0 - self.rate * x, 0.0)


@part
class Cyclic(NamedTuple):
    """The cube of the share of its cycle that is left. Each cycle ends at least twice as late as the one before."""

    ends: Array
    rates: Array  # 1 / length
    firsts: Array  # [binary exponent]: the cycle that this power of two lies in

    def of(self, x: float) -> float:
        cycle = self.firsts[(leading_bits(max(x, 1.0)) >> 4) - 1023]
        cycle += x >= self.ends[cycle]
        left = (self.ends[cycle] - x) * self.rates[cycle]
        return left * left * left


@part
class Geometric(NamedTuple):
    """factor ** x for a whole x, as a product of one tabled power for each of its three digits."""

    powers: Array  # [place, digit]

    def of(self, x: float) -> float:
        t = min(int(x), DIGIT**3 - 1)
        return (
            self.powers[t & DIGIT - 1] * self.powers[DIGIT + (t >> 12 & DIGIT - 1)] * self.powers[2 * DIGIT + (t >> 24)]
        )
