"""Value functions. `row` is what a policy chooses from; `roles` says who learns from a step and who judges it."""

from typing import NamedTuple

import numpy as np

from tdlab.engine.rows import Row, Scanned, Sum, mean_reaching, stride
from tdlab.engine.runs import learning_draws
from tdlab.jit import Array, Part, Record, part
from tdlab.jit.vectors import at_least, largest, replaced

SCAN = np.dtype([("highest", "f8"), ("greedy", "i8")])


@part
class Unmasked(NamedTuple):
    def restrict(self, row: Part, state: int) -> Part:
        return row


@part
class Masked(NamedTuple):
    barred: Array  # [state, padded action]: -inf where illegal, else 0

    def restrict(self, row: Part, state: int) -> Part:
        return Sum(row.shape, row, Row(row.shape, self.barred, state * stride(row.shape)), 1.0)


class Roles(NamedTuple):
    learner: Part  # is updated, and selects the next action
    judge: Part  # says what that action is worth
    differ: bool


@part
class Outlook(NamedTuple):
    """A next state as a target sees it."""

    row: Part
    worth: Part
    differ: bool

    def greedy_value(self) -> float:
        return mean_reaching(self.row, self.row.best(), self.worth) if self.differ else self.row.best()


def _roles(self: Part, run: Record) -> Roles:
    return Roles(self, self, False)


def _put(self: Part, run: Record, state: int, action: int, new: float) -> None:
    self.weights[self.cell(run, state, action)] = new


@part
class ActionTable(NamedTuple):
    """Q(s, a)."""

    weights: Array  # [copy, run, state, padded action]
    copy: int  # where this copy begins
    shape: Part
    mask: Part

    roles, put = _roles, _put  # type: ignore[misc]

    def cell(self, run: Record, state: int, action: int) -> int:
        return self.copy + (run.first_row + state) * stride(self.shape) + action

    def row(self, run: Record, state: int) -> Part:
        return self.mask.restrict(Row(self.shape, self.weights, self.cell(run, state, 0)), state)


@part
class ScannedTable(NamedTuple):
    """Q(s, a), with each row's greedy actions kept ready. A lone run is bound by how soon it knows its next action."""

    weights: Array
    table: Part
    scans: Array  # [run, state]
    legal: int

    def roles(self, run: Record) -> Roles:
        return Roles(self, self, False)

    def cell(self, run: Record, state: int, action: int) -> int:
        return self.table.cell(run, state, action)

    def row(self, run: Record, state: int) -> Part:
        scan = self.scans[run.first_row + state]
        return Scanned(self.table.shape, self.table.row(run, state), scan.highest, scan.greedy, self.legal)

    def put(self, run: Record, state: int, action: int, new: float) -> None:
        # Changed in the register, because loading a vector just after storing a part of it stalls the CPU.
        row, scan = replaced(self.table.row(run, state).vector(0), action, new), self.scans[run.first_row + state]
        scan.highest = highest = largest(row)
        scan.greedy = at_least(row, highest)
        self.table.put(run, state, action, new)


@part
class StateTable(NamedTuple):
    """V(s): one value, whatever the action. Its rows show a policy only which actions are legal."""

    weights: Array  # [run, state]
    blank: Row
    mask: Part

    roles, put = _roles, _put  # type: ignore[misc]

    def cell(self, run: Record, state: int, action: int) -> int:
        return run.first_row + state

    def row(self, run: Record, state: int) -> Part:
        return self.mask.restrict(self.blank, state)


@part
class Double(NamedTuple):
    """Two tables. Actions follow their mean, and a coin picks which one learns (Sutton and Barto 6.7)."""

    first: ActionTable
    second: ActionTable

    def row(self, run: Record, state: int) -> Part:
        return Sum(self.first.shape, self.first.row(run, state), self.second.row(run, state), 0.5)

    def roles(self, run: Record) -> Roles:
        weights, _, shape, mask = self.first
        learner = (learning_draws(run)[0] & 1) * self.second.copy
        judge = self.second.copy - learner
        return Roles(ActionTable(weights, learner, shape, mask), ActionTable(weights, judge, shape, mask), True)
