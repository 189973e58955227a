"""An `rng` whose draws follow a script, so that a step can be taken along every path of its chance.

Each call of the step function follows one path, and works out its probability. `advance` moves on to the next path,
as an odometer does. These methods run both in Python and compiled.
"""

import math
import operator
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from tdlab.jit import Array, inline, part
from tdlab.jit.foreign import flat_at

TAIL = 1e-12  # a tail that is less likely than this is added to the last value before it
DEEPEST = 1 << 12  # draws in one step
CHANCE, CUT = range(2)
DEPTH, UNIFORMS, ABANDONED, KNOWN = range(4)
HEADER = 6  # words, for those six. Putting back the first five takes a path again, as it does a generator's draws
WORDS = HEADER + 7 * DEEPEST


class Abandoned(Exception):
    """The path is too long and too unlikely to follow further."""


@part
class Script(NamedTuple):
    at: Array
    odds: Array
    taken: Array  # [depth]: which value that draw gives on this path
    mass: Array  # its probability, or -1 until that is worked out
    previous: Array  # that of the value before it, or 0
    left: Array  # that of this value and all later ones
    lumped: Array  # the tail that was added to it; -1 unless it is the last value
    low: Array  # [uniform]: what comparisons have shown of it so far
    high: Array

    def rewind(self) -> None:
        self.at[DEPTH] = self.at[UNIFORMS] = self.at[ABANDONED] = 0
        self.odds[CHANCE], self.odds[CUT] = 1.0, 0.0

    def advance(self) -> bool:
        """Returns whether there is another path."""
        d = self.at[DEPTH] - 1
        while d >= 0 and self.lumped[d] >= 0:
            d -= 1
        self.at[KNOWN] = d + 1
        if d >= 0:
            self.taken[d] += 1
            self.left[d] -= self.mass[d]
            self.previous[d], self.mass[d] = self.mass[d], -1.0
        return d >= 0

    def enter(self) -> int:
        """Begin a draw. Returns its depth."""
        d = self.at[DEPTH]
        if d == self.at[KNOWN]:
            if d == DEEPEST or (d > 16 and self.odds[CHANCE] < TAIL):
                self.at[ABANDONED] = 1
                raise Abandoned
            self.taken[d], self.mass[d], self.previous[d], self.left[d] = 0, -1.0, 0.0, 1.0
            self.at[KNOWN] = d + 1
        self.at[DEPTH] = d + 1
        return d

    def offer(self, d: int, mass: float, is_last: bool, in_tail: bool) -> None:
        """Give the value that is due its probability. One that cannot happen is passed over."""
        tail, chance = max(self.left[d] - mass, 0.0), self.odds[CHANCE]
        if in_tail and not is_last and (chance * tail < TAIL or chance * mass < 1e-6 * TAIL):
            self.mass[d], self.lumped[d] = mass + tail, tail
        elif mass > 0 or is_last:
            self.mass[d], self.lumped[d] = mass, 0.0 if is_last else -1.0
        else:
            self.taken[d] += 1
            self.previous[d] = 0.0

    def leave(self, d: int) -> int:
        if self.lumped[d] > 0:
            self.odds[CUT] += self.lumped[d] / self.mass[d]
        self.odds[CHANCE] *= self.mass[d]
        return self.taken[d]

    def integers(self, low, high=None, endpoint=False):  # type: ignore[no-untyped-def]
        first, end = (0, int(low)) if high is None else (int(low), int(high))
        ways = end - first + endpoint
        _require(ways > 0)
        d = self.enter()
        self.offer(d, 1 / ways, self.taken[d] == ways - 1, False)
        return first + self.leave(d)

    def choice(self, a, p=None):  # type: ignore[no-untyped-def]
        if p is None:
            return _member(a, self.integers(_size(a)))
        d = self.enter()
        while self.mass[d] < 0:
            total, last = 0.0, 0
            for k in range(len(p)):
                _require(p[k] >= 0)
                total, last = total + p[k], k if p[k] > 0 else last
            _require(len(p) == _size(a) and abs(total - 1) < 1e-8)
            self.offer(d, p[self.taken[d]] / total, self.taken[d] == last, False)
        return _member(a, self.leave(d))

    def binomial(self, n, p):  # type: ignore[no-untyped-def]
        _require(n >= 0 and 0 <= p <= 1)
        if p in (0.0, 1.0):
            return int(n * p)
        d = self.enter()
        while self.mass[d] < 0:
            k = self.taken[d]
            if self.previous[d] > 1e-200:
                mass = self.previous[d] * (n - k + 1) / k * p / (1 - p)
            else:
                mass = math.exp(_log_choose(n, k) + k * math.log(p) + (n - k) * math.log1p(-p))
            self.offer(d, mass, k == n, n > 30 and k > n * p)
        return self.leave(d)

    def poisson(self, lam=1.0):  # type: ignore[no-untyped-def]
        _require(0 <= lam < 1e7)
        if lam == 0:
            return 0
        d = self.enter()
        while self.mass[d] < 0:
            k, before = self.taken[d], self.previous[d]
            mass = before * lam / k if before > 1e-200 else math.exp(k * math.log(lam) - lam - math.lgamma(k + 1.0))
            self.offer(d, mass, False, k >= lam)
        return self.leave(d)

    def negative_binomial(self, n, p):  # type: ignore[no-untyped-def]
        _require(n > 0 and 0 < p <= 1)
        if p == 1:
            return 0
        d = self.enter()
        while self.mass[d] < 0:
            k = self.taken[d]
            mass = math.exp(_log_choose(k + n - 1, k) + n * math.log(p) + k * math.log1p(-p))
            self.offer(d, mass, False, k >= (n - 1) * (1 - p) / p)
        return self.leave(d)

    def geometric(self, p):  # type: ignore[no-untyped-def]
        return 1 + self.negative_binomial(1, p)

    def hypergeometric(self, ngood, nbad, nsample):  # type: ignore[no-untyped-def]
        _require(min(ngood, nbad, nsample) >= 0 and nsample <= ngood + nbad)
        d, least = self.enter(), max(0, nsample - nbad)
        while self.mass[d] < 0:
            k = least + self.taken[d]
            ways = _log_choose(ngood, k) + _log_choose(nbad, nsample - k) - _log_choose(ngood + nbad, nsample)
            self.offer(d, math.exp(ways), k == min(ngood, nsample), False)
        return least + self.leave(d)

    def uniform(self, low=0.0, high=1.0):  # type: ignore[no-untyped-def]
        """It stays an interval, which each comparison narrows."""
        i = self.at[UNIFORMS]
        _require(i < DEEPEST and low < high)
        self.at[UNIFORMS], self.low[i], self.high[i] = i + 1, low, high
        return Uniform(self, i)

    def random(self):  # type: ignore[no-untyped-def]
        return self.uniform(0.0, 1.0)

    def is_below(self, i: int, bound: float) -> bool:
        low, high = self.low[i], self.high[i]
        _require(bound == bound)
        if not low < bound < high:
            return bound >= high
        d = self.enter()
        below = self.taken[d] == 0
        if below:
            self.high[i] = bound
        else:
            self.low[i] = bound
        self.offer(d, (self.high[i] - self.low[i]) / (high - low), not below, False)
        self.leave(d)
        return below


