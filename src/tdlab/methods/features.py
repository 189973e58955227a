"""The choices for `features=`: tiles, bins, cosines, a network, or the user's own linear features."""

import dataclasses
import itertools
import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from tdlab.engine.values import encoders
from tdlab.errors import NO_BOUND, InputError, count, flag, number
from tdlab.jit import Array, Part, bind, fixed
from tdlab.methods.choices import Spelled
from tdlab.methods.value_functions import LINEAR, NETWORK
from tdlab.usercode.twin import UserCode

MOST_TILES, MOST_COSINES = 1 << 20, 100_000
CELLS = 300  # of one default tiling, over the states that occur
ROOM = 10  # where there is no bound, default tiles reach this many times the usual range past it


class Encoding(NamedTuple):
    """What the engine needs to know of a set of features."""

    encoder: Part  # None where `entries` are given
    size: int
    norm: float  # about x . x, by which alpha is divided
    ones: Any  # weights that make every value 1; None if none are known
    entries: Any = None  # [state, entry]

    def encode(self, points: Array) -> Array:
        """The active features of each point, shaped [point, entry]."""
        entries = np.zeros((len(points), self.encoder.width), encoders.ENTRY)
        if len(points):
            from tdlab.engine.worlds.observations import encode_all

            bind(encode_all, self.encoder, np.ascontiguousarray(points, float), entries)(len(points))
        return entries


def is_bounded(low: Array, high: Array) -> Array:
    """For each dimension, whether it runs from one finite number up to another."""
    return (low > -NO_BOUND) & (low < high) & (high < NO_BOUND)


def _as_written(bounds: Array) -> list[float]:
    """Bounds as their author wrote them: 0.6, and not single precision's 0.6000000238."""
    with np.errstate(over="ignore"):
        return [float(str(np.float32(x))) if x == np.float32(x) else x for x in bounds]


