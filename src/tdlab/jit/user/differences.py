"""Where Numba is known to differ from Python and NumPy, as conditions under which it does not."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

EXACT, LARGEST = 2.0**53, 2.0**63  # whole numbers up to which a float is exact, and a 64-bit integer fits
Condition = tuple[Callable[..., Any], str]  # what must hold, and what to tell the user when it does not

_TOO_LARGE = "a whole number is too large for 64 bits"
_NOT_FINITE = "a result is out of range or has no real value"
_FITS: Condition = lambda x: abs(x) < LARGEST, _TOO_LARGE
_INEXACT = "a whole number is too large for a float"
_BOTH_EXACT: Condition = lambda a, b: abs(a * 1.0) < EXACT and abs(b * 1.0) < EXACT, _INEXACT
_NOT_LEAST: Condition = lambda a: a * 1.0 > -LARGEST, _TOO_LARGE
_DIVIDES: Condition = lambda a, b: b != -1 or a * 1.0 > -LARGEST, _TOO_LARGE
_POWER: Condition = (
    lambda a, b: b >= 0 and math.pow(abs(a * 1.0), b * 1.0) < LARGEST / 2,
    "a whole number has a negative or a huge power; write it as a float, such as 2.0",
)
_SHIFTS: Condition = lambda a, b: 0 <= b < 63 and a << b >> b == a, _TOO_LARGE
_SHIFTS_BACK: Condition = lambda a, b: 0 <= b < 64, "a shift is negative or too long"
_NO_TIE: Condition = (
    lambda x, digits: abs(digits) < 16 and abs(x) * 10.0**digits < 1e15 and abs(x) * 10.0**digits % 1 != 0.5,
    "round meets a tie",
)
NOT_BOTH: Condition = lambda a, b: not (a and b), "two truth values are added, which NumPy does differently; use int()"
FINITE: Condition = lambda x: math.isfinite(x), _NOT_FINITE
IS_NUMBER: Condition = lambda x: x == x, "min or max meets nan"
OVERFLOW, UNASSIGNED, ENDLESS = _TOO_LARGE, "a variable may have no value", "a loop takes over a second"
_COMPARISONS = operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt

# By function, and the kinds of its arguments: i for a whole number or a truth value, f for a float.
BEFORE: dict[tuple[Any, str], Condition] = {
    **{(f, "f"): _FITS for f in (np.int64, round, math.floor, math.ceil, math.trunc)},
    **{(f, "i"): (lambda a: abs(a * 1.0) < EXACT, _INEXACT) for f in (round, math.floor, math.ceil, math.trunc)},
    **{(f, "i"): _NOT_LEAST for f in (abs, operator.neg)},
    **{(f, "ii"): _DIVIDES for f in (operator.floordiv, operator.mod, divmod)},
    **{(f, "ii"): _POWER for f in (operator.pow, pow, np.power)},
    **{(f, "if"): (lambda a, b: abs(a * 1.0) < EXACT, _INEXACT) for f in _COMPARISONS},
    **{(f, "fi"): (lambda a, b: abs(b * 1.0) < EXACT, _INEXACT) for f in _COMPARISONS},
    (operator.truediv, "ii"): _BOTH_EXACT,
    (operator.lshift, "ii"): _SHIFTS,
    (operator.rshift, "ii"): _SHIFTS_BACK,
    (round, "fi"): _NO_TIE,
    (round, "ii"): _NO_TIE,
}


def _spread(loc: float = 0.0, scale: float = 1.0) -> bool:
    return scale >= 0


# What NumPy's generator takes. Numba's checks nothing.
DRAWS: dict[str, Callable[..., Any]] = {
    "beta": lambda a, b: a > 0 and b > 0,
    "binomial": lambda n, p: n >= 0 and 0 <= p <= 1,
    "chisquare": lambda df: df > 0,
    "exponential": lambda scale=1.0: scale >= 0,
    "f": lambda dfnum, dfden: dfnum > 0 and dfden > 0,
    "gamma": lambda shape, scale=1.0: shape >= 0 and scale >= 0,
    "geometric": lambda p: 1e-15 < p <= 1,
    "laplace": _spread,
    "logistic": _spread,
    "lognormal": lambda mean=0.0, sigma=1.0: sigma >= 0,
    "logseries": lambda p: 0 <= p < 1,
    "negative_binomial": lambda n, p: n > 0 and 0 < p <= 1 and n < 1e15 * p,
    "noncentral_chisquare": lambda df, nonc: df > 0 and nonc >= 0,
    "noncentral_f": lambda dfnum, dfden, nonc: dfnum > 0 and dfden > 0 and nonc >= 0,
    "normal": _spread,
    "pareto": lambda a: a > 0,
    "poisson": lambda lam=1.0: 0 <= lam < 1e18,
    "power": lambda a: a > 0,
    "rayleigh": lambda scale=1.0: scale >= 0,
    "standard_gamma": lambda shape: shape >= 0,
    "standard_t": lambda df: df > 0,
    "triangular": lambda left, mode, right: left <= mode <= right and left < right,
    "uniform": lambda low=0.0, high=1.0: 0 <= high - low < math.inf,
    "wald": lambda mean, scale: mean > 0 and scale > 0,
    "weibull": lambda a: a >= 0,
    "zipf": lambda a: a > 1,
}
