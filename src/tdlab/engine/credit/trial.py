"""No credit at all, for trying a policy out in one run."""

from typing import NamedTuple

import numpy as np

from tdlab.engine.learner import Learner
from tdlab.engine.runs import STEP_FIELDS, Step, write_step
from tdlab.jit import Array, Record, part

TALLY = np.dtype([("terminations", "i8"), ("discounted", "f8"), ("discount", "f8")])
FOOTPRINT = np.dtype([*STEP_FIELDS, ("elapsed", "i8")], align=True)


@part
class NoCredit(NamedTuple):
    tally: Array  # [1], of TALLY
    gamma: float
    trail: Array  # [step], of FOOTPRINT: the first steps
    trail_points: Array  # [step, state or next state, dimension]
    points: Array  # the observations' own, where states are continuous
    dimensions: int

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        tally = self.tally[0]
        tally.terminations += step.terminated
        tally.discounted += tally.discount * step.reward
        tally.discount = tally.discount * self.gamma if tally.discount > 1e-100 else 0.0  # tiny floats are slow
        if run.steps < len(self.trail):
            write_step(self.trail[run.steps], step)
            self.trail[run.steps].elapsed, size = run.steps - run.episode_began, self.dimensions
            for d in range(size):
                self.trail_points[2 * run.steps * size + d] = self.points[step.state * size + d]
                self.trail_points[(2 * run.steps + 1) * size + d] = self.points[step.next_state * size + d]

    def close(self, learner: Learner, run: Record) -> None:
        self.tally[0].discount = 1.0

    def is_sound(self) -> bool:
        return True
