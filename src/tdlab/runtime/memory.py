"""The arrays that a batch of runs changes, by name, so that they can be saved, restored and grown."""

import math
from typing import Any

import numpy as np

from tdlab.errors import require_room
from tdlab.jit import Array

CACHE_LINE = 64
LARGE = 1 << 26  # bytes; a larger array is taken over rather than copied


class Memory(dict[str, Array]):
    def __init__(self, earlier: dict[str, Array] | None = None) -> None:
        self.earlier = earlier or {}
        self.scratch_size = 0

    def claim(self, name: str, shape: tuple[int, ...], dtype: Any = np.float64, fill: Any = None) -> Array:
        """A new array, which begins with whatever an earlier one of this name held."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        is_table = name == "weights" and len(shape) == 4
        what = f"a table of {shape[-2]:,} rows" if is_table else f"what this method keeps ({name.replace('_', ' ')})"
        require_room(what, self.size + size)
        earlier = self.earlier.pop(name, None)
        if earlier is not None and size > LARGE and (earlier.shape, earlier.dtype) == (shape, dtype):
            self[name] = np.ascontiguousarray(earlier)
            return self[name]
        block = np.zeros(size + CACHE_LINE, np.uint8)
        skip = -block.ctypes.data % CACHE_LINE  # so that no row straddles two lines
        array = self[name] = block[skip : skip + size].view(dtype).reshape(shape)
        if fill is not None:
            array[...] = fill
        if earlier is not None:
            array[tuple(map(slice, earlier.shape))] = earlier
        return array

    def scratch(self, name: str, shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
        """An array to work in, which is not saved."""
        array = Memory().claim(name, shape, dtype)
        self.scratch_size += array.nbytes
        return array

    @property
    def size(self) -> int:
        return self.scratch_size + sum(array.nbytes for array in self.values())
