"""The backward view: eligibility traces (Sutton and Barto 12)."""

from typing import Any, NamedTuple

from tdlab.engine.learner import Learner, bounded
from tdlab.engine.protocols import LinearWeights
from tdlab.engine.runs import Step
from tdlab.engine.values.network import Gradients
from tdlab.jit import Array, Record, part

ACCUMULATING, REPLACING, DUTCH = range(3)
FADED = 1e-14  # a smaller trace is dropped, which bounds the work per step whatever the table's size
TIDY_EVERY = 16  # steps
CROWDED = 4  # once one cell in so many has a trace, it is quicker to fade them all


@part
class Traces(NamedTuple):
    """Each trace z includes the step size of the visits that laid it, so that cells may have step sizes of their own.

    z = gamma * lam * c * z + alpha * gradient of Q(s, a), and then w += error * z
    """

    lam: float
    z: "CellTraces | NetworkTraces"

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        q = learner.values.roles(run)
        v_next, target, old, error = learner.td_error(q.learner, run, step, learner.v_next(q, run, step))
        if not bounded(run, step.reward, error):
            return
        c = learner.c(run, step)
        weight = 1.0 if learner.target.own_action_is_given() else c
        alpha = learner.alpha.visit(run, q.learner.cell(run, step.state, step.action), 1.0) * weight
        learner.recorder.saw_update(q, run, step, v_next, target, alpha)
        decay = learner.objective.discount(run, step.state) * self.lam * c
        self.z.follow(q.learner, run, step, decay, alpha, target, old)
        learner.recorder.saw_result(q, run, step)
        learner.objective.update_average(run, old, weight * error)

    def close(self, learner: Learner, run: Record) -> None:
        self.z.wipe(run)

    def is_sound(self) -> bool:
        return self.z.is_sound()


@part
class NetworkTraces(NamedTuple):
    z: Gradients

    def follow(
        self, values: Any, run: Record, step: Step, decay: float, alpha: float, target: float, old: float
    ) -> None:
        z, weights = self.z.total, self.z.net.weights
        output, amount = values.output(run, step.state, step.action), values.unit_step(run, step.state, step.action)
        self.z.lower(abs(decay), FADED)
        for k in range(self.z.stretches()):
            for i in self.z.stretch(k):
                z[i] = z[i] * decay if abs(z[i]) > 1e-30 else 0.0  # tiny floats are slow
        if amount:
            self.z.accumulate(self.z.net, output, alpha * amount)
        for k in range(self.z.stretches()):
            for i in self.z.stretch(k):
                weights[i] += (target - old) * z[i]

    def wipe(self, run: Record) -> None:
        self.z.clear()

    def is_sound(self) -> bool:
        listed, levels = self.z.listed[0], self.z.levels
        return bool(
            listed >= 0 and sorted(self.z.inputs[:listed]) == levels.nonzero()[0].tolist() and listed <= len(levels)
        )


@part
class CellTraces(NamedTuple):
    """For linear values, kept as a list of the cells that have one. With this step's features x:

    accumulating   z += alpha * x
    replacing      z = alpha * x
    dutch          z += alpha * (1 - z . x) * x, with the true online update (12.5)
    """

    kind: int
    z: Array  # [cell]
    traced: Array  # [run, slot]: the cells whose z is not 0
    lengths: Array  # [run]: how many of those there are
    slots: int
    before: Array  # [run, action]: for dutch traces, the next state's values before the last update
    actions: int

    def follow(
        self, values: Any, run: Record, step: Step, decay: float, alpha: float, target: float, old: float
    ) -> None:
        anchor = self.swap_before(values, run, step, old) if self.kind == DUTCH else old
        self.fade(values.weights, run, decay, target - anchor)
        self.lay(values, run, step, alpha, target - anchor, old - anchor)

    def wipe(self, run: Record) -> None:
        for slot in range(self.lengths[run.index]):
            self.z[self.traced[run.index * self.slots + slot]] = 0.0
        self.lengths[run.index] = 0

    def is_sound(self) -> bool:
        return bool(
            0 <= self.lengths[0] <= self.slots and (self.traced[0, : self.lengths[0]] // self.z.size == 0).all()
        )

    def fade(self, weights: Array, run: Record, decay: float, error: float) -> None:
        """z *= decay, then w += z * error."""
        if run.steps % TIDY_EVERY == 0 or abs(decay) < 0.1:
            self.drop_faded(run, decay)
        first, length = run.index * self.slots, self.lengths[run.index]
        if CROWDED * length > self.slots:
            for cell in range(first, first + self.slots):  # in order, so that the CPU does several at once
                self.fade_one(weights, cell, decay, error)
        else:
            for slot in range(first, first + length):
                self.fade_one(weights, self.traced[slot], decay, error)

    def fade_one(self, weights: Array, cell: int, decay: float, error: float) -> None:
        self.z[cell] = z = self.z[cell] * decay
        weights[cell] += z * error

    def drop_faded(self, run: Record, decay: float) -> None:
        first = kept = run.index * self.slots
        for slot in range(first, first + self.lengths[run.index]):
            cell = self.traced[slot]
            if abs(self.z[cell] * decay) > FADED:
                self.traced[kept] = cell
                kept += 1
            else:
                self.z[cell] = 0.0
        self.lengths[run.index] = kept - first

    def lay(self, values: LinearWeights, run: Record, step: Step, alpha: float, error: float, drift: float) -> None:
        """Add this step's part of z, and of w += z * error - alpha * drift * x."""
        overlap = 0.0
        for k in range(values.active() if self.kind == DUTCH else 0):
            cell, x = values.feature(run, step.state, step.action, k)
            overlap += self.z[cell] * x
        for k in range(values.active()):
            cell, x = values.feature(run, step.state, step.action, k)
            added = alpha * x - self.z[cell] if self.kind == REPLACING and x else alpha * (1 - overlap) * x
            length = self.lengths[run.index]
            if length < self.slots:  # written either way, as the CPU could not predict whether the cell is new
                self.traced[run.index * self.slots + length] = cell
                self.lengths[run.index] = length + ((self.z[cell] == 0) & (added != 0))
            self.z[cell] += added
            values.weights[cell] += added * error - alpha * drift * x

    def swap_before(self, values: LinearWeights, run: Record, step: Step, now: float) -> float:
        """The book's Q_old for this step. The next state's values are kept to give the next step its own."""
        q_old = self.before[run.index * self.actions + step.action] if self.lengths[run.index] else now
        for action in range(self.actions):
            self.before[run.index * self.actions + action] = values.value(run, step.next_state, action)
        return q_old
