"""Everyday Python that Numba lacks: `a, *b = state`, `tuple(a_list)`, `state._replace(...)`, np.clip of a number."""

import functools
import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import byteflow, interpreter, ir, ir_utils
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import overload, register_jitable


def _trace_unpacking(_: Any, state: Any, instruction: Any) -> None:
    after, before = divmod(instruction.arg, 256)
    iterable, stores = state.pop(), [state.make_temp() for _ in range(before + 1 + after)]
    state.append(instruction, iterable=iterable, stores=stores)
    for store in reversed(stores):
        state.push(store)


def _interpret_unpacking(self: Any, instruction: Any, iterable: str, stores: list[str]) -> None:
    before, whole = instruction.arg % 256, self.get(iterable)
    for place, store in enumerate(stores):
        if place == before:
            function = self.store(
                ir.Global("starred", _starred(before, len(stores) - 1 - before), self.loc), f"{store}.f"
            )
            self.store(ir.Expr.call(function, (whole,), (), self.loc), store)
        else:
            index = place if place < before else place - len(stores)
            index = self.store(ir.Const(index, self.loc), f"{store}.i")
            self.store(ir.Expr.getitem(whole, index, self.loc), store)


@functools.cache
def _starred(before: int, after: int) -> Any:
    @register_jitable
    def starred(whole: Any) -> Any:
        if len(whole) < before + after:
            raise ValueError
        return [whole[i] for i in range(before, len(whole) - after)]

    return starred


if not hasattr(interpreter.Interpreter, "op_UNPACK_EX"):
    byteflow.TraceRunner.op_UNPACK_EX = _trace_unpacking
    interpreter.Interpreter.op_UNPACK_EX = _interpret_unpacking


@functools.cache
def only(kind: type) -> Any:
    """A function that compiles only for a named tuple of this class."""

    def same(state):  # type: ignore[no-untyped-def]
        pass

    overload(same)(lambda state: same if getattr(state, "instance_class", None) is kind else None)
    return same


def clip(x, low, high):  # type: ignore[no-untyped-def]
    return np.clip(x, low, high)


@overload(clip)
def _clip(x, low, high):  # type: ignore[no-untyped-def]
    if all(isinstance(kind, types.Number) for kind in (x, low, high)):
        return lambda x, low, high: np.minimum(np.maximum(x, low), high)
    return clip


@functools.cache
def _tuple_of(length: int) -> Any:
    """Compiled code must know a tuple's length beforehand. If the list has another, Python takes the step."""

    def as_tuple(items):  # type: ignore[no-untyped-def]
        return tuple(items)

    @overload(as_tuple)
    def _(items):  # type: ignore[no-untyped-def]
        if isinstance(items, types.BaseTuple) or length < 1:
            return as_tuple
        blank = (0.0 if isinstance(items.dtype, types.Float) else 0,) * length

        def filled(items):  # type: ignore[no-untyped-def]
            if len(items) != length:
                raise ValueError
            made = blank
            for place in range(length):
                made = tuple_setitem(made, place, items[place])
            return made

        return filled if items.dtype in (types.int64, types.float64) else None

    return as_tuple


def tuple_maker(code: Any, result: str, state_length: int) -> Any:
    """For the call of `tuple` that sets `result`. It is taken to make a state, with whatever is joined to it."""
    joins = {name: value for name, values in code._definitions.items() for value in values if _is_join(value)}
    while name := next((name for name, join in joins.items() if result in (join.lhs.name, join.rhs.name)), None):
        join = joins.pop(name)
        state_length -= _written_length(code, join.rhs if join.lhs.name == result else join.lhs)
        result = name
    return _tuple_of(state_length)


def _is_join(value: Any) -> bool:
    return isinstance(value, ir.Expr) and value.op == "binop" and value.fn is operator.add


def _written_length(code: Any, variable: Any) -> int:
    value = ir_utils.guard(ir_utils.get_definition, code, variable)
    if _is_join(value):
        return _written_length(code, value.lhs) + _written_length(code, value.rhs)
    items = (
        value.value if isinstance(value, ir.Const) else value.items if getattr(value, "op", "") == "build_tuple" else ()
    )
    return len(items)