class Uniform(NamedTuple):
    script: Script
    number: int


def script_in(words: Any) -> Script:
    """The script that lies in these WORDS floats."""
    whole, rows = words.view(np.int64), range(HEADER, WORDS, DEEPEST)
    taken = whole[HEADER : HEADER + DEEPEST]
    return Script(whole[2:HEADER], words[:2], taken, *(words[first : first + DEEPEST] for first in rows[1:]))


@inline
def script_at(address: int) -> Script:
    """The same in compiled code."""
    a, row = address + 8 * HEADER, 8 * DEEPEST
    return Script(
        flat_at(address + 16, 0),
        flat_at(address, 0.0),
        flat_at(a, 0),
        flat_at(a + row, 0.0),
        flat_at(a + 2 * row, 0.0),
        flat_at(a + 3 * row, 0.0),
        flat_at(a + 4 * row, 0.0),
        flat_at(a + 5 * row, 0.0),
        flat_at(a + 6 * row, 0.0),
    )


@inline
def _require(sound: bool) -> None:
    if not sound:
        raise ValueError("NumPy would refuse this draw")


@inline
def _log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1.0) - math.lgamma(k + 1.0) - math.lgamma(n - k + 1.0)


def _size(a: Any) -> int:
    return len(a) if np.ndim(a) else a


def _member(a: Any, k: int) -> Any:
    return np.asarray(a)[k] if np.ndim(a) else np.int64(k)


overload(_size)(lambda a: (lambda a: a) if isinstance(a, types.Integer) else lambda a: len(a))
overload(_member)(lambda a, k: (lambda a, k: k) if isinstance(a, types.Integer) else lambda a, k: a[k])


def _comparison(less: bool) -> Any:
    def typer(a, b):  # type: ignore[no-untyped-def]
        if getattr(a, "instance_class", None) is Uniform and isinstance(b, types.Number):
            return lambda a, b: a.script.is_below(a.number, b * 1.0) == less
        if getattr(b, "instance_class", None) is Uniform and isinstance(a, types.Number):
            return lambda a, b: b.script.is_below(b.number, a * 1.0) != less
        return None

    return typer


for _operator in operator.lt, operator.le, operator.gt, operator.ge:
    overload(_operator)(_comparison(_operator in (operator.lt, operator.le)))
