"""The Python side of a user's feature function."""

from typing import Any

import numpy as np

from tdlab.engine.values.encoders import Computed
from tdlab.errors import InputError
from tdlab.jit import Array
from tdlab.jit.user.entries import entry_for
from tdlab.methods.features import Linear
from tdlab.runtime.callbacks.base import Caller
from tdlab.runtime.layout import Layout
from tdlab.usercode.twin import Twin, floats_at


class FeatureCaller(Caller):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout.callbacks)
        self.features, self.memory = layout.settings.features, layout.memory
        low, high = layout.env.finite_bounds()
        points = np.random.default_rng(0).uniform(low, high, (100, len(low)))
        sample = Linear([self.features.x(point) for point in points]).matrix(len(points))
        self.dimensions, self.size = len(low), sample.shape[1]
        self.twin = self.refresh()
        plain = layout.callbacks.expose(self.callback(None))
        self.part = Computed(self.size, plain, plain)
        if self.twin:
            self.plain_part, checked = self.part, layout.callbacks.expose(self.callback(self.twin))
            self.part = Computed(self.size, self.twin.address, checked)
        self.encoding = self.features.described(self.part, sample)

    def is_stale(self) -> bool:
        return self.refresh() is not self.twin

    def refresh(self) -> Twin | None:
        def write(twin: Twin) -> Any:
            from tdlab.jit.user.simulators import write_features

            return write_features(twin, self.features.x, self.dimensions, self.size)

        read = self.features.x, self.dimensions, self.size
        return self.features.code.twin(read, lambda twin: entry_for(twin, lambda: write(twin)))

    def callback(self, twin: Twin | None) -> Any:
        def callback(point: int, entries: int) -> int:
            try:
                given, out = floats_at(point, self.dimensions).copy(), floats_at(entries, 2 * self.size)
                if twin is None:
                    out[1::2] = self.in_python(given)
                else:
                    out[1::2] = twin.repeat(
                        lambda: twin.function.ctypes(point, entries) or out[1::2].copy(),
                        lambda: self.in_python(given),
                        lambda: f"{self.features} of {given.tolist()}",
                    )
                out.view(np.int64)[::2] = range(self.size)
            except BaseException as error:
                self.errors.append(error)
                self.memory["runs"]["last_episode"] = -1  # halts the loop before it learns from this step
            return 0

        return callback

    def in_python(self, point: Array) -> Array:
        x = np.asarray(self.features.x(point.copy()), float)
        if x.shape != (self.size,) or not np.isfinite(x).all():
            raise InputError(f"the features of {point.tolist()} must be {self.size} finite numbers")
        return x
