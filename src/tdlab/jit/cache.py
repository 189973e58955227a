"""Compiled kernels on disk. No fault here may stop a run: at worst the kernel is compiled again."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching, serialize
from numba.core.runtime import rtsys

from tdlab.io.files import replacing

DIGEST = hashlib.sha256().digest_size
TICK = 0.01  # seconds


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

    def write(self, library: Any, reduce: Callable[[], Any]) -> None:
        with suppress(Exception):
            if not library.has_dynamic_globals:  # a large array, which is held by its address
                content = serialize.dumps(reduce())
                with replacing(self.path) as draft:
                    draft.write_bytes(hashlib.sha256(content).digest() + content)

    def load_overload(self, signature: Any, context: Any) -> Any:
        return self.read(context, lambda reduced: self._impl.rebuild(context, reduced))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self.write(compiled.library, lambda: self._impl.reduce(compiled))

    def time_uncompiled(self, more: float = 0.0) -> float:
        """The seconds that all processes have spent running it uncompiled, kept as a file's length."""
        tally = self.path.with_suffix(".uncompiled")
        with suppress(OSError):
            if more:
                with tally.open("ab") as file:
                    file.write(bytes(round(more / TICK)))
            return tally.stat().st_size * TICK
        return 0.0
