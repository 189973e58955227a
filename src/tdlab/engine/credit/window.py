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
class Queue(NamedTuple):
    """One run's steps, as they stand."""

    ring: Array
    first: int
    oldest: int
    last_slot: int

    def waiting(self, age: int) -> Record:
        """Age 0 is the oldest."""
        return self.ring[self.first + (self.oldest + age & self.last_slot)]


@part
class Window(NamedTuple):
    ring: Array  # [run, slot]
    slots: int  # a power of two
    extents: Array  # [run]

    def length(self, run: Record) -> int:
        return self.extents[run.index].length

    def in_order(self, run: Record) -> Queue:
        return Queue(self.ring, run.index * self.slots, self.extents[run.index].oldest, self.slots - 1)

    def push(self, learner: Learner, run: Record, step: Step) -> None:
        newest = self.in_order(run).waiting(self.length(run))
        self.extents[run.index].length += 1
        write_step(newest, step)
        newest.mu = learner.correction.mu(learner, run, step)

    def drop(self, run: Record, steps: int) -> None:
        self.extents[run.index].oldest += steps
        self.extents[run.index].length -= steps

    def holds_at_most(self, steps: int) -> bool:
        return bool(0 <= self.extents["length"][0] <= steps)
