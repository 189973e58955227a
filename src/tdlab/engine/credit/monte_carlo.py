"""Monte Carlo (Sutton and Barto 5). Off-policy, a return is weighted by the product of pi / mu along it."""

from typing import NamedTuple

from tdlab.engine.credit.window import Window
from tdlab.engine.learner import Learner, bounded
from tdlab.engine.protocols import Roles
from tdlab.engine.runs import Step, read_step
from tdlab.jit import Array, Record, part

LIGHTEST = 1e-300  # a return with less weight is skipped, as 1 / weight could overflow


@part
class WholeEpisode(NamedTuple):
    window: Window
    last_updated: Array  # [cell]: the step at which; empty for every-visit
    weighted: bool  # importance sampling: weighted, or ordinary

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        if self.window.length(run) == self.window.slots:
            self.close(learner, run)
        self.window.push(learner, run, step)

    def close(self, learner: Learner, run: Record) -> None:
        length = self.window.length(run)
        if not length:
            return
        q, steps = learner.values.roles(run), self.window.in_order(run)
        v_next, ratio = learner.v_next(q, run, read_step(steps.waiting(length - 1))), 1.0
        for age in range(length - 1, -1, -1):
            waiting = steps.waiting(age)
            c = learner.correction.carry(learner, run, read_step(waiting), waiting.mu)
            waiting.v_next, waiting.weight = v_next, ratio if learner.target.own_action_is_given() else ratio * c
            v_next, ratio = learner.objective.backup(run, read_step(waiting), v_next), ratio * c
        for age in range(length):
            waiting = steps.waiting(age)
            if self.counts(q, run, waiting) and bounded(run, waiting.reward, self.stake(q, run, waiting)):
                self.average_in(learner, q, run, waiting)
        self.window.drop(run, length)

    def is_sound(self) -> bool:
        return self.window.holds_at_most(self.window.slots)

    def stake(self, q: Roles, run: Record, waiting: Record) -> float:
        return waiting.weight * (1.0 + abs(waiting.v_next)) + abs(q.learner.value(run, waiting.state, waiting.action))

    def counts(self, q: Roles, run: Record, waiting: Record) -> bool:
        if len(self.last_updated) == 0:
            return True
        cell = q.learner.cell(run, waiting.state, waiting.action)
        first_visit = self.last_updated[cell] != run.steps
        self.last_updated[cell] = run.steps
        return first_visit

    def average_in(self, learner: Learner, q: Roles, run: Record, waiting: Record) -> None:
        """Weighted sampling counts a return `weight` times (5.8). Ordinary sampling scales it, and counts it once."""
        scale, times = (1.0, waiting.weight) if self.weighted else (waiting.weight, 1.0)
        if times > LIGHTEST:
            waiting.reward *= scale
            step = read_step(waiting)
            learner.move(q, run, step, learner.td_error(q.learner, run, step, scale * waiting.v_next), times, times)
