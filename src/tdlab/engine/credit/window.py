"""The steps whose updates must wait for later ones."""

from typing import NamedTuple

import numpy as np

from tdlab.engine.learner import Learner
from tdlab.engine.runs import STEP_FIELDS, Step, write_step
from tdlab.jit import Array, Record, part

# `v_next` is the return from the next state on, and `weight` the importance of the update.
WAITING = np.dtype([*STEP_FIELDS, ("mu", "f8"), ("v_next", "f8"), ("weight", "f8")], align=True)
EXTENT = np.dtype([("length", "i8"), ("oldest", "i8")])


@part
class Window(NamedTuple):
    ring: Array  # [run, slot]
    slots: int  # a power of two
    extents: Array  # [run]

    def length(self, run: Record) -> int:
        return self.extents[run.index].length

    def waiting(self, run: Record, age: int) -> Record:
        """Age 0 is the oldest."""
        return self.ring[run.index * self.slots + (self.extents[run.index].oldest + age & self.slots - 1)]

    def push(self, learner: Learner, run: Record, step: Step) -> None:
        newest = self.waiting(run, self.length(run))
        write_step(newest, step)
        newest.mu = learner.mu(run, step)
        self.extents[run.index].length += 1

    def drop(self, run: Record, steps: int) -> None:
        self.extents[run.index].oldest += steps
        self.extents[run.index].length -= steps

    def holds_at_most(self, steps: int) -> bool:
        return bool(0 <= self.extents["length"][0] <= steps)
