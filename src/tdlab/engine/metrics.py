"""Metrics measure a run's true error for a study's curves. Learning never reads them."""

import math
from typing import NamedTuple

from tdlab.engine.learner import Learner
from tdlab.engine.protocols import Policy, Values
from tdlab.engine.values.rows import Outlook
from tdlab.jit import Array, Part, Record, part


@part
class NoMetric(NamedTuple):
    def read_at(self, learner: Learner, run: Record, point: int) -> None:
        pass


@part
class RMSError(NamedTuple):
    """The RMS difference from the true values of some states."""

    estimate: "FromStates | FromActions"
    states: Array
    truth: Array
    centred: bool  # differential values are fixed only up to a constant
    readings: Array  # [run, point]
    points: int

    def read_at(self, learner: Learner, run: Record, point: int) -> None:
        total = squares = 0.0
        for i in range(len(self.states)):
            error = self.estimate.state_value(learner.values, run, self.states[i]) - self.truth[i]
            error += learner.objective.common_value(run)
            total += error
            squares += error * error
        mean = total / len(self.states) if self.centred else 0.0
        self.readings[run.index * self.points + point] = math.sqrt(max(squares / len(self.states) - mean * mean, 0.0))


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
