"""Compiled kernels on disk. No fault here may stop a run: at worst the kernel is compiled again."""

import hashlib
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

from numba.core import caching, serialize
from numba.core.runtime import rtsys

from tdlab.io.files import replacing

DIGEST = hashlib.sha256().digest_size
TICK = 0.01  # seconds
OF_USERS = "twin_"  # begins the name of whatever holds a user's code
MOST_KEPT = 200  # of those files, as each edit makes another


class KernelCache(caching.FunctionCache):
    """One file for each name, under a checksum. Numba's own cache would run damaged machine code."""

    @property
    def path(self) -> Path:
        return Path(self.cache_path, f"{self._py_func.__qualname__}.kernel")

    def read(self, context: Any, rebuild: Callable[..., Any]) -> Any:
        with suppress(Exception):
            content = self.path.read_bytes()
            if content[:DIGEST] == hashlib.sha256(content[DIGEST:]).digest():
                rtsys.initialize(context)  # all that loading needs; Numba would first import its whole compiler
                return rebuild(pickle.loads(content[DIGEST:]))
        return None

    def write(self, reduce: Callable[[], Any], library: Any = None) -> None:
        with suppress(Exception):
            is_users = self.path.name.startswith(OF_USERS)
            # A large array is held by its address.
            if library and (library.has_dynamic_globals or (is_users and not self._has_own_names(library))):
                return
            content = serialize.dumps(reduce())
            with replacing(self.path) as draft:
                draft.write_bytes(hashlib.sha256(content).digest() + content)
            files = self.path.parent.glob(f"{OF_USERS}*.kernel") if is_users else ()
            for path in sorted(files, key=lambda path: path.stat().st_mtime)[:-MOST_KEPT]:
                path.unlink()

    def _has_own_names(self, library: Any) -> bool:
        """A user's function that was not inlined has a name that other code could have too, in another process."""
        names = re.findall(r'^define (?!internal|private).*?@"?([\w.]+)', library.get_llvm_str(), re.MULTILINE)
        return all(self.path.stem in name or re.match(r"_ZN5numba|NRT_|nrt_|\.dtor", name) for name in names)

    def load_overload(self, signature: Any, context: Any) -> Any:
        return self.read(context, lambda reduced: self._impl.rebuild(context, reduced))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        def reduce() -> Any:
            *facts, environments = self._impl.reduce(compiled)
            # A user's function has no module to be found in, and needs none once it is inlined.
            return *facts, [each for each in environments if each.globals["__name__"] != "<dynamic>"]

        self.write(reduce, compiled.library)

    def time_uncompiled(self, more: float = 0.0) -> float:
        """The seconds that all processes have spent running it uncompiled, kept as a file's length."""
        tally = self.path.with_suffix(".uncompiled")
        with suppress(OSError):
            if more:
                with tally.open("ab") as file:
                    file.write(bytes(round(more / TICK)))
            return tally.stat().st_size * TICK
        return 0.0


def renamed(function: Any, name: str) -> Any:
    """A copy, as Numba takes the names of machine code and of cache files from the function's own."""
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__qualname__ = name
    return copy


def cache_named(name: str) -> KernelCache | None:
    """None if there is no folder to cache in, or Numba's cache has changed."""
    with suppress(Exception):
        return KernelCache(renamed(cache_named, name))
    return None
