"""Two ways to fit linear state values that are stable off-policy."""

from typing import NamedTuple

from tdlab.engine.learner import Learner, bounded
from tdlab.engine.protocols import Schedule
from tdlab.engine.runs import Step
from tdlab.engine.values.linear import Linear
from tdlab.jit import Array, Record, part


@part
class GradientCorrection(NamedTuple):
    """TDC (Sutton and Barto 11.7).

    w += alpha * rho * (error * x - gamma * (v . x) * x_next)
    v += beta * rho * (error - v . x) * x
    """

    v: Linear
    beta: Schedule

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        q = learner.values.roles(run)
        v_next, mu = learner.v_next(q, run, step), learner.correction.mu(learner, run, step)
        rho = learner.own_weight(run, step, mu)
        backup, expected = learner.td_error(q.learner, run, step, v_next), self.v.value(run, step.state, 0)
        if bounded(run, step.reward, abs(backup.error) + abs(expected)):
            learner.move(q, run, step, backup, rho, 1.0)
            discount = 0.0 if step.terminated else learner.objective.discount(run, step.next_state)
            q.learner.add(run, step.next_state, 0, -learner.alpha.now(run, 0) * rho * discount * expected)
            self.v.add(run, step.state, 0, self.beta.now(run, 0) * rho * (backup.error - expected))

    def close(self, learner: Learner, run: Record) -> None:
        pass

    def is_sound(self) -> bool:
        return True


@part
class LeastSquares(NamedTuple):
    """LSTD (9.8): A += rho * x (x - gamma * x_next)^T and b += rho * reward * x. Python solves A w = b."""

    a: Array  # [feature, feature]
    b: Array

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        values = learner.values.roles(run).learner
        rho = learner.own_weight(run, step, learner.correction.mu(learner, run, step))
        discount = 0.0 if step.terminated else learner.objective.discount(run, step.next_state)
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

    def is_sound(self) -> bool:
        return True
