"""How compiled code sees parts: one block of words, in which an array is an address and a length.

Numba's own arrays count references and wrap negative indices, which costs the loop most of its speed, and handing
them over costs microseconds a call. Python owns all memory here, so none of that is needed.
"""

import operator
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils, config
from numba.extending import (
    NativeValue,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
    unbox,
)

from tdlab.jit.inlined import Inlined, InlinedType


class Flat(types.Type):
    """The type of an array inside a part."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Flat({dtype})")


class Fields(types.Record):
    """The type of a record in such an array."""


class Pinned(types.CPointer):
    """The type of a block's address. `pinned[0]` gives the parts back."""


def _fields(value: tuple[Any, ...]) -> tuple[Any, ...]:
    """Numba takes a method of an empty tuple for a plain function, so such a part gets a dummy field."""
    return value if value or type(value) is tuple else (0,)


def outline(value: Any) -> Any:
    """What decides a part's compiled type. It is much quicker to make and to compare than the type itself."""
    if isinstance(value, np.ndarray):
        return value.dtype
    if isinstance(value, tuple):
        return type(value), *map(outline, _fields(value))
    return value if isinstance(value, Inlined) else isinstance(value, float)


def within(outline: Any) -> Iterator[Any]:
    """Every class, dtype and user's function in an outline."""
    for item in outline:
        yield from within(item) if isinstance(item, tuple) else [item]


def describe(outline: Any) -> Any:
    """The compiled type."""
    if isinstance(outline, np.dtype):
        kind = from_dtype(outline)
        if outline.names:
            kind = Fields([(name, field._asdict()) for name, field in kind.fields.items()], kind.size, kind.aligned)
        return Flat(kind)
    if isinstance(outline, tuple):
        return types.BaseTuple.from_types([describe(field) for field in outline[1:]], outline[0])
    if isinstance(outline, Inlined):
        return InlinedType(outline.key)
    return types.float64 if outline else types.int64


def words(value: Any) -> Iterator[bytes]:
    """The same value as 8-byte words, laid out as the type that `describe` gives."""
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        yield struct.pack("Qq", value.ctypes.data, value.size)
    elif isinstance(value, tuple):
        for field in _fields(value):
            yield from words(field)
    else:
        yield struct.pack("d" if isinstance(value, float) else "q", 0 if isinstance(value, Inlined) else value)


@register_model(Flat)
class _FlatModel(models.StructModel):
    def __init__(self, manager: Any, flat: Flat) -> None:
        super().__init__(manager, flat, [("data", types.CPointer(flat.dtype)), ("size", types.int64)])


register_model(Fields)(models.RecordModel)
register_model(Pinned)(models.PointerModel)


@unbox(Pinned)
def _unbox(pinned: Pinned, address: Any, c: Any) -> Any:
    return NativeValue(c.builder.bitcast(c.pyapi.long_as_voidptr(address), c.context.get_value_type(pinned)))


def address_of(context: Any, builder: Any, flat: Any, index: Any) -> Any:
    if config.BOUNDSCHECK:
        with builder.if_then(builder.icmp_unsigned(">=", index, builder.extract_value(flat, 1))):
            context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    return cgutils.gep_inbounds(builder, builder.extract_value(flat, 0), index)


@contextmanager
def touching(builder: Any, kind: Any) -> Iterator[None]:
    """Tell LLVM that these loads and stores meet only others of this kind: of a field's name, or a type of number.

    It would otherwise read each field of a run again after every store to a table.
    """
    block, before, node = builder.block, len(builder.block.instructions), builder.module.add_metadata
    yield
    own = node([str(kind), node(["tdlab"]), ir.IntType(64)(0)])
    for access in block.instructions[before:]:
        if isinstance(access, ir.LoadInstr | ir.StoreInstr):
            access.set_metadata("tbaa", node([own, own, ir.IntType(64)(0)]))


type_callable(len)(lambda _: lambda flat: types.int64 if isinstance(flat, Flat) else None)
type_callable(operator.getitem)(
    lambda _: lambda flat, index: flat.dtype(flat, types.int64) if isinstance(flat, Flat) else None
)
type_callable(operator.setitem)(
    lambda _: lambda flat, index, value: types.none(flat, types.int64, flat.dtype) if isinstance(flat, Flat) else None
)


@lower_builtin(len, Flat)
def _length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)


@lower_builtin(operator.getitem, Flat, types.Integer)
def _read(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    place = address_of(context, builder, *arguments)
    with touching(builder, place.type.pointee):
        return context.unpack_value(builder, signature.return_type, place)


@lower_builtin(operator.setitem, Flat, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    place = address_of(context, builder, *arguments[:2])
    with touching(builder, place.type.pointee):
        context.pack_value(builder, signature.args[2], arguments[2], place)
    return context.get_dummy_value()


@lower_getattr_generic(Fields)
def _read_field(context: Any, builder: Any, record: Fields, value: Any, name: str) -> Any:
    from numba.np.arrayobj import record_getattr

    with touching(builder, name):
        return record_getattr(context, builder, record, value, name)


@lower_setattr_generic(Fields)
def _write_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    from numba.np.arrayobj import record_setattr

    with touching(builder, name):
        record_setattr(context, builder, signature, arguments, name)
