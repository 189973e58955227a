"""Metrics measure a run for a study's curves. Learning never reads them."""

import math
from typing import NamedTuple

import numpy as np

from tdlab.engine.learner import Learner
from tdlab.engine.protocols import Metric, Policy, Roles, Values
from tdlab.engine.runs import Step
from tdlab.engine.values.rows import Outlook
from tdlab.engine.worlds.model import phase_at
from tdlab.jit import Array, Part, Record, part
from tdlab.jit.vectors import quotient

# `latest` is the discounted return of the latest episode so far, and `finished` the sum of those before it.
SUMS = np.dtype([(name, "f8") for name in ("regret", "finished", "latest", "discount")])
NEGLIGIBLE = 1e-100  # a smaller discount would soon be a denormal number, which is slow


@part
class NoMetric(NamedTuple):
    def read_at(self, learner: Learner, run: Record, point: int) -> None:
        pass


@part
class Both(NamedTuple):
    first: Metric
    second: Metric

    def read_at(self, learner: Learner, run: Record, point: int) -> None:
        self.first.read_at(learner, run, point)
        self.second.read_at(learner, run, point)


@part
class RMSError(NamedTuple):
    """The RMS difference from the true values of the world in force."""

    estimate: "FromStates | FromActions"
    states: Array  # those that count in any world
    truth: Array  # [world, place in states]; NaN where it does not count
    changes: Array
    visits: Array  # [run, state]: the states' weights; empty if they are equal
    centred: bool  # differential values are fixed only up to a constant
    readings: Array  # [run, point]
    points: int

    def read_at(self, learner: Learner, run: Record, point: int) -> None:
        weights = total = squares = 0.0
        first = phase_at(self.changes, run.steps) * len(self.states)
        for i in range(len(self.states)):
            state, truth = self.states[i], self.truth[first + i]
            if truth == truth:
                weight = self.visits[run.first_row + state] if len(self.visits) else 1.0
                error = self.estimate.state_value(learner.values, run, state) - truth
                error += learner.objective.common_value(run)
                weights += weight
                total += weight * error
                squares += weight * error * error
        mean = quotient(total, weights) if self.centred else 0.0
        self.readings[run.index * self.points + point] = math.sqrt(max(quotient(squares, weights) - mean * mean, 0.0))


@part
class Tally(NamedTuple):
    """A recorder of the measures that need every step, and the metric that reads them. It leaves practice out."""

    sums: Array  # [run]
    gamma: float
    shortfalls: Array  # [world, state, action]: v*(s) - q*(s, a); empty if unwanted, as `visits` may be
    pairs: int
    actions: int
    changes: Array
    visits: Array  # [run, state]
    readings: Array  # [run, point]
    points: int

    def saw_step(self, run: Record, step: Step) -> None:
        if run.practising:
            return
        sums = self.sums[run.index]
        if run.steps == run.episode_began:
            sums.finished += sums.latest
            sums.latest, sums.discount = 0.0, 1.0
        sums.latest += sums.discount * step.reward
        sums.discount = sums.discount * self.gamma if sums.discount > NEGLIGIBLE else 0.0
        if len(self.shortfalls):
            first = phase_at(self.changes, run.steps + 1) * self.pairs
            sums.regret += self.shortfalls[first + step.state * self.actions + step.action]
        if len(self.visits):
            self.visits[run.first_row + step.state] += 1

    def saw_update(self, q: Roles, run: Record, step: Step, v_next: float, target: float, alpha: float) -> None:
        pass

    def saw_result(self, q: Roles, run: Record, step: Step) -> None:
        pass

    def read_at(self, learner: Learner, run: Record, point: int) -> None:
        sums, reading = self.sums[run.index], self.readings[run.index * self.points + point]
        reading.regret, reading.finished, reading.latest = sums.regret, sums.finished, sums.latest


@part
class FromStates(NamedTuple):
    def state_value(self, values: Values, run: Record, state: int) -> float:
        return values.value(run, state, 0)


@part
class FromActions(NamedTuple):
    policy: Policy

    def state_value(self, values: Values, run: Record, state: int) -> float:
        row = values.row(run, state)
        return self.policy.expectation(Outlook(row, row, False), run, state)


def read_all(pinned: Part, point: int) -> None:
    """For curves by step, where every run reaches a point at once."""
    metric, learner, runs = pinned[0]
    for lane in range(len(runs)):
        metric.read_at(learner, runs[lane], point)
