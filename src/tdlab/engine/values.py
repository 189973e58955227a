"""Value functions. `row` is what a policy chooses from; `roles` says who learns from a step and who judges it."""

from typing import NamedTuple

from tdlab.engine.rows import Row, Sum, best, mean_reaching, stride
from tdlab.engine.runs import learning_draws
from tdlab.jit import Array, Part, Record, part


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
        return mean_reaching(self.row, best(self.row), self.worth) if self.differ else best(self.row)


@part
class ActionTable(NamedTuple):
    """Q(s, a)."""

    weights: Array  # [copy, run, state, padded action]
    copy: int  # where this copy begins
    shape: Part
    mask: Part

    def cell(self, run: Record, state: int, action: int) -> int:
        return self.copy + (run.first_row + state) * stride(self.shape) + action

    def row(self, run: Record, state: int) -> Part:
        return self.mask.restrict(Row(self.shape, self.weights, self.cell(run, state, 0)), state)

    def roles(self, run: Record) -> Roles:
        return Roles(self, self, False)


@part
class StateTable(NamedTuple):
    """V(s): one value, whatever the action. Its rows show a policy only which actions are legal."""

    weights: Array  # [run, state]
    blank: Row
    mask: Part

    def cell(self, run: Record, state: int, action: int) -> int:
        return run.first_row + state

    def row(self, run: Record, state: int) -> Part:
        return self.mask.restrict(self.blank, state)

    def roles(self, run: Record) -> Roles:
        return Roles(self, self, False)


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
