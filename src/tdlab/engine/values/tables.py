"""Tables, masks, and double learning."""

from typing import Any, NamedTuple

import numpy as np

from tdlab.engine.protocols import ActionValues, Mask, Roles, Shape
from tdlab.engine.runs import learning_draws
from tdlab.engine.values.rows import Row, Scanned, Sum, stride
from tdlab.jit import Array, Part, Record, part
from tdlab.jit.vectors import at_least, largest, replaced

SCAN = np.dtype([("highest", "f8"), ("greedy", "i8")])


@part
class Unmasked(NamedTuple):
    def restrict(self, row: ActionValues, state: int) -> ActionValues:
        return row


@part
class AllLegal(NamedTuple):
    """The same for narrow rows, whose legal actions then need no looking for."""

    legal: int  # a bit for each

    def restrict(self, row: Any, state: int) -> ActionValues:
        highest = row.best()
        return Scanned(row.shape, row, highest, at_least(row.vector(0), highest), self.legal)


@part
class Masked(NamedTuple):
    barred: Array  # [state, padded action]: -inf where illegal, else 0

    def restrict(self, row: ActionValues, state: int) -> ActionValues:
        return Sum(row.shape, row, Row(row.shape, self.barred, state * stride(row.shape)), 1.0)  # type: ignore[return-value]


def _roles(self: Part, run: Record) -> Roles:
    return Roles(self, self, False)


def _value(self: Part, run: Record, state: int, action: int) -> float:
    return self.weights[self.cell(run, state, action)]


def _add(self: Part, run: Record, state: int, action: int, amount: float) -> None:
    self.weights[self.cell(run, state, action)] += amount


def _active(self: Part) -> int:
    return 1


def _feature(self: Part, run: Record, state: int, action: int, k: int) -> tuple[int, float]:
    return self.cell(run, state, action), 1.0


@part
class ActionTable(NamedTuple):
    """Q(s, a)."""

    weights: Array  # [copy, run, state, padded action]
    copy: int  # where this copy begins
    shape: Shape
    mask: Mask

    roles, value, add, active, feature = _roles, _value, _add, _active, _feature  # type: ignore[misc]

    def cell(self, run: Record, state: int, action: int) -> int:
        return self.copy + (run.first_row + state) * stride(self.shape) + action

    def row(self, run: Record, state: int) -> ActionValues:
        return self.mask.restrict(Row(self.shape, self.weights, self.cell(run, state, 0)), state)

    def at_copy(self, copy: int) -> Part:
        return ActionTable(self.weights, copy, self.shape, self.mask)


@part
class ScannedTable(NamedTuple):
    """Q(s, a), with each row's greedy actions kept ready. A lone run is bound by how soon it knows its next action."""

    weights: Array
    table: Part
    scans: Array  # [run, state]
    legal: int

    roles, value = _roles, _value  # type: ignore[misc]

    def cell(self, run: Record, state: int, action: int) -> int:
        return self.table.cell(run, state, action)

    def row(self, run: Record, state: int) -> ActionValues:
        scan = self.scans[run.first_row + state]
        return Scanned(self.table.shape, self.table.row(run, state), scan.highest, scan.greedy, self.legal)

    def add(self, run: Record, state: int, action: int, amount: float) -> None:
        new = self.table.value(run, state, action) + amount
        # Changed in the register, because loading a vector just after storing a part of it stalls the CPU.
        row, scan = replaced(self.table.row(run, state).vector(0), action, new), self.scans[run.first_row + state]
        scan.highest = highest = largest(row)
        scan.greedy = at_least(row, highest)
        self.weights[self.cell(run, state, action)] = new


@part
class StateTable(NamedTuple):
    """V(s): one value, whatever the action. Its rows show a policy only which actions are legal."""

    weights: Array  # [run, state]
    blank: ActionValues
    mask: Mask

    roles, value, add, active, feature = _roles, _value, _add, _active, _feature  # type: ignore[misc]

    def cell(self, run: Record, state: int, action: int) -> int:
        return run.first_row + state

    def row(self, run: Record, state: int) -> ActionValues:
        return self.mask.restrict(self.blank, state)


@part
class Double(NamedTuple):
    """Two sets of weights. Actions follow their mean, and a coin picks which one learns (Sutton and Barto 6.7)."""

    first: Part
    second: Part

    def value(self, run: Record, state: int, action: int) -> float:
        return (self.first.value(run, state, action) + self.second.value(run, state, action)) / 2

    def row(self, run: Record, state: int) -> ActionValues:
        return Sum(self.first.shape, self.first.row(run, state), self.second.row(run, state), 0.5)  # type: ignore[return-value]

    def roles(self, run: Record) -> Roles:
        learner = (learning_draws(run)[0] & 1) * self.second.copy
        return Roles(self.first.at_copy(learner), self.first.at_copy(self.second.copy - learner), True)
