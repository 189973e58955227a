"""Users' compiled functions as the loop holds them, by address or inlined, and their cache on disk."""

import ctypes
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.ccallback import CFunc
from numba.core.registry import cpu_target

from tdlab.jit.cache import OF_USERS, cache_named, renamed
from tdlab.jit.generators import Generator
from tdlab.jit.inlined import Inlined, inlined
from tdlab.jit.kernels import compiling, identity
from tdlab.jit.user.symbols import symbol_for
from tdlab.usercode.reading import Uncompilable
from tdlab.usercode.twin import Twin

# Outside the engine and this package, this holds code that is compiled with the user's.
_WRITERS = frozenset([str(Path(__file__).parents[2] / "envs/enumeration/script.py")])
_entries: dict[str, "Entry"] = {}
_known_to_compile: set[str] = set()


class Entry:
    def __init__(self, library: Any, name: str, integers: int, allocates: bool, doubts: dict[int, str]) -> None:
        self.library, self.allocates, self.doubts = library, allocates, doubts
        self.address = library.get_pointer_to_function(name)
        self.ctypes = ctypes.CFUNCTYPE(*[ctypes.c_int64] * (integers + 1))(self.address)


def entry_for(twin: Twin, write: Callable[[], Callable[..., int]]) -> Entry:
    """Compile the function of integers that `write` gives, unless this or an earlier process has done so."""
    if numba.config.DISABLE_JIT:
        raise Uncompilable("NUMBA_DISABLE_JIT is set")
    with compiling():
        if twin.key not in _entries:
            name, context = _name(twin), cpu_target.target_context
            cache = cache_named(name) if twin.lasts else None
            kept = cache and cache.read(
                context, lambda it: Entry(context.codegen().unserialize_library(it[0]), *it[1:])
            )
            _entries[twin.key] = entry = kept or _compile(renamed(write(), name), twin, cache)
            twin.doubts |= entry.doubts
        return _entries[twin.key]


def _compile(function: Any, twin: Twin, cache: Any) -> Entry:
    from tdlab.jit.user.functions import explaining_failure

    integers = function.__code__.co_argcount
    with explaining_failure():
        callback: Any = CFunc(function, ((numba.int64,) * integers, numba.int64), {}, {})
        compiled = callback._compile_uncached()
    library = compiled.library
    allocates = bool(re.search(r"call .*@NRT_MemInfo_(alloc|new)", library.get_llvm_str()))
    facts = compiled.fndesc.llvm_cfunc_wrapper_name, integers, allocates, twin.doubts
    entry = Entry(library, *facts)
    if cache:
        cache.write(lambda: (library.serialize_using_object_code(), *facts), library)
    return entry


def inlined_for(twin: Twin, samples: tuple[Any, ...]) -> Inlined:
    """The twin's function, once this or an earlier process has shown that it compiles for a tuple like this."""
    kinds = [Generator() if isinstance(each, np.random.Generator) else numba.typeof(each) for each in samples]
    with compiling():
        if (name := _name(twin, kinds)) not in _known_to_compile:
            _show_that_it_compiles(twin, kinds, cache_named(name) if twin.lasts else None)
            _known_to_compile.add(name)
    return inlined(twin.function, twin.key, twin.lasts)


def _show_that_it_compiles(twin: Twin, kinds: list[Any], cache: Any) -> None:
    from tdlab.jit.user.functions import explaining_failure

    if doubts := cache and cache.read(cpu_target.target_context, dict):
        twin.doubts |= doubts
        return
    with explaining_failure():
        twin.function.compile((numba.types.Tuple(kinds),))
    if cache:
        cache.write(lambda: twin.doubts)


def _name(twin: Twin, *facts: Any) -> str:
    return OF_USERS + identity(_WRITERS, (symbol_for(twin), *facts))
