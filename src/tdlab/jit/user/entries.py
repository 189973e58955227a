"""Users' compiled functions that the loop calls by address, and their cache on disk."""

import ctypes
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from tdlab.jit.cache import KernelCache
from tdlab.jit.kernels import identity, uncollected
from tdlab.jit.user.symbols import symbol_for
from tdlab.usercode.reading import Uncompilable
from tdlab.usercode.twin import Twin

MOST_KEPT = 200  # files; each edit of a user's code makes another
# Outside the engine and this package, these hold code that is compiled with the user's.
_WRITERS = [str(Path(__file__).parents[2] / name) for name in ("envs/enumeration/script.py", "usercode/twin.py")]
_entries: dict[str, "Entry"] = {}


class Entry:
    def __init__(self, library: Any, name: str, integers: int, allocates: bool, doubts: list[str]) -> None:
        self.library, self.allocates, self.doubts = library, allocates, doubts
        self.address = library.get_pointer_to_function(name)
        self.ctypes = ctypes.CFUNCTYPE(*[ctypes.c_int64] * (integers + 1))(self.address)


def entry_for(twin: Twin, write: Callable[[], Callable[..., int]]) -> Entry:
    """Compile the function of integers that `write` gives, unless this or an earlier process has done so."""
    if numba.config.DISABLE_JIT:
        raise Uncompilable("NUMBA_DISABLE_JIT is set")
    with global_compiler_lock, uncollected():
        if twin.key not in _entries:
            name, context = f"twin_{identity(frozenset(_WRITERS), symbol_for(twin))}", cpu_target.target_context
            cache = _cache(name) if twin.lasts else None
            kept = cache and cache.read(
                context, lambda it: Entry(context.codegen().unserialize_library(it[0]), *it[1:])
            )
            _entries[twin.key] = entry = kept or _compile(_named(write(), name), twin, cache)
            twin.doubts[:] = entry.doubts
        return _entries[twin.key]


def _compile(function: Any, twin: Twin, cache: Any) -> Entry:
    from tdlab.jit.user.functions import explaining_failure

    integers = function.__code__.co_argcount
    with explaining_failure():
        callback: Any = CFunc(function, ((numba.int64,) * integers, numba.int64), {}, {"forceinline": True})
        compiled = callback._compile_uncached()
    library, code = compiled.library, compiled.library.get_llvm_str()
    allocates = bool(re.search(r"call .*@NRT_MemInfo_(alloc|new)", code))
    facts = compiled.fndesc.llvm_cfunc_wrapper_name, integers, allocates, twin.doubts
    entry = Entry(library, *facts)
    # A function that was not inlined has a name that other code could have too, in another process.
    names = re.findall(r'^define (?!internal|private).*?@"?([\w.]+)', code, re.MULTILINE)
    if cache and all(function.__qualname__ in name or re.match(r"_ZN5numba|NRT_|nrt_|\.dtor", name) for name in names):
        cache.write(library, lambda: (library.serialize_using_object_code(), *facts))
        with suppress(OSError):
            files = sorted(cache.path.parent.glob("twin_*.kernel"), key=lambda path: path.stat().st_mtime)
            for path in files[:-MOST_KEPT]:
                path.unlink()
    return entry


def _named(function: Any, name: str) -> Any:
    named = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    named.__qualname__ = name
    return named


def _cache(name: str) -> Any:
    with suppress(Exception):  # there is no folder to cache in
        return KernelCache(_named(_cache, name))
    return None
