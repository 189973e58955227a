"""Vector and bit instructions that Numba does not offer. LLVM maps them onto whatever the CPU has.

Each is declared with what it means in Python, where a vector is a list.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from tdlab.jit.memory import address_of, touching
from tdlab.jit.uncompiled import instruction

I32, I64, I128 = ir.IntType(32), ir.IntType(64), ir.IntType(128)
DOUBLE = ir.DoubleType()
FUSED = ("contract",)


class Vector(types.Type):
    """A few floats in one register. Their number is a power of two."""

    def __init__(self, width: int, dtype: Any = types.float64) -> None:
        self.width, self.dtype = width, dtype
        super().__init__(f"Vector({width}, {dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager[vector.dtype].get_value_type(), vector.width))


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(I32, len(order)), order))


def _repeat(builder: Any, value: Any, like: Any) -> Any:
    value = builder.fptrunc(value, like.type.element)  # nothing, unless the vector is of single precision
    return _shuffle(builder, builder.insert_element(like, value, I32(0)), [0] * like.type.count)


def _reduce(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while half := vector.type.count // 2:
        low, high = (_shuffle(builder, vector, list(range(first, first + half))) for first in (0, half))
        vector = combine(low, high)
    return builder.fpext(builder.extract_element(vector, I32(0)), DOUBLE)


def _in_halves(x: list[float]) -> float:
    """A sum, in the order of `_reduce`."""
    while half := len(x) // 2:
        x = list(map(operator.add, x[:half], x[half:], strict=True))
    return x[0]


def _bits_reaching(x: list[float], floor: float) -> int:
    bits = 0
    for each in reversed(x):
        bits += bits + (each >= floor)
    return bits


def _store(values: Any, first: int, x: list[float]) -> None:
    for i, each in enumerate(x, first):
        values[i] = each


def _rows(table: Any, firsts: Any, width: Any) -> Any:
    return np.array([table[i : i + len(width)] for i in firsts])


@instruction(lambda values, first, width: values[first : first + len(width)].tolist())
def load(_: Any, values: Any, first: Any, width: Any) -> Any:
    """values[first : first + len(width)]"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        place = builder.bitcast(address_of(context, builder, *arguments[:2]), vector.as_pointer())
        with touching(builder, vector.element):
            return builder.load(place, align=4)

    return Vector(len(width), values.dtype)(values, types.int64, width), generate


@instruction(lambda values, index: None)
def prefetch(_: Any, values: Any, index: Any) -> Any:
    """Begin to bring values[index] into the cache. An index past the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = builder.bitcast(builder.gep(builder.extract_value(arguments[0], 0), arguments[1:]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [place.type, I32, I32, I32])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [place, *map(I32, (0, 3, 1))]
        )
        return context.get_dummy_value()

    return types.none(values, types.int64), generate


@instruction(lambda x, y, scale: [(a + b) * scale for a, b in zip(x, y, strict=False)])
def scaled_sum(_: Any, x: Any, y: Any, scale: Any) -> Any:
    """(x + y) * scale"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, y, scale = arguments
        return builder.fmul(builder.fadd(x, y), _repeat(builder, scale, x))

    return x(x, y, types.float64), generate


def _whichever(builder: Any, relation: str, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(relation, x, y), x, y)


@instruction(lambda x, y: list(map(max, x, y, strict=False)))
def maximum(_: Any, x: Any, y: Any) -> Any:
    return x(x, y), lambda context, builder, signature, arguments: _whichever(builder, ">", *arguments)


@instruction(lambda x, y: list(map(min, x, y, strict=False)))
def minimum(_: Any, x: Any, y: Any) -> Any:
    return x(x, y), lambda context, builder, signature, arguments: _whichever(builder, "<", *arguments)


@instruction(lambda x: max(x))
def largest(_: Any, x: Any) -> Any:
    """max(x)"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _reduce(builder, arguments[0], functools.partial(_whichever, builder, ">"))

    return types.float64(x), generate


@instruction(_in_halves)
def summed(_: Any, x: Any) -> Any:
    """sum(x)"""
    return types.float64(x), lambda context, builder, signature, arguments: _reduce(builder, arguments[0], builder.fadd)


@instruction(_bits_reaching)
def at_least(_: Any, x: Any, floor: Any) -> Any:
    """A bit for each entry of x >= floor."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, floor = arguments
        found = builder.fcmp_ordered(">=", x, _repeat(builder, floor, x))
        return builder.zext(builder.bitcast(found, ir.IntType(x.type.count)), I64)

    return types.int64(x, types.float64), generate


