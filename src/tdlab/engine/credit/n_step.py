"""n-step returns (Sutton and Barto 7), and with lam < 1 truncated lambda-returns (12.3)."""

from typing import NamedTuple

from tdlab.engine.credit.one_step import move_if_bounded
from tdlab.engine.credit.window import Window
from tdlab.engine.learner import Learner
from tdlab.engine.protocols import Roles
from tdlab.engine.runs import Step, read_step
from tdlab.jit import Record, part


@part
class NStep(NamedTuple):
    window: Window
    n: int
    lam: float
    sampled: bool  # the book's plain form: the action taken stands for them all

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        self.window.push(learner, run, step)
        if self.window.length(run) == self.n:
            self.release(learner, run, 1)

    def close(self, learner: Learner, run: Record) -> None:
        if self.window.length(run):
            self.release(learner, run, self.window.length(run))

    def is_sound(self) -> bool:
        return self.window.holds_at_most(self.n - 1)

    def release(self, learner: Learner, run: Record, updates: int) -> None:
        """Work out the returns from the newest step back, then update the oldest steps in order."""
        q, steps, length = learner.values.roles(run), self.window.in_order(run), self.window.length(run)
        later = steps.waiting(length - 1)
        later.v_next = v_next = learner.v_next(q, run, read_step(later))
        for age in range(length - 2, -1, -1):
            v_next = self.through(learner, q, run, later, v_next)
            later = steps.waiting(age)
            later.v_next = v_next
        for age in range(updates):
            oldest = steps.waiting(age)
            step = read_step(oldest)
            move_if_bounded(learner, q, run, step, learner.td_error(q.learner, run, step, oldest.v_next), oldest.mu)
        self.window.drop(run, updates)

    def through(self, learner: Learner, q: Roles, run: Record, waiting: Record, v_next: float) -> float:
        """v + lam * c * (G - q), the return from a waiting step's state on."""
        g = learner.objective.backup(run, read_step(waiting), v_next)
        if self.sampled and self.lam == 1.0:
            return g
        v = learner.target.bootstrap(q, run, waiting.state, waiting.action)
        taken = v if self.sampled else q.learner.value(run, waiting.state, waiting.action)
        return v + self.lam * learner.correction.carry(learner, run, read_step(waiting), waiting.mu) * (g - taken)
