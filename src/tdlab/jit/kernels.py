"""Compiling a kernel for one combination of parts, and caching it on disk."""

import functools
import hashlib
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import resources
from types import FunctionType
from typing import Any

import numba
import numpy as np

from tdlab.jit.cache import KernelCache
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
    # Its name in the cache stands for everything that it depends on, so that the cache is never stale.
    named = FunctionType(kernel.__code__, kernel.__globals__)
    machine = numba.core.registry.cpu_target.target_context.codegen().magic_tuple()
    identity = f"{_sources()} {signature} {machine} {sys.version} {numba.__version__} {numba.config.BOUNDSCHECK}"
    named.__qualname__ = f"{kernel.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:24]}"
    compiled = numba.njit(named, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    with suppress(RuntimeError):  # there is no folder to cache in
        compiled._cache = KernelCache(named)
    compiled.compile(signature)
    return compiled, compiled.get_overload(signature)  # called directly, it skips the dispatch on types


@functools.cache
def _sources() -> str:
    files = [file for package in ("jit", "engine") for file in resources.files(f"tdlab.{package}").iterdir()]
    texts = [file.read_bytes() for file in sorted(files, key=str) if file.is_file()]
    return hashlib.sha256(b"".join(texts)).hexdigest()
