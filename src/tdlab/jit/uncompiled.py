"""Running a kernel as the plain Python that it is. Short work is then done before it could have been compiled."""

import ctypes
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import types
from numba.core.typing.templates import infer, infer_global, make_intrinsic_template

_PACKAGE = Path(__file__).parents[1]
_OURS = str(_PACKAGE / "engine"), str(_PACKAGE / "jit")


def instruction(meaning: Callable[..., Any]) -> Callable[[Any], Any]:
    """Like Numba's `intrinsic`, but Python can call it too, and then runs `meaning`."""

    def register(definition: Any) -> Any:
        template = make_intrinsic_template(meaning, definition, definition.__name__)
        infer_global(meaning, types.Function(infer(template)))
        return meaning

    return register


def as_python(value: Any) -> Any:
    """Parts over the same memory, whose numbers are Python's own, which are much quicker than NumPy's one at a time."""
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(as_python, value))
    if not isinstance(value, np.ndarray):
        return value.item() if isinstance(value, np.generic) else value
    if value.dtype.names:
        return (_record(value.dtype) * value.size).from_address(value.ctypes.data)
    return value.ravel() if value.dtype.kind == "c" else value.ravel().data


@functools.cache
def _record(dtype: Any) -> Any:
    fields = [(name, np.ctypeslib.as_ctypes_type(dtype[name])) for name in dtype.names]
    packing = {} if dtype.isalignedstruct else {"_pack_": 1, "_layout_": "ms"}
    record: Any = type("Record", (ctypes.Structure,), packing | {"_fields_": fields})
    assert ctypes.sizeof(record) == dtype.itemsize
    return record


def in_kernel(frame: Any) -> bool:
    return frame.f_code.co_filename.startswith(_OURS) or frame.f_code.co_filename == "<string>"
