"""Compiling users' own functions. They are never cached on disk, so they are never stale."""

import dis
import functools
import hashlib
import random
import re
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np

_LIBRARIES = {"numpy", "numba", "scipy", "gymnasium", "tdlab", *sys.stdlib_module_names}  # these do not change


# For functions that only compiled code calls, which saves compiling a way in from Python.
inner = functools.partial(numba.njit, no_cpython_wrapper=True, no_cfunc_wrapper=True)


class Uncompilable(Exception):
    """The message says which construct stood in the way."""


def fingerprint(value: Any) -> str:
    """Changes when a function changes, or anything that it reads does: Numba takes all of that for constants."""
    return hashlib.sha256(repr(_contents(value, (), set())).encode()).hexdigest()


def _contents(value: Any, names: tuple[str, ...], seen: set[int]) -> Any:
    """`names` are those that the function being read mentions, which picks out the attributes of a module."""
    value = getattr(value, "py_func", value) if callable(value) else value
    if isinstance(value, types.FunctionType | types.ModuleType | list | dict):
        if (key := hash((id(value), names))) in seen:
            return None
        seen.add(key)
    if isinstance(value, types.FunctionType):
        names = _names(value.__code__)
        return _contents((value.__code__, value.__defaults__, *_reads(value).values()), names, seen)
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, _contents(value.co_consts, names, seen)
    if _is_users_module(value):
        return _contents(tuple(vars(value)[name] for name in names if name in vars(value)), names, seen)
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, list | tuple | dict):
        return [_contents(item, names, seen) for item in (value.items() if isinstance(value, dict) else value)]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    simple = isinstance(value, int | float | str | bytes | range | np.generic | None)
    return value if simple else getattr(value, "__name__", type(value).__name__)


def jitted(function: Any, done: dict[Any, Any] | None = None) -> Any:
    """`function` for Numba, with the plain functions that it calls compiled too, and its lists as tuples."""
    function, done = getattr(function, "py_func", function), {} if done is None else done
    if not isinstance(function, types.FunctionType):
        raise Uncompilable(f"it is a {type(function).__name__}, not a plain function")
    if function in done:
        return done[function]
    code, reads = function.__code__, _reads(function)
    scope, cells = dict(function.__globals__), {name: types.CellType() for name in code.co_freevars}
    twin = types.FunctionType(code, scope, function.__name__, function.__defaults__, tuple(cells.values()))
    done[function] = inner(twin, boundscheck=True)
    for name, value in reads.items():
        if value is random or value is np.random or (value is np and _reads_attribute(code, name, "random")):
            raise Uncompilable("it draws from a global generator, which a seed cannot repeat; draw from rng")
        if name in cells:
            cells[name].cell_contents = _for_numba(value, _names(code), done)
        else:
            scope[name] = _for_numba(value, _names(code), done)
    return done[function]


def _for_numba(value: Any, names: tuple[str, ...], done: dict[Any, Any]) -> Any:
    if isinstance(getattr(value, "py_func", value), types.FunctionType) and str(value.__module__)[:5] != "numpy":
        return jitted(value, done)
    if not _is_users_module(value):
        return _frozen(value)
    stand_in, members = types.ModuleType(value.__name__), vars(value)
    for name in members.keys() & names:
        setattr(stand_in, name, _for_numba(members[name], tuple(set(names) - {name}), done))
    return stand_in


def _is_users_module(value: Any) -> bool:
    return isinstance(value, types.ModuleType) and value.__name__.partition(".")[0] not in _LIBRARIES


def _names(code: types.CodeType) -> tuple[str, ...]:
    return tuple(name for each in _codes(code) for name in each.co_names)


def c_function(function: Callable[..., int], integers: int) -> Any:
    """Compile a function of so many integers. Its `.address` lasts as long as it does."""
    try:
        return numba.cfunc(numba.int64(*[numba.int64] * integers))(function)
    except Exception as error:
        raise Uncompilable(_obstacle(str(error))) from None


def _obstacle(report: str) -> str:
    """Numba's first complaint, and the line of the user's code that it is about."""
    lines = [line.strip() for line in re.sub(r"\x1b\[[\d;]*m", "", report).splitlines()]
    cause = next((line for line in lines if line and not line.startswith("Failed in")), "it is unsupported")
    place = re.search(r'File "(.+)", line (\d+)', report)
    where = f" ({place[1].rpartition('/')[2]}, line {place[2]})" if place and "tdlab" not in place[1] else ""
    return f"Numba says: {cause[:160].rstrip(':.')}{where}"


def _frozen(value: Any) -> Any:
    if type(value) is list and len(value) > 64 and np.asarray(value, object).ndim == 1:
        return np.array(value)
    return tuple(map(_frozen, value)) if type(value) in (list, tuple) else value


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _reads(function: types.FunctionType) -> dict[str, Any]:
    """The globals and enclosing variables that a function reads."""
    loads = [step for code in _codes(function.__code__) for step in dis.get_instructions(code)]
    names = [step.argval for step in loads if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__]
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: function.__globals__[name] for name in names} | {name: cell.cell_contents for name, cell in cells}


def _reads_attribute(code: types.CodeType, name: str, attribute: str) -> bool:
    steps = [step.argval for each in _codes(code) for step in dis.get_instructions(each)]
    return (name, attribute) in zip(steps, steps[1:], strict=False)  # noqa: RUF007
