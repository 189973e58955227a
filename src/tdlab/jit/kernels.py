"""Compiling a kernel for one combination of parts, and caching it on disk."""

import functools
import hashlib
import threading
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np

from tdlab.jit.memory import Pinned, describe, outline, words

_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_compiling = threading.Lock()


def bind(kernel: Callable[..., Any], *parts: Any) -> Callable[..., Any]:
    """Compile `kernel(pinned, *scalars)`, where `pinned[0]` is `parts`, and return it as a function of the scalars."""
    with _compiling:
        compiled, entry = specialise(kernel, outline(parts))
    block = np.frombuffer(b"".join(words(parts)), np.int64)
    bound = functools.partial(entry, block.ctypes.data)
    vars(bound).update(compiled=compiled, memory=(block, parts))  # the addresses must stay alive
    return bound


@functools.cache
def specialise(kernel: Callable[..., Any], parts: Any) -> Any:
    scalars = [_SCALARS[kind] for name, kind in kernel.__annotations__.items() if name not in ("pinned", "return")]
    signature = (Pinned(describe(parts)), *scalars)
    # Numba's cache notices edits to the kernel's own file only, and processes that add to one index can mix up its
    # entries. Naming each combination after everything that it depends on gives it an index of its own.
    named = FunctionType(kernel.__code__, kernel.__globals__)
    machine = numba.core.registry.cpu_target.target_context.codegen().magic_tuple()
    identity = f"{_sources()} {signature} {machine} {numba.__version__} {numba.config.BOUNDSCHECK}"
    named.__qualname__ = f"{kernel.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:24]}"
    compile_ = functools.partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    try:
        compiled = compile_(signature, cache=True)(named)
    except numba.core.errors.NumbaError:
        raise
    except Exception:  # no folder to cache in, a full disk or a damaged entry: none should stop the run
        for damaged in Path(kernel.__code__.co_filename).parent.glob(f"__pycache__/*{named.__qualname__}*"):
            damaged.unlink(missing_ok=True)
        compiled = compile_(signature)(named)
    return compiled, compiled.get_overload(signature)  # called directly, it skips the dispatch on types


@functools.cache
def _sources() -> str:
    files = [file for package in ("jit", "engine") for file in resources.files(f"tdlab.{package}").iterdir()]
    texts = [file.read_bytes() for file in sorted(files, key=str) if file.is_file()]
    return hashlib.sha256(b"".join(texts)).hexdigest()
