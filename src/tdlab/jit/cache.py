"""Compiled kernels on disk. No fault here may stop a run: at worst the kernel is compiled again."""

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching, serialize
from numba.core.runtime import rtsys

from tdlab.io.files import replacing

DIGEST = hashlib.sha256().digest_size


class KernelCache(caching.FunctionCache):
    """One file for each name, under a checksum. Numba's own cache would run damaged machine code."""

    @property
    def path(self) -> Path:
        return Path(self.cache_path, f"{self._py_func.__qualname__}.kernel")

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            content = self.path.read_bytes()
            if content[:DIGEST] == hashlib.sha256(content[DIGEST:]).digest():
                rtsys.initialize(context)  # all that loading needs; Numba would first import its whole compiler
                return self._impl.rebuild(context, pickle.loads(content[DIGEST:]))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            if self._impl.check_cachable(compiled):
                content = serialize.dumps(self._impl.reduce(compiled))
                with replacing(self.path) as draft:
                    draft.write_bytes(hashlib.sha256(content).digest() + content)
