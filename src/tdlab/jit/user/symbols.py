"""Users' machine code holds no address, so that it can be cached. It finds its twin's memory and the clock by name."""

import ctypes
import time
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils

from tdlab.usercode.twin import Twin

CLOCK = "tdlab_clock"
_clock = ctypes.CFUNCTYPE(ctypes.c_double)(time.monotonic)
binding.add_symbol(CLOCK, ctypes.cast(_clock, ctypes.c_void_p).value)


def memory_of(twin: Twin, builder: Any, array: Any) -> Any:
    """The address of one of a twin's arrays, as an integer in compiled code."""
    name = symbol_for(twin)
    symbol = builder.module.globals.get(name) or ir.GlobalVariable(builder.module, ir.ArrayType(ir.IntType(8), 0), name)
    return builder.add(
        builder.ptrtoint(symbol, cgutils.intp_t), cgutils.intp_t(array.ctypes.data - twin.memory.ctypes.data)
    )


def symbol_for(twin: Twin) -> str:
    binding.add_symbol(name := f"tdlab_twin_{twin.key}", twin.memory.ctypes.data)
    return name
