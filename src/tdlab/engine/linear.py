"""Linear value functions, and two ways to fit them that tables do not need."""

from typing import NamedTuple

from tdlab.engine.learner import Learner, bounded
from tdlab.engine.rows import WIDEST, Row, stride
from tdlab.engine.runs import Step
from tdlab.engine.values import Roles
from tdlab.jit import Array, Part, Record, part
from tdlab.jit.vectors import load, plus_scaled, store


@part
class Encoded(NamedTuple):
    """The features of every state."""

    entries: Array  # [run, state, entry], or [state, entry] where all runs share them
    width: int
    per_run: bool

    def entry(self, run: Record, state: int, k: int) -> Record:
        return self.entries[(run.first_row * self.per_run + state) * self.width + k]


@part
class Linear(NamedTuple):
    """Q(s, a) = w[a] . x(s), or V(s) = w . x(s)."""

    weights: Array  # [copy, run, feature, column]
    copy: int  # where this copy begins
    x: Encoded
    features: int
    by_action: bool
    shape: Part
    mask: Part
    rows: Array  # [3, padded action]: a blank one, then room for each copy's latest

    def roles(self, run: Record) -> Roles:
        return Roles(self, self, False)

    def cell(self, run: Record, state: int, action: int) -> int:
        return 0  # step sizes do not go by cell

    def active(self) -> int:
        return self.x.width

    def feature(self, run: Record, state: int, action: int, k: int) -> tuple[int, float]:
        entry = self.x.entry(run, state, k)
        feature = run.index * self.features + entry.feature
        return self.copy + (feature * stride(self.shape) + action if self.by_action else feature), entry.amount

    def value(self, run: Record, state: int, action: int) -> float:
        total = 0.0
        for k in range(self.active()):
            cell, x = self.feature(run, state, action, k)
            total += self.weights[cell] * x
        return total

    def nudge(self, run: Record, state: int, action: int, amount: float) -> None:
        for k in range(self.active()):
            cell, x = self.feature(run, state, action, k)
            self.weights[cell] += amount * x

    def row(self, run: Record, state: int) -> Part:
        first = stride(self.shape) * (2 if self.copy else 1)
        for i in range(0, stride(self.shape), WIDEST):
            total = load(self.rows, i, self.shape.width)
            for k in range(self.active() if self.by_action else 0):
                cell, x = self.feature(run, state, i, k)
                total = plus_scaled(total, load(self.weights, cell, self.shape.width), x)
            store(self.rows, first + i, total)
        return self.mask.restrict(Row(self.shape, self.rows, first), state)

    def at_copy(self, copy: int) -> Part:
        return Linear(self.weights, copy, self.x, self.features, self.by_action, self.shape, self.mask, self.rows)


@part
class GradientCorrection(NamedTuple):
    """TDC (Sutton and Barto 11.7), which is stable off-policy.

    w += alpha * rho * (error * x - gamma * (v . x) * x_next)
    v += beta * rho * (error - v . x) * x
    """

    v: Linear
    beta: Part

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        q = learner.values.roles(run)
        v_next, rho = learner.v_next(q, run, step), learner.own_weight(run, step, learner.mu(run, step))
        error = learner.objective.backup(run, step.reward, v_next) - q.learner.value(run, step.state, 0)
        expected = self.v.value(run, step.state, 0)
        if bounded(run, step.reward, abs(error) + abs(expected)):
            learner.move(q, run, step, v_next, rho, 1.0)
            discount = 0.0 if step.terminated else learner.objective.gamma
            q.learner.nudge(run, step.next_state, 0, -learner.alpha.now(run, 0) * rho * discount * expected)
            self.v.nudge(run, step.state, 0, self.beta.now(run, 0) * rho * (error - expected))

    def close(self, learner: Learner, run: Record) -> None:
        pass


@part
class LeastSquares(NamedTuple):
    """LSTD (9.8): A += rho * x (x - gamma * x_next)^T and b += rho * reward * x. Python solves A w = b."""

    a: Array  # [feature, feature]
    b: Array

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        values, rho = learner.values, learner.own_weight(run, step, learner.mu(run, step))
        discount = 0.0 if step.terminated else learner.objective.gamma
        for k in range(values.active()):
            i, x = values.feature(run, step.state, 0, k)
            self.b[i] += rho * step.reward * x
            for other in range(values.active()):
                j, now = values.feature(run, step.state, 0, other)
                self.a[i * len(self.b) + j] += rho * x * now
                j, after = values.feature(run, step.next_state, 0, other)
                self.a[i * len(self.b) + j] -= rho * x * discount * after

    def close(self, learner: Learner, run: Record) -> None:
        pass
