"""A reading as text that is the same in every process, to name its compiled code on disk."""

import enum
import hashlib
import types
from typing import Any

import numpy as np

from tdlab.usercode.reading import Reading

_PLAIN = int, float, complex, bool, str, bytes, type(None), type(...), slice
_OF_CODE = "code", "consts", "names", "varnames", "freevars", "cellvars", "exceptiontable", "flags", "argcount"
_OF_CODE += "posonlyargcount", "kwonlyargcount", "filename", "firstlineno", "linetable"  # type: ignore[assignment]


def digest(reading: Reading) -> str | None:
    """None if it holds something that only this process can tell from others of its name."""
    try:
        return hashlib.sha256(repr(_spelled(reading.contents)).encode()).hexdigest()[:32]
    except TypeError:
        return None


def _spelled(value: Any) -> Any:
    if type(value) in _PLAIN or isinstance(value, np.dtype):
        return repr(value)
    if type(value) in (list, tuple):
        return list(map(_spelled, value))
    if isinstance(value, frozenset):
        return {"set": sorted(map(repr, value))}
    if isinstance(value, types.CodeType):
        return {name: _spelled(getattr(value, f"co_{name}")) for name in _OF_CODE}
    if isinstance(value, enum.Enum):
        return {value.name: _spelled(type(value))}
    if isinstance(value, enum.EnumType):
        members: Any = value.__members__
        return {issubclass(value, int): _spelled([(name, member.value) for name, member in members.items()])}
    if isinstance(value, type) and hasattr(value, "_fields"):
        return {value.__name__: _spelled([value._fields, value.__new__.__defaults__])}
    module = "numpy" if isinstance(value, np.ufunc) else str(getattr(value, "__module__", ""))
    if module.partition(".")[0] in ("builtins", "math", "numpy", "_heapq") and hasattr(value, "__name__"):
        return {module: value.__name__}
    raise TypeError
