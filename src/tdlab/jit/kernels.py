"""Compiling a kernel for one combination of parts, and caching it on disk."""

import functools
import gc
import hashlib
import inspect
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from tdlab.jit.cache import OF_USERS, KernelCache, cache_named, renamed
from tdlab.jit.inlined import Inlined
from tdlab.jit.memory import Pinned, describe, outline, within, words
from tdlab.jit.uncompiled import as_python, in_kernel
from tdlab.usercode.interrupting import holding_ctrl_c, uninterrupted

PATIENCE = 3.0  # seconds that a kernel may spend uncompiled, over all processes: a little more than compiling takes
PATIENCE_IF_CACHED = 0.05
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_one_at_a_time = threading.RLock()


def bind(kernel: Callable[..., Any], *parts: Any, brief: bool = False, short: bool = False) -> Any:
    """Compile `kernel(pinned, *scalars)`, where `pinned[0]` is `parts`, and return it as a function of the scalars.

    Two threads cannot run a `brief` one at once. One whose calls are `short` runs uncompiled, with the same results,
    until its patience runs out or its `hurry()` is called.
    """
    with compiling():
        special = _specialised(kernel, outline(parts), brief)
    block = np.frombuffer(b"".join(words(parts)), np.int64)

    def hurry() -> None:
        if not numba.config.DISABLE_JIT and (bound := alive()):
            bound.__setstate__((special.entry(), (block.ctypes.data,), {}, vars(bound)))  # so calls go straight there

    def uncompiled(*scalars: Any) -> Any:
        began = time.perf_counter()
        # Ctrl-C waits for the kernel to return, as it does for a compiled one, so that no step is left half done.
        with _one_at_a_time if brief else nullcontext(), holding_ctrl_c(in_kernel):
            result = kernel(pinned, *scalars)
        special.ran_for(time.perf_counter() - began)
        if special.patience <= 0:
            hurry()
        return result

    bound: Any = functools.partial(uncompiled)
    vars(bound).update(hurry=hurry, special=special, memory=(block, parts))  # the addresses must stay alive
    alive = weakref.ref(bound)
    if numba.config.DISABLE_JIT or (short and special.patience > 0):
        pinned = (as_python(parts),)
    else:
        hurry()
    return bound


class _Specialised:
    """A kernel for one combination of parts."""

    def __init__(self, kernel: Callable[..., Any], parts: Any, brief: bool) -> None:
        scalars = [_SCALARS[kind] for name, kind in kernel.__annotations__.items() if name not in ("pinned", "return")]
        self.signature, self.untold = (Pinned(describe(parts)), *scalars), 0.0
        self.cache: KernelCache | None = None
        # Its name in the cache stands for everything that it depends on, so that the cache is never stale.
        files = {inspect.getfile(item) for item in within(parts) if hasattr(item, "_fields")}
        users = [item for item in within(parts) if isinstance(item, Inlined)]
        name = f"{OF_USERS * bool(users)}{kernel.__name__}_{identity(frozenset(files), self.signature)}"
        self.compiled = numba.njit(renamed(kernel, name), nogil=not brief, error_model="numpy", no_cfunc_wrapper=True)
        self.patience = 0.0 if users else PATIENCE
        if all(function.lasts for function in users) and (cache := cache_named(name)):
            self.compiled._cache = self.cache = cache
            left = PATIENCE_IF_CACHED if cache.path.exists() else PATIENCE - cache.time_uncompiled()
            self.patience = min(self.patience, left)

    def ran_for(self, seconds: float) -> None:
        self.patience, self.untold = self.patience - seconds, self.untold + seconds
        if self.cache and self.untold > 2 * PATIENCE_IF_CACHED:
            self.cache.time_uncompiled(self.untold)
            self.untold = 0.0

    def entry(self) -> Any:
        """Called directly, it skips the dispatch on types."""
        with compiling():
            self.patience = 0.0
            return self.compiled.compile(self.signature)


_specialised = functools.cache(_Specialised)


def identity(files: frozenset[str], facts: Any) -> str:
    """A hash of the engine, of these files and facts, and of what compiles them."""
    machine = numba.core.registry.cpu_target.target_context.codegen().magic_tuple()
    versions = sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
    return hashlib.sha256(f"{_sources(files)} {facts} {machine} {versions}".encode()).hexdigest()[:24]


@contextmanager
def compiling() -> Iterator[None]:
    """Surrounds all use of Numba's compiler.

    Stopped half way, it can crash later, or keep its lock so that other threads wait for ever. It also makes many
    lasting objects, and searching them for garbage would take a good part of its time.
    """
    with uninterrupted(), global_compiler_lock:
        was_on = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_on:
                gc.enable()


@functools.cache
def _sources(of_parts: frozenset[str]) -> str:
    """A hash of the engine, of this package, and of the files that define these parts."""
    here = Path(__file__).parent
    files = {*here.rglob("*.py"), *(here.parent / "engine").rglob("*.py"), here.parent / "usercode" / "twin.py"}
    files |= set(map(Path, of_parts))
    return hashlib.sha256(b"".join(map(_text, sorted(files)))).hexdigest()


_text = functools.cache(Path.read_bytes)
