"""From a point to its features. An encoder writes `width` entries, each a feature's index and amount."""

import math
from typing import NamedTuple

import numpy as np

from tdlab.jit import Array, Fixed, Record, inline, part
from tdlab.jit.foreign import address, call

ENTRY = np.dtype([("feature", "i8"), ("amount", "f8")])
AXIS = np.dtype([("low", "f8"), ("span", "f8"), ("tiles", "i8")])
_MIX = 0x2545F4914F6CDD1D


@inline
def along(axis: Record, x: float) -> float:
    """From 0 to 1. A point past a bound counts as on it, so that no feature ever vanishes."""
    return min(max((x - axis.low) / axis.span, 0.0), 1.0)


@part
class Tilings(NamedTuple):
    """Tile coding (Sutton and Barto 9.5.4). Tiling t is shifted by t * (1, 3, 5, ...) / width of a tile."""

    width: int
    axes: Array
    shifts: Array  # [axis, tiling]
    size: int  # of one tiling; where it has more tiles than this, they are hashed
    hashed: bool
    few: Fixed  # as long as `width`, if that is small, so that loops over it unroll

    def encode(self, points: Array, first: int, entries: Array, out: int) -> None:
        width = len(self.few) or self.width
        for tiling in range(width):
            entries[out + tiling].feature, entries[out + tiling].amount = 0, 1.0
        for d in range(len(self.axes)):
            axis = self.axes[d]
            last = axis.tiles - (width == 1)
            x, radix = min(along(axis, points[first + d]) * axis.tiles, last), _MIX if self.hashed else last + 1
            for tiling in range(width):
                tile = int(x + self.shifts[d * width + tiling])
                entries[out + tiling].feature = entries[out + tiling].feature * radix + tile
        for tiling in range(width if self.hashed else 0):
            tile = entries[out + tiling].feature
            entries[out + tiling].feature = (
                ((tile ^ tile >> 29) * 0x5851F42D4C957F2D >> 33) & 0x7FFFFFFF
            ) * self.size >> 31
        for tiling in range(width):
            entries[out + tiling].feature += tiling * self.size


@part
class Cosines(NamedTuple):
    """The Fourier basis (9.5.2): cos(pi * c . x) for every c, as the real parts of products of one wave per axis."""

    width: int
    axes: Array
    order: int
    gains: Array  # [feature]
    waves: Array  # [feature], complex

    def encode(self, points: Array, first: int, entries: Array, out: int) -> None:
        self.waves[0], done = 1.0, 1
        for d in range(len(self.axes)):
            angle = math.pi * along(self.axes[d], points[first + d])
            turn = complex(math.cos(angle), math.sin(angle))
            for k in range(done * self.order):
                self.waves[done + k] = self.waves[k] * turn
            done *= self.order + 1
        for k in range(self.width):
            entries[out + k].feature, entries[out + k].amount = k, self.waves[k].real * self.gains[k]


@part
class Centred(NamedTuple):
    """The point itself, with its bounds at -1 and 1."""

    width: int
    axes: Array

    def encode(self, points: Array, first: int, entries: Array, out: int) -> None:
        for d in range(self.width):
            axis, entry = self.axes[d], entries[out + d]
            entry.feature, entry.amount = d, 2 * (points[first + d] - axis.low) / axis.span - 1


@part
class Computed(NamedTuple):
    """The user's function, compiled or not. If it fails, Python raises the error once the loop returns."""

    width: int
    compiled: int  # (point, entries) -> 0, or -1 on failure
    in_python: int

    def encode(self, points: Array, first: int, entries: Array, out: int) -> None:
        places = address(points) + 8 * first, address(entries) + 16 * out
        if call(self.compiled, places) < 0:
            call(self.in_python, places)