@dataclass(frozen=True, kw_only=True)
class Bounded(Spelled):
    """Features that are laid over a range of states, from `low` to `high` in each dimension."""

    kind = LINEAR
    trace = "dutch"  # the default kind of trace
    like_a_table = False  # whether that default is "accumulating" instead, once the user gives alpha
    binary = True  # whether every feature is 0 or 1
    has_cells = False  # whether a state's first active feature names its cell, in which visits can be counted
    low: Any = None
    high: Any = None

    def __str__(self) -> str:
        fields = sorted(vars(self).items(), key=lambda field: field[0] in ("low", "high"))
        return f"{self.word}({', '.join(f'{name}={value}' for name, value in fields if value is not None)})"

    def within(self, low: Array, high: Array) -> Self:
        """A copy in which any bound that the user left out is taken from `low` and `high`."""
        chosen = [_as_written(usual) if own is None else own for own, usual in ((self.low, low), (self.high, high))]
        try:
            low, high = [np.broadcast_to(np.asarray(bound, float), low.shape) for bound in chosen]
        except TypeError, ValueError:
            raise InputError(f"{self.word} needs one low and one high for each of {len(low)} dimensions") from None
        for d in np.flatnonzero(~is_bounded(low, high)):
            raise InputError(
                f"{self.word} needs finite bounds, and dimension {d} runs from {low[d]:g} to {high[d]:g}; "
                "give low= and high="
            )
        return replace(self, low=tuple(low.tolist()), high=tuple(high.tolist()))

    def axes(self, tiles: Any = 1) -> Array:
        axes = np.zeros(len(self.low), encoders.AXIS)
        if np.size(tiles) not in (1, len(axes)):
            raise InputError(f"{self.word} needs one count, or one for each of {len(axes)} dimensions, not {tiles}")
        axes["low"], axes["span"], axes["tiles"] = self.low, np.subtract(self.high, self.low), tiles
        return axes

    def tiled(self, tilings: int, tiles: Any, most: int) -> Encoding:
        axes = self.axes(tiles)
        needed = math.prod(int(along) + (tilings > 1) for along in axes["tiles"])
        size = min(needed, most // tilings)
        # Single precision can put a point just short of a tile's edge. Adding 1e-6 keeps it in that tile.
        shifts = np.outer(range(tilings), range(1, 2 * len(axes), 2)) % tilings / tilings + 1e-6
        encoder = encoders.Tilings(
            tilings, axes, shifts.T.copy(), size, size < needed, fixed(tilings * (tilings <= 32))
        )
        return Encoding(encoder, size * tilings, tilings, 1 / tilings)


def _counts(name: str, value: Any) -> Any:
    """One count, or a tuple with one for each dimension."""
    several = np.array(value, object).ndim
    return tuple(count(name, each, 1, 1 << 30) for each in value) if several else count(name, value, 1, 1 << 30)


@dataclass(frozen=True)
class Tiles(Bounded):
    """Tile coding: several grids, each shifted a little. A state's value is the sum of one weight from each grid.

    Args:
        tilings: How many grids.
        tiles: How many tiles a grid has along each dimension: one number, or one for each dimension. By default 8, or
            where states are continuous, enough to tell apart those that occur in a short spell of random play.
        size: The most tiles in all. If more are needed, they are hashed, so that some share a weight.
        low: Where each dimension begins. By default it comes from the environment.
        high: Where each dimension ends, likewise.

    Example:
        >>> agent = td.Sarsa("MountainCar-v0", features=td.Tiles(tilings=8, tiles=8), alpha=0.3, epsilon=0.05)
    """

    word, trace, has_cells = "tiles", "replacing", True
    tilings: int = 8
    tiles: Any = None
    size: int = MOST_TILES

    def __post_init__(self) -> None:
        tilings = count("tilings", self.tilings, 1, 4096)
        tiles = None if self.tiles is None else _counts("tiles", self.tiles)
        vars(self).update(tilings=tilings, tiles=tiles, size=count("size", self.size, tilings, 1 << 31))

    def within(self, low: Array, high: Array) -> Self:
        return replace(super().within(low, high), tiles=self.tiles or 8)

    def resolving(self, points: Array, low: Array, high: Array) -> Self:
        """A copy with the same number of tiles across the usual range of these points, however wide the bounds."""
        first, last = np.quantile(points, [0.02, 0.98], axis=0)
        usual = np.where(last > first, last - first, np.ptp(points, axis=0))
        room = ROOM * np.where(usual > 0, usual, 1.0)
        low, high = np.where(low > -NO_BOUND, low, first - room), np.where(high < NO_BOUND, high, last + room)
        bounded = self.within(low, high)
        span, across = np.subtract(bounded.high, bounded.low), np.clip(CELLS ** (1 / len(usual)), 4, 32)
        distinct = np.array([len(np.unique(column)) for column in points.T])
        tiles = np.where(usual > 0, np.minimum(across, distinct - 1) * span / np.where(usual > 0, usual, 1), across)
        return replace(bounded, tiles=np.clip(tiles.round(), 1, 1 << 30).astype(int).tolist())

    def encoding(self) -> Encoding:
        return self.tiled(self.tilings, self.tiles, self.size)


@dataclass(frozen=True)
class Aggregate(Bounded):
    """State aggregation: the states are divided by one grid, and all those in a cell share one value.

    Args:
        bins: How many equal cells lie along each dimension: one number, or one for each dimension.
        low: Where each dimension begins. By default it comes from the environment.
        high: Where each dimension ends, likewise.

    Example:
        >>> agent = td.Sarsa("MountainCar-v0", features=td.Aggregate(bins=20))
    """

    word, like_a_table, has_cells = "aggregate", True, True
    bins: Any = 10

    def __post_init__(self) -> None:
        vars(self)["bins"] = _counts("bins", self.bins)

    def encoding(self) -> Encoding:
        encoding = self.tiled(1, self.bins, 1 << 30)
        if encoding.encoder.hashed:
            raise InputError(f"{self.bins} bins in each of {len(self.low)} dimensions are too many; try tiles")
        return encoding


@dataclass(frozen=True)
class Fourier(Bounded):
    """The Fourier basis: a feature cos(pi * c . x) for every vector c of whole numbers from 0 to `order`.

    x is the state, scaled to lie between 0 and 1. Each weight's step size is in proportion to 1 / |c|.

    Args:
        order: The highest frequency. There are (order + 1) ** dimensions features.
        low: Where each dimension begins. By default it comes from the environment.
        high: Where each dimension ends, likewise.

    Example:
        >>> agent = td.Sarsa("MountainCar-v0", features=td.Fourier(order=5))
    """

    word, binary = "fourier", False
    order: int = 3

    def __post_init__(self) -> None:
        vars(self)["order"] = count("order", self.order, 1)

    def encoding(self) -> Encoding:
        size = (self.order + 1) ** len(self.low)
        if size > MOST_COSINES:
            raise InputError(f"order {self.order} makes {size:,} cosines, and the limit is {MOST_COSINES:,}; try tiles")
        lengths = np.linalg.norm(list(itertools.product(range(self.order + 1), repeat=len(self.low))), axis=1)
        gains = np.maximum(lengths, 1) ** -0.5
        encoder = encoders.Cosines(size, self.axes(), self.order, gains, np.zeros(size, complex))
        return Encoding(encoder, size, float(gains @ gains), np.arange(size) == 0)


@dataclass(frozen=True)
class MLP(Bounded):
    """A small, fully connected neural network.

    A one-step method trains it by Adam on remembered steps, and `alpha` is Adam's learning rate. With `lam`, `n`, Monte
    Carlo, a game or `replay=0` it learns from each step as it comes, and `alpha` means what it does for a table.

    Args:
        hidden: The size of each hidden layer.
        batch: How many remembered steps one update draws.
        replay: How many of the latest steps are remembered.
        every: How many steps pass between updates.
        warm_up: How many steps pass before the first update.
        target_every: How many steps pass between copies into the target network, which gives next states' values.
        norm: Whether to bring each hidden layer to mean 0 and variance 1.
        scale: The unit of its outputs. By default it follows from the returns in a short spell of random play.
        bits: The precision of its weights: 32 or 64.
        low: The input that is scaled to -1, in each dimension. By default it comes from the environment.
        high: The input that is scaled to 1, likewise.

    Example:
        >>> agent = td.QLearning("CartPole-v1", features=td.MLP(hidden=(32, 32)), double=True)
    """

    word, kind, trace, binary = "mlp", NETWORK, "accumulating", False
    hidden: Any = (64, 64)
    _: dataclasses.KW_ONLY
    batch: Any = None
    replay: Any = None
    every: Any = None
    warm_up: Any = None
    target_every: Any = None
    norm: bool = True
    scale: Any = None
    bits: int = 32

    def __post_init__(self) -> None:
        sizes = np.array(self.hidden, object).ravel()
        vars(self)["hidden"] = tuple(count("a hidden layer's size", n, 1, 4096) for n in sizes)
        for name in "batch", "replay", "every", "warm_up", "target_every":
            if (given := getattr(self, name)) is not None:
                vars(self)[name] = count(name, given, int(name != "replay"), 4096 if name == "batch" else 1 << 30)
        vars(self)["norm"] = flag("norm", self.norm)
        if self.bits not in (32, 64):
            raise InputError(f"bits must be 32 or 64, not {self.bits!r}")
        if self.scale is not None:
            vars(self)["scale"] = number("scale", self.scale, 1e-100, 1e100)

    def encoding(self) -> Encoding:
        return Encoding(encoders.Centred(len(self.low), self.axes()), len(self.low), 1.0, None)


@dataclass(frozen=True, eq=False)
class Linear:
    """Your own linear features: a value is the dot product of the weights with the state's feature vector.

    Args:
        x: A (states, features) matrix, dense or sparse, or a function from an observation to its vector.
        weights: The initial weights.
        scale: Divide `alpha` by the largest x . x, so that it means what it does for a table.

    Example:
        >>> x = np.column_stack([np.ones(7), np.arange(7)])  # a straight line over the walk's seven cells
        >>> agent = td.TD("random-walk", features=td.Linear(x), alpha=0.1)
    """

    kind, trace, like_a_table = LINEAR, "dutch", True
    x: Any
    weights: Any = None
    scale: bool = True
    code: UserCode = field(init=False, repr=False)

    def __post_init__(self) -> None:
        flag("scale", self.scale)
        object.__setattr__(self, "code", UserCode(str(self)))

    def __str__(self) -> str:
        return f"linear({getattr(self.x, '__name__', None) or 'x'.join(map(str, np.shape(self.x)))})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Linear) or str(self) != str(other):
            return False
        same = self.x is other.x or not (callable(self.x) or (self.matrix() != other.matrix()).nnz)
        return same and self.scale == other.scale and np.array_equal(self.weights, other.weights)

    def __hash__(self) -> int:
        return hash(str(self))

    @property
    def binary(self) -> bool:
        return not callable(self.x) and bool(np.isin(self.x.data, [0, 1]).all())

    def matrix(self, states: int | None = None) -> Any:
        from scipy.sparse import csr_array, issparse

        try:
            matrix = csr_array(self.x if issparse(self.x) else np.asarray(self.x, float), dtype=float)
            sound = (
                matrix.ndim == 2 and matrix.shape[0] == (states or matrix.shape[0]) and np.isfinite(matrix.data).all()
            )
        except TypeError, ValueError:
            sound = False
        if not sound or not matrix.data.any():
            raise InputError(
                f"linear features must be finite numbers, not all 0, with a row for each of {states} states"
            )
        return matrix

    def encoding(self) -> Encoding:
        matrix = self.matrix()
        lengths = np.diff(matrix.indptr)
        entries = np.zeros((len(lengths), lengths.max()), encoders.ENTRY)
        filled = np.arange(lengths.max()) < lengths[:, None]
        entries["feature"][filled], entries["amount"][filled] = matrix.indices, matrix.data
        return self.described(None, matrix)._replace(entries=entries)

    def described(self, encoder: Part, sample: Any) -> Encoding:
        """The `Encoding`, with its size and scale worked out from `sample`, the features of some states."""
        sums = sample.sum(axis=1)
        ones = 1 / sums[0] if np.ptp(sums) == 0 and sums[0] else None
        norm = float((sample * sample).sum(axis=1).max()) if self.scale else 1.0
        return Encoding(encoder, sample.shape[1], norm, ones)


@dataclass(frozen=True, eq=False)
class Stacked(Linear):
    """A matrix of features for each run of a batch. They are alike in all but their entries."""

    entries: Any = None  # [run, state, entry]

    @classmethod
    def of(cls, first: Linear, encodings: Any) -> Self:
        return cls(first.x, first.weights, first.scale, np.stack([each.entries for each in encodings]))

    def encoding(self) -> Encoding:
        return super().encoding()._replace(entries=self.entries)


Features = Tiles | Aggregate | Fourier | MLP | Linear