@instruction(lambda x, floor, y: [b if a >= floor else 0.0 for a, b in zip(x, y, strict=False)])
def where_reaching(_: Any, x: Any, floor: Any, y: Any) -> Any:
    """y where x >= floor, and 0 elsewhere"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, floor, y = arguments
        found = builder.fcmp_ordered(">=", x, _repeat(builder, floor, x))
        return builder.select(found, y, ir.Constant(y.type, None))

    return y(x, types.float64, y), generate


@instruction(lambda bits: bits.bit_count())
def bit_count(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@instruction(lambda x: (x + 2**63) % 2**64 - 2**63)
def as_int64(_: Any, x: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, arguments: arguments[0]


@instruction(lambda x, y: x / y if y else x * math.inf)
def quotient(_: Any, x: Any, y: Any) -> Any:
    """x / y, where y may be 0."""
    kind = types.float64
    return kind(kind, kind), lambda context, builder, signature, arguments: builder.fdiv(*arguments)


def lookup(name: str, entries: bytes) -> Any:
    """A compiled function from an index to an entry of a constant table."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table = context.insert_const_bytes(builder.module, entries, name=name)
        return builder.zext(builder.load(cgutils.gep_inbounds(builder, table, arguments[0])), I64)

    return instruction(lambda index: entries[index])(lambda _, index: (types.int64(types.int64), generate))


@instruction(lambda x, y: (x * y ^ x * y >> 64) % 2**64)
def folded_product(_: Any, x: Any, y: Any) -> Any:
    """The two halves of the unsigned 128-bit product x * y, combined by exclusive or."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.mul(*(builder.zext(argument, I128) for argument in arguments))
        return builder.xor(builder.trunc(product, I64), builder.trunc(builder.lshr(product, I128(64)), I64))

    return types.uint64(types.uint64, types.uint64), generate


@instruction(lambda condition, chosen, otherwise: chosen if condition else otherwise)
def select(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen if condition else otherwise`, for a condition that the CPU could not predict."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return chosen(types.boolean, chosen, chosen), generate


@instruction(lambda x, index, value: [*x[:index], value, *x[index + 1 :]])
def replaced(_: Any, x: Any, index: Any, value: Any) -> Any:
    """x, with x[index] = value"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, index, value = arguments
        places = ir.Constant(ir.VectorType(I64, x.type.count), list(range(x.type.count)))
        return builder.select(
            builder.icmp_signed("==", places, _repeat(builder, index, places)), _repeat(builder, value, x), x
        )

    return x(x, types.int64, types.float64), generate


@instruction(lambda x, y, scale: [a + b * scale for a, b in zip(x, y, strict=False)])
def plus_scaled(_: Any, x: Any, y: Any, scale: Any) -> Any:
    """x + y * scale"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, y, scale = arguments
        return builder.fadd(x, builder.fmul(y, _repeat(builder, scale, y)))

    return x(x, y, types.float64), generate


@instruction(lambda x, y, scale: (np.multiply(y, scale) + x).tolist())
def fused(_: Any, x: Any, y: Any, scale: Any) -> Any:
    """x + y * scale, rounded once where the CPU can do that. It is quicker, but its last bit depends on the CPU."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, y, scale = arguments
        scale = scale if scale.type == y.type else _repeat(builder, scale, y)
        return builder.fadd(x, builder.fmul(y, scale, flags=FUSED), flags=FUSED)

    return x(x, y, scale), generate


@instruction(lambda x: x)
def widened(_: Any, x: Any) -> Any:
    """x in double precision"""
    wide = ir.VectorType(DOUBLE, x.width)
    return Vector(x.width)(x), lambda context, builder, signature, arguments: builder.fpext(arguments[0], wide)


@instruction(_store)
def store(_: Any, values: Any, first: Any, x: Any) -> Any:
    """values[first : first + len(x)] = x"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = builder.bitcast(address_of(context, builder, *arguments[:2]), arguments[2].type.as_pointer())
        with touching(builder, arguments[2].type.element):
            builder.store(arguments[2], place, align=4)
        return context.get_dummy_value()

    return types.none(values, types.int64, x), generate


@instruction(lambda table, firsts, width, out, first: _store(out, first, _rows(table, firsts, width).sum(0).tolist()))
def add_rows(_: Any, table: Any, firsts: Any, width: Any, out: Any, first: Any) -> Any:
    """out[first : first + len(width)] = the sum of table[i : i + len(width)] for i in firsts, in 32-bit integers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def row_at(array: Any, index: Any) -> Any:
            return builder.bitcast(
                address_of(context, builder, array, index), ir.VectorType(I32, len(width)).as_pointer()
            )

        rows = [builder.load(row_at(arguments[0], i), align=4) for i in cgutils.unpack_tuple(builder, arguments[1])]
        builder.store(functools.reduce(builder.add, rows), row_at(*arguments[3:]), align=4)
        return context.get_dummy_value()

    return types.none(table, firsts, width, out, types.int64), generate
