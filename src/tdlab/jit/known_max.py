"""A read-only row of values that carries its maximum, which the engine often knows already."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model, typeof_impl

from tdlab.jit.uncompiled import instruction
from tdlab.jit.vectors import I64


class KnownMax(np.ndarray):
    """Stands for such a row in Python."""


class KnownMaxType(types.Array):
    """Slices of it, and results of arithmetic on it, are plain arrays."""

    def __init__(self) -> None:
        super().__init__(types.float64, 1, "C", readonly=True, name="row")


register_model(KnownMaxType)(models.ArrayModel)
typeof_impl.register(KnownMax)(lambda value, context: KnownMaxType())


@instruction(lambda array, highest: array)
def with_max(_: Any, array: Any, highest: Any) -> Any:
    """The maximum rides in the field for the array's Python parent, which an array made in the loop does not have."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row = context.make_array(array)(context, builder, arguments[0])
        row.parent = builder.inttoptr(builder.bitcast(arguments[1], I64), row.parent.type)
        return row._getvalue()

    return KnownMaxType()(array, types.float64), generate


@intrinsic
def max_of(_: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parent = context.make_array(row)(context, builder, arguments[0]).parent
        return builder.bitcast(builder.ptrtoint(parent, I64), ir.DoubleType())

    return types.float64(row), generate
