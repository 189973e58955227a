"""The largest and the least of a row of floats, several times quicker than Numba's own."""

import math
from typing import Any

import numba
import numpy as np

from tdlab.jit.foreign import flat_of
from tdlab.jit.known_max import KnownMaxType, max_of
from tdlab.jit.vectors import at_least, largest, load, maximum

_inlined = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
_FOUR = (0, 0, 0, 0)


@_inlined
def _one_by_one(row: Any, sign: float) -> float:
    if len(row) == 0:
        raise ValueError
    found, has_nan = -math.inf, False
    for i in range(len(row)):
        found, has_nan = max(found, sign * row[i]), has_nan | (row[i] != row[i])
    return math.nan if has_nan else sign * found


@_inlined
def row_min(row: Any) -> float:
    return _one_by_one(row, -1.0)


@_inlined
def row_max(row: Any) -> float:
    """Four at a time. The last four may overlap those before them."""
    if len(row) < 4 or row.strides[0] != 8:
        return _one_by_one(row, 1.0)
    found = load(flat_of(row), len(row) - 4, _FOUR)
    numbers, first = at_least(found, -math.inf), 0
    while first < len(row) - 4:
        four = load(flat_of(row), first, _FOUR)
        found, numbers, first = maximum(found, four), numbers & at_least(four, -math.inf), first + 4
    if numbers != 0b1111:
        raise ArithmeticError  # there is a nan, which is left to Python
    return largest(found)


@_inlined
def known_max(row: Any) -> float:
    return max_of(row)


def quicker(operation: Any, kind: Any) -> Any:
    """What to call in place of this operation on one value of this type, if anything."""
    if isinstance(kind, KnownMaxType) and (operation is max or _QUICKER.get(operation) is row_max):
        return known_max
    is_row = type(kind) in (numba.types.Array, KnownMaxType) and (kind.dtype, kind.ndim) == (numba.float64, 1)
    return _QUICKER.get(operation) if is_row else None


_QUICKER = {np.max: row_max, np.amax: row_max, (numba.types.Array, "max"): row_max}
_QUICKER |= {np.min: row_min, np.amin: row_min, (numba.types.Array, "min"): row_min}
