"""The backward view: eligibility traces (Sutton and Barto 12), kept as a list of the cells that have one."""

from typing import NamedTuple

import numpy as np

from tdlab.engine.learner import Learner, bounded
from tdlab.engine.rows import stride
from tdlab.engine.runs import Step
from tdlab.engine.values import Roles
from tdlab.jit import Array, Record, part

ACCUMULATING, REPLACING, DUTCH = range(3)
TRACE = np.dtype([("cell", "i8"), ("z", "f8")])
FADED = 1e-14  # a smaller trace is dropped, which bounds the work per step whatever the table's size


@part
class Traces(NamedTuple):
    """Each trace z includes the step size of the visits that laid it, so that cells may have step sizes of their own.

    accumulating   z = gamma * lam * c * z + alpha
    replacing      z = alpha
    dutch          z = gamma * lam * c * z * (1 - alpha) + alpha, with the true online update (12.5)
    """

    lam: float
    kind: int
    traces: Array  # [run, slot]
    slots: int
    before: Array  # [run, padded action]: for dutch traces, the next state's values before the last update

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        q = learner.values.roles(run)
        table, cell = q.learner.weights, q.learner.cell(run, step.state, step.action)
        v_next, old = learner.v_next(q, run, step), table[cell]
        target = learner.objective.backup(run, step.reward, v_next)
        if not bounded(run, target - old):
            return
        c = learner.carry(run, step, learner.mu(run, step))
        weight = 1.0 if learner.target.own_action_is_given() else c
        alpha = learner.alpha.visit(run, cell, 1.0) * weight
        learner.witness.saw_update(q, run, step, v_next, target, alpha)

        anchor = self.swap_before(q, run, step, old) if self.kind == DUTCH else old
        z = self.fade_and_update(table, run, cell, learner.objective.gamma * self.lam * c, target - anchor)
        z = alpha + (z if self.kind == ACCUMULATING else z * (1 - alpha) if self.kind == DUTCH else 0.0)
        table[cell] += z * (target - anchor) - alpha * (old - anchor)
        newest = self.traces[run.index * self.slots + run.held]
        newest.cell, newest.z = cell, z
        run.held += 1

        learner.witness.saw_result(table[cell])
        learner.objective.settle(run, weight * (target - old))

    def close(self, learner: Learner, run: Record) -> None:
        run.held = 0

    def fade_and_update(self, table: Array, run: Record, visited: int, decay: float, error: float) -> float:
        """z *= decay, then Q += z * error, for every cell but `visited`, whose trace is taken out and returned."""
        first = kept = run.index * self.slots
        own = 0.0
        for slot in range(first, first + run.held):
            cell, z = self.traces[slot].cell, self.traces[slot].z * decay
            if cell == visited:
                own = z
            elif abs(z) > FADED:
                table[cell] += z * error
                self.traces[kept].cell, self.traces[kept].z = cell, z
                kept += 1
        run.held = kept - first
        return own

    def swap_before(self, q: Roles, run: Record, step: Step, now: float) -> float:
        """The book's Q_old for this step. The next state's values are kept to give the next step its own."""
        columns = stride(q.learner.row(run, step.state).shape)
        q_old = self.before[run.index * columns + step.action] if run.held else now
        for action in range(columns):
            self.before[run.index * columns + action] = q.learner.weights[q.learner.cell(run, step.next_state, action)]
        return q_old
