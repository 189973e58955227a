"""Linear value functions."""

from typing import NamedTuple

from tdlab.engine.protocols import ActionValues, Mask, Roles, Shape
from tdlab.engine.values.rows import WIDEST, Row, stride
from tdlab.jit import Array, Fixed, Part, Record, part
from tdlab.jit.vectors import load, plus_scaled, store


@part
class Encoded(NamedTuple):
    """The features of every state."""

    entries: Array  # [run, state, entry], or [state, entry] where all runs share them
    width: int
    per_run: bool
    few: Fixed  # for a few tilings, as long as `width`: loops over them unroll, and each amount is 1

    def active(self) -> int:
        return len(self.few) or self.width

    def entry(self, run: Record, state: int, k: int) -> Record:
        return self.entries[(run.first_row * self.per_run + state) * self.active() + k]


@part
class Linear(NamedTuple):
    """Q(s, a) = w[a] . x(s), or V(s) = w . x(s)."""

    weights: Array  # [copy, run, feature, column]
    copy: int  # where this copy begins
    x: Encoded
    features: int
    by_action: Fixed  # empty for V
    shape: Shape
    mask: Mask
    rows: Array  # [3, padded action]: a blank one, then room for each copy's latest

    def roles(self, run: Record) -> Roles:
        return Roles(self, self, False)

    def cell(self, run: Record, state: int, action: int) -> int:
        return self.feature(run, state, action, 0)[0]  # for tiles, that of the first tiling

    def active(self) -> int:
        return self.x.active()

    def feature(self, run: Record, state: int, action: int, k: int) -> tuple[int, float]:
        entry = self.x.entry(run, state, k)
        feature = run.index * self.features + entry.feature
        cell = feature * stride(self.shape) + action if len(self.by_action) else feature
        return self.copy + cell, 1.0 if len(self.x.few) else entry.amount

    def value(self, run: Record, state: int, action: int) -> float:
        total = 0.0
        for k in range(self.active()):
            cell, x = self.feature(run, state, action, k)
            total += self.weights[cell] * x
        return total

    def add(self, run: Record, state: int, action: int, amount: float) -> None:
        for k in range(self.active()):
            cell, x = self.feature(run, state, action, k)
            self.weights[cell] += amount * x

    def row(self, run: Record, state: int) -> ActionValues:
        first = stride(self.shape) * (2 if self.copy else 1)
        for i in range(0, stride(self.shape), WIDEST):
            total = load(self.rows, i, self.shape.width)
            for k in range(self.active() if len(self.by_action) else 0):
                cell, x = self.feature(run, state, i, k)
                total = plus_scaled(total, load(self.weights, cell, self.shape.width), x)
            store(self.rows, first + i, total)
        return self.mask.restrict(Row(self.shape, self.rows, first), state)

    def at_copy(self, copy: int) -> Part:
        return Linear(self.weights, copy, self.x, self.features, self.by_action, self.shape, self.mask, self.rows)
