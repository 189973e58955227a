"""Compiling a kernel for one combination of parts, and caching it on disk."""

import functools
import hashlib
import inspect
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from tdlab.jit.cache import KernelCache
from tdlab.jit.memory import Pinned, describe, outline, within, words

_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_compiling = threading.Lock()


def bind(kernel: Callable[..., Any], *parts: Any, brief: bool = False) -> Callable[..., Any]:
    """Compile `kernel(pinned, *scalars)`, where `pinned[0]` is `parts`, and return it as a function of the scalars.

    A `brief` one keeps Python's lock, so that two threads cannot run it at once.
    """
    with _compiling:
        compiled, entry = specialise(kernel, outline(parts), brief)
    block = np.frombuffer(b"".join(words(parts)), np.int64)
    bound = functools.partial(entry, block.ctypes.data)
    vars(bound).update(compiled=compiled, memory=(block, parts))  # the addresses must stay alive
    return bound


@functools.cache
def specialise(kernel: Callable[..., Any], parts: Any, brief: bool) -> Any:
    scalars = [_SCALARS[kind] for name, kind in kernel.__annotations__.items() if name not in ("pinned", "return")]
    signature = (Pinned(describe(parts)), *scalars)
    # Its name in the cache stands for everything that it depends on, so that the cache is never stale.
    named = FunctionType(kernel.__code__, kernel.__globals__)
    machine = numba.core.registry.cpu_target.target_context.codegen().magic_tuple()
    files = {inspect.getfile(item) for item in within(parts) if hasattr(item, "_fields")}
    versions = sys.version, numba.__version__, numba.config.BOUNDSCHECK
    identity = f"{_sources(frozenset(files))} {signature} {machine} {versions}"
    named.__qualname__ = f"{kernel.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:24]}"
    compiled = numba.njit(named, nogil=not brief, error_model="numpy", no_cfunc_wrapper=True)
    if not any(map(is_jitted, within(parts))):  # users' functions are never cached
        with suppress(Exception):  # there is no folder to cache in, or Numba's cache has changed
            compiled._cache = KernelCache(named)
    compiled.compile(signature)
    return compiled, compiled.get_overload(signature)  # called directly, it skips the dispatch on types


@functools.cache
def _sources(of_parts: frozenset[str]) -> str:
    """A hash of the engine, of this package, and of the files that define these parts."""
    here = Path(__file__).parent
    files = {*here.glob("*.py"), *(here.parent / "engine").rglob("*.py"), *map(Path, of_parts)}
    return hashlib.sha256(b"".join(map(_text, sorted(files)))).hexdigest()


_text = functools.cache(Path.read_bytes)
