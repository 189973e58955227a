"""The script as Python sees it: a generator that also takes sizes and arrays, and uniforms that can be scaled."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tdlab.envs.enumeration.script import Script


class Continuous(BaseException):
    """The step needs a draw that has no list of values. It is no Exception, so the user's own `except` lets it by."""


def _refuse(*_: Any, **__: Any) -> Any:
    raise Continuous("it does more with rng.random() than compare it")


class Uniform:
    """offset + scale * u"""

    __array_ufunc__ = None  # so that NumPy's numbers leave comparisons to it
    __float__ = __bool__ = __eq__ = __ne__ = __hash__ = __array__ = __index__ = __abs__ = __round__ = _refuse

    def __init__(self, script: Script, number: int, offset: float = 0.0, scale: float = 1.0) -> None:
        self.script, self.number, self.offset, self.scale = script, number, offset, scale

    def __lt__(self, bound: Any) -> Any:
        if np.ndim(bound):
            return np.array([self < each for each in bound])
        return self.script.is_below(self.number, (float(bound) - self.offset) / self.scale) == (self.scale > 0)

    def __gt__(self, bound: Any) -> Any:
        return (self < bound) ^ True

    def __add__(self, x: Any) -> "Uniform":
        return Uniform(self.script, self.number, self.offset + float(x), self.scale)

    def __mul__(self, x: Any) -> Any:
        return Uniform(self.script, self.number, self.offset * float(x), self.scale * float(x)) if x else 0.0

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, x: Any) -> "Uniform":
        return self + -x

    def __rsub__(self, x: Any) -> Any:
        return -self + x

    def __truediv__(self, x: Any) -> Any:
        return self * (1 / x)

    def __floor__(self) -> int:
        ends = self.script.low[self.number], self.script.high[self.number]
        whole = math.floor(min(self.offset + self.scale * end for end in ends))
        while self > whole + 1:
            whole += 1
        return whole

    def __int__(self) -> int:
        return (whole := math.floor(self)) + (whole < 0)

    __le__, __ge__, __radd__, __rmul__ = __lt__, __gt__, __add__, __mul__


class ScriptedGenerator:
    def __init__(self, script: Script) -> None:
        self.script = Script(*(memoryview(field) for field in script))  # type: ignore[arg-type]

    def __getattr__(self, name: str) -> Any:
        raise Continuous(f"it draws from rng.{name}")

    def _each(self, draw: Callable[..., Any], size: Any, *arguments: Any) -> Any:
        if size is None and all(isinstance(argument, int | float) for argument in arguments):
            return draw(*arguments)
        shape = np.broadcast_shapes(*map(np.shape, arguments)) if size is None else size
        columns = [np.broadcast_to(argument, shape).ravel().tolist() for argument in arguments]
        drawn = list(map(draw, *columns, strict=False))
        if shape == ():
            return drawn[0]
        kind = object if drawn and isinstance(drawn[0], Uniform) else np.int64
        return np.fromiter(drawn, kind, len(drawn)).reshape(shape)

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: bool = False
    ) -> Any:
        if size is None and type(low) is int and type(high) in (int, type(None)):  # the usual case, quickly
            return np.dtype(dtype).type(self.script.integers(low, high, endpoint))
        ends = (0, low) if high is None else (low, high)
        return np.dtype(dtype).type(self._each(self.script.integers, size, *ends, endpoint))

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return self._each(self.script.binomial, size, n, p)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return self._each(self.script.poisson, size, lam)

    def geometric(self, p: Any, size: Any = None) -> Any:
        return self._each(self.script.geometric, size, p)

    def negative_binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return self._each(self.script.negative_binomial, size, n, p)

    def hypergeometric(self, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Any:
        return self._each(self.script.hypergeometric, size, ngood, nbad, nsample)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return self._each(lambda *ends: Uniform(self.script, self.script.uniform(*ends).number), size, low, high)

    def random(self, size: Any = None) -> Any:
        return self.uniform(size=size)

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        odds = None if p is None else np.asarray(p, float).tolist()
        if size is None:
            return self.script.choice(a, odds)
        items, places = np.asarray(a) if np.iterable(a) else np.arange(a), []
        weights = np.full(len(items), 1 / len(items)) if odds is None else np.array(odds)
        for _ in range(int(np.prod(size))):
            places.append(self.script.choice(len(items), weights.tolist()))
            if not replace and len(places) < np.prod(size):
                weights[places[-1]] = 0
                weights /= weights.sum() or math.nan
        return items[np.reshape(np.array(places, int), size)]

    def permutation(self, x: Any) -> Any:
        return self.choice(x, len(x) if np.ndim(x) else x, replace=False)

    def shuffle(self, x: Any) -> None:
        x[:] = [x[place] if isinstance(x, list) else np.copy(x[place]) for place in self.permutation(len(x))]

    def multinomial(self, n: int, pvals: Any) -> Any:
        counts, left = list[int](), 1.0
        for p in pvals[:-1]:
            counts.append(self.script.binomial(n - sum(counts), min(p / left, 1.0) if left > 0 else 0.0))
            left -= p
        return np.array([*counts, n - sum(counts)])
