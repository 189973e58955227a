"""The forward view: credit that waits for n steps, or for the end of the episode."""

from typing import NamedTuple

import numpy as np

from tdlab.engine.learner import Learner, bounded
from tdlab.engine.one_step import move_if_bounded
from tdlab.engine.runs import STEP_FIELDS, Step, read_step, write_step
from tdlab.engine.targets import SAMPLED
from tdlab.engine.values import Roles
from tdlab.jit import Array, Record, part

# `rest` is the return from the next state on, and `weight` the importance of the update.
WAITING = np.dtype([*STEP_FIELDS, ("mu", "f8"), ("rest", "f8"), ("weight", "f8")], align=True)
LIGHTEST = 1e-300  # a return with less weight is skipped, as 1 / weight could overflow


@part
class Window(NamedTuple):
    """The steps whose updates are still to come."""

    ring: Array  # [run, slot]
    slots: int  # a power of two

    def waiting(self, run: Record, age: int) -> Record:
        """Age 0 is the oldest."""
        return self.ring[run.index * self.slots + (run.oldest + age & self.slots - 1)]

    def push(self, learner: Learner, run: Record, step: Step) -> None:
        newest = self.waiting(run, run.held)
        write_step(newest, step)
        newest.mu = learner.mu(run, step)
        run.held += 1


@part
class NStep(NamedTuple):
    """n-step returns (Sutton and Barto 7), and with lam < 1 truncated lambda-returns (12.3)."""

    window: Window
    n: int
    lam: float

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        self.window.push(learner, run, step)
        if run.held == self.n:
            self.release(learner, run, 1)

    def close(self, learner: Learner, run: Record) -> None:
        if run.held:
            self.release(learner, run, run.held)

    def release(self, learner: Learner, run: Record, updates: int) -> None:
        """Work out the returns from the newest step back, then update the oldest steps in order."""
        q = learner.values.roles(run)
        later = self.window.waiting(run, run.held - 1)
        later.rest = rest = learner.v_next(q, run, read_step(later))
        for age in range(run.held - 2, -1, -1):
            rest = self.through(learner, q, run, later, rest)
            later = self.window.waiting(run, age)
            later.rest = rest
        for age in range(updates):
            oldest = self.window.waiting(run, age)
            move_if_bounded(learner, q, run, read_step(oldest), oldest.rest, oldest.mu)
        run.oldest += updates
        run.held -= updates

    def through(self, learner: Learner, q: Roles, run: Record, waiting: Record, rest: float) -> float:
        """v + lam * c * (G - q), the return from a waiting step's state on."""
        g = learner.objective.backup(run, waiting.reward, rest)
        sampled = learner.correction.kind == SAMPLED  # the book's plain form: the action taken stands for them all
        if sampled and self.lam == 1.0:
            return g
        v = learner.target.bootstrap(q, run, waiting.state, waiting.action)
        taken = v if sampled else q.learner.value(run, waiting.state, waiting.action)
        return v + self.lam * learner.carry(run, read_step(waiting), waiting.mu) * (g - taken)


@part
class WholeEpisode(NamedTuple):
    """Monte Carlo (Sutton and Barto 5). Off-policy, a return is weighted by the product of pi / mu along it."""

    window: Window
    last_updated: Array  # [cell]: the step at which; empty for every-visit
    weighted: bool  # importance sampling: weighted, or ordinary

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        if run.held == self.window.slots:
            self.close(learner, run)
        self.window.push(learner, run, step)

    def close(self, learner: Learner, run: Record) -> None:
        if not run.held:
            return
        q = learner.values.roles(run)
        rest, ratio = learner.v_next(q, run, read_step(self.window.waiting(run, run.held - 1))), 1.0
        for age in range(run.held - 1, -1, -1):
            waiting = self.window.waiting(run, age)
            c = learner.carry(run, read_step(waiting), waiting.mu)
            waiting.rest, waiting.weight = rest, ratio if learner.target.own_action_is_given() else ratio * c
            rest, ratio = learner.objective.backup(run, waiting.reward, rest), ratio * c
        for age in range(run.held):
            waiting = self.window.waiting(run, age)
            if self.counts(q, run, waiting) and bounded(run, waiting.reward, self.stake(q, run, waiting)):
                self.average_in(learner, q, run, waiting)
        run.held = 0

    def stake(self, q: Roles, run: Record, waiting: Record) -> float:
        return waiting.weight * (1.0 + abs(waiting.rest)) + abs(q.learner.value(run, waiting.state, waiting.action))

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
            learner.move(q, run, read_step(waiting), scale * waiting.rest, times, times)
