"""Calling out of compiled code by address. The caller does not depend on what is there, so it stays cached."""

import ctypes
import functools
import math
import struct
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tdlab.jit.memory import Flat, words
from tdlab.jit.uncompiled import instruction
from tdlab.jit.vectors import I64


@functools.cache
def _function_at(address: int, integers: int) -> Any:
    return ctypes.CFUNCTYPE(*[ctypes.c_int64] * (integers + 1))(address)


def _spill(arguments: Any, frame: Any) -> None:
    def as_words(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return value.ctypes.data, value.shape, value.strides
        return tuple(map(as_words, value)) if isinstance(value, tuple) else () if value is None else value

    spilled = b"".join(words(as_words(arguments)))
    frame.cast("B")[8 : 8 + len(spilled)] = spilled


@instruction(lambda array: np.asarray(array).ctypes.data)
def address(_: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(builder.extract_value(arguments[0], 0), I64)

    return types.int64(array), generate


@instruction(lambda function, integers: _function_at(function, len(integers))(*integers))
def call(_: Any, function: Any, integers: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], ir.FunctionType(I64, [I64] * len(integers)).as_pointer())
        return builder.call(pointer, cgutils.unpack_tuple(builder, arguments[1]))

    return types.int64(types.int64, types.UniTuple(types.int64, len(integers))), generate


@intrinsic
def peek(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], ir.DoubleType().as_pointer()))

    return types.float64(types.int64), generate


@instruction(lambda address, value: setattr(ctypes.c_double.from_address(address), "value", value))
def poke(_: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[1], builder.inttoptr(arguments[0], ir.DoubleType().as_pointer()))
        return context.get_dummy_value()

    return types.none(types.int64, types.float64), generate


@intrinsic
def peek_byte(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], ir.IntType(8).as_pointer()))

    return types.uint8(types.int64), generate


@intrinsic
def poke_byte(_: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[1], builder.inttoptr(arguments[0], ir.IntType(8).as_pointer()))
        return context.get_dummy_value()

    return types.none(types.int64, types.uint8), generate


@instruction(lambda x: int.from_bytes(struct.pack(">d", x)[:2]))
def leading_bits(_: Any, x: Any) -> Any:
    """A float's sign, exponent and first four binary digits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.lshr(builder.bitcast(arguments[0], I64), I64(48))

    return types.int64(types.float64), generate


@instruction(lambda flat, first, shape: np.asarray(flat)[first : first + math.prod(shape)].reshape(shape))
def view(_: Any, flat: Any, first: Any, shape: Any) -> Any:
    """A NumPy array over part of a flat one."""
    array = types.Array(flat.dtype, len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        made, sizes = context.make_array(array)(context, builder), cgutils.unpack_tuple(builder, arguments[2])
        strides = [item := I64(context.get_abi_sizeof(context.get_data_type(flat.dtype)))]
        for size in sizes[:0:-1]:
            strides.insert(0, builder.mul(strides[0], size))
        data = builder.gep(builder.extract_value(arguments[0], 0), [arguments[1]])
        context.populate_array(made, data=data, shape=sizes, strides=strides, itemsize=item, meminfo=None)
        return made._getvalue()

    return array(flat, types.int64, types.UniTuple(types.int64, len(shape))), generate


@intrinsic
def flat_of(_: Any, array: Any) -> Any:
    """The other way round."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = context.make_array(array)(context, builder, arguments[0])
        return cgutils.make_anonymous_struct(builder, [given.data, given.nitems])

    return Flat(array.dtype)(array), generate


@intrinsic
def flat_at(_: Any, address: Any, example: Any) -> Any:
    """An array of numbers like the example, of no stated length."""
    flat = Flat(types.unliteral(example))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = builder.inttoptr(arguments[0], context.get_data_type(flat.dtype).as_pointer())
        return cgutils.make_anonymous_struct(builder, [data, I64(2**62)])

    return flat(types.int64, example), generate


@instruction(lambda condition: condition)
def rarely(_: Any, condition: Any) -> Any:
    """The condition, with a hint that keeps what it guards out of the way of the usual path."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bit = ir.IntType(1)
        expect = builder.module.declare_intrinsic("llvm.expect", [bit], ir.FunctionType(bit, [bit, bit]))
        return builder.call(expect, [arguments[0], bit(0)])

    return types.boolean(types.boolean), generate


@instruction(_spill)
def spill(_: Any, arguments: Any, frame: Any) -> Any:
    """Write numbers and arrays for Python to read, from frame[1] on. An array is its address, shape and strides."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        def words_of(kind: Any, value: Any) -> list[Any]:
            if isinstance(kind, types.BaseTuple):
                return [word for pair in zip(kind, cgutils.unpack_tuple(builder, value)) for word in words_of(*pair)]  # noqa: B905
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder, value)
                layout = cgutils.unpack_tuple(builder, array.shape) + cgutils.unpack_tuple(builder, array.strides)
                return [builder.ptrtoint(array.data, I64), *layout]
            if isinstance(kind, types.Float):
                return [builder.bitcast(value, I64)]
            is_whole = isinstance(kind, types.Integer | types.Boolean)
            return [context.cast(builder, value, kind, types.int64)] if is_whole else []

        memory = builder.bitcast(builder.extract_value(given[1], 0), I64.as_pointer())
        for place, word in enumerate(words_of(arguments, given[0]), 1):
            builder.store(word, builder.gep(memory, [I64(place)]))
        return context.get_dummy_value()

    return types.none(arguments, frame), generate
