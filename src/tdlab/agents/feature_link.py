"""The Python side of a user's feature function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tdlab.agents.features import Linear
from tdlab.agents.links import Link
from tdlab.engine.features import Computed
from tdlab.errors import InputError
from tdlab.jit import Array
from tdlab.usercode.twin import Twin, floats_at


class FeatureLink(Link):
    def __init__(self, features: Linear, dimensions: int, size: int, halt: Callable[[], None]) -> None:
        super().__init__()
        self.features, self.dimensions, self.size = features, dimensions, size
        self.twin = twin = self.refresh()

        def callback(point: int, entries: int) -> int:
            try:
                given, out = floats_at(point, dimensions).copy(), floats_at(entries, 2 * size)
                out[1::2] = (
                    self.in_python(given)
                    if twin is None
                    else twin.repeat(
                        lambda: twin.function.ctypes(point, entries) or out[1::2].copy(),
                        lambda: self.in_python(given),
                        lambda: f"{features} of {given.tolist()}",
                    )
                )
                out.view(np.int64)[::2] = range(size)
            except BaseException as error:
                self.errors.append(error)
                halt()  # before the loop learns from this step
            return 0

        in_python = self.expose(callback)
        self.encoder = Computed(size, twin.address if twin else in_python, in_python)

    def refresh(self) -> Twin | None:
        from tdlab.jit.user.simulators import compile_features

        given: Any = self.features.x, self.dimensions, self.size
        return self.features.code.twin(given, lambda twin: compile_features(twin, *given))

    def in_python(self, point: Array) -> Array:
        x = np.asarray(self.features.x(point.copy()), float)
        if x.shape != (self.size,) or not np.isfinite(x).all():
            raise InputError(f"the features of {point.tolist()} must be {self.size} finite numbers")
        return x
