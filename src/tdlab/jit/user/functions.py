"""A user's function as one that compiled code can call, with what it reads frozen into it."""

import functools
import re
import types
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from tdlab.jit.foreign import peek_byte, poke_byte
from tdlab.jit.pipeline import OnlyInlined
from tdlab.jit.user.constants import Attributes, Constant
from tdlab.jit.user.guards import Guarded, LongList, Refusal
from tdlab.jit.user.symbols import memory_of
from tdlab.usercode.binding import as_function, identity, positional
from tdlab.usercode.reading import Uncompilable, is_fixed, is_plain_function, is_record, place_of, reads
from tdlab.usercode.twin import Twin

LONGEST_TUPLE = 64  # a longer list of numbers becomes an array, as tuples are slow to compile
_PACKAGES = Path(numba.__file__).resolve().parent, Path(__file__).resolve().parents[2]
_USUAL_CURE = "use numbers, tuples, lists and arrays there, and let each variable keep one kind"

# For functions that only compiled code calls, which saves compiling a way in from Python.
inner = functools.partial(
    numba.njit, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, pipeline_class=OnlyInlined
)


class _StandIn(types.ModuleType):
    """For a module or an object, with the attributes that are read from it."""


def jitted(function: Any, twin: Twin) -> Any:
    """`function` for Numba, with the plain functions that it calls compiled too, and its lists as tuples."""
    if numba.config.DISABLE_JIT:
        raise Uncompilable("NUMBA_DISABLE_JIT is set")
    done, alive = dict[Any, Any](), list[Any]()

    def frozen(value: Any) -> Any:
        alive.append(value)  # so that no id is used twice
        if is_plain_function(function := as_function(value)):
            return compiled(function, identity(value))
        if type(value) is list and len(value) > LONGEST_TUPLE and all(np.isscalar(item) for item in value):
            return np.array(value).view(LongList)
        if type(value) is dict:
            return Constant({key: frozen(item) for key, item in value.items()}, is_dict=True)
        if is_record(value) and not is_fixed(value) and not isinstance(value, np.generic):
            if id(value) not in done:
                done[id(value)] = Constant(Attributes(value, frozen), is_dict=False)
            return done[id(value)]
        items = tuple(map(frozen, value)) if type(value) in (list, tuple) else None
        is_mixed = type(value) is list and {type(item) for item in value} == {int, float}  # as in [0, 0.5, 1]
        return value if items is None else tuple(map(float, items)) if is_mixed else items

    def compiled(function: Any, key: Any) -> Any:
        code = (function := positional(function)).__code__
        if key in done:
            if done[key] is None:  # compiled code would overflow the stack where Python raises
                place = place_of(code.co_filename, code.co_firstlineno)
                raise Uncompilable(f"{function.__name__} calls itself; write a loop instead{place}")
            return done[key]
        done[key], scope = None, dict[str, Any]()
        for (*owners, name), value, _ in reads(function):
            members = scope
            for owner in owners:
                members = vars(members.setdefault(owner, _StandIn(owner)))
            members[name] = frozen(value)
        cells = tuple(types.CellType(scope.get(name)) for name in code.co_freevars)
        copy = types.FunctionType(code, scope, function.__name__, frozen(function.__defaults__), cells)
        vars(copy).update(twin=twin, checked_sum=lambda: frozen(_sum))
        done[key] = inner(copy, boundscheck=True, pipeline_class=Guarded)
        return done[key]

    return frozen(function.__call__ if is_record(function) else function)


def _sum(items: Any, total: Any = 0) -> Any:
    for item in items:
        total = total + item
    return total


def _address(twin: Twin, array: Any) -> Any:
    return intrinsic(lambda _: (numba.int64(), lambda context, builder, *_: memory_of(twin, builder, array)))


def is_off(twin: Twin) -> Any:
    """A compiled function that says whether the twin has been switched off."""
    first = _address(twin, twin.flags)
    return inner(lambda: peek_byte(first()) != 0, inline="always")


def taker(twin: Twin, slots: Any) -> Any:
    """A compiled function that says whether the slot for a key is due, and clears it."""
    first, last, shift = _address(twin, slots), len(slots) - 1, 65 - len(slots).bit_length()

    @inner(inline="always")
    def take(key: int) -> bool:
        slot = first() + (key * 0x2545F4914F6CDD1D >> shift & last)
        if peek_byte(slot) == 0:
            return False
        poke_byte(slot, 0)
        return True

    return take


@contextmanager
def explaining_failure() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
            yield
    except Refusal as refusal:
        raise Uncompilable(str(refusal)) from None
    except Exception as error:
        raise Uncompilable(_first_complaint(str(error))) from None


def _first_complaint(report: str) -> str:
    """Numba's report cut to one line for the user, with the line of theirs that it is about."""
    lines = [line.strip() for line in re.sub(r"\x1b\[[\d;]*m", "", report).splitlines()]
    cause = next((line for line in lines if line and not line.startswith("Failed in")), "it is unsupported")
    places = re.findall(r'File "(.+)", line (\d+)', report)
    where = next(
        (place_of(*place) for place in places if {*Path(place[0]).resolve().parents}.isdisjoint(_PACKAGES)), ""
    )
    return f"Numba says: {cause[:160].rstrip(':.')}{where}; {_USUAL_CURE}"
