"""Planning from remembered steps."""

import math
from typing import NamedTuple

import numpy as np

from tdlab.engine.credit.one_step import OneStep
from tdlab.engine.learner import Learner
from tdlab.engine.runs import SPAN, Step, below, learning_draws
from tdlab.jit import Array, Fixed, Record, part
from tdlab.jit.vectors import select

PAIR = np.dtype([("state", "i8"), ("action", "i8")])
MEMORY = np.dtype([("times", "f8"), ("reward", "f8"), ("next_state", "i8"), ("terminated", "?")], align=True)


@part
class Planning(NamedTuple):
    """Dyna (Sutton and Barto 8.2): after each real step, `updates` more from pairs tried before.

    The model counts each pair's outcomes. In a world with no chance it keeps only the latest, as the book's does.
    """

    one_step: OneStep
    updates: int
    tried: Array  # [run, pair], in order of first visit
    known: Array  # [run]: how many of those there are
    memories: Array  # [run, state, column, slot]
    pairs: int
    columns: int
    slots: int
    few: Fixed  # as long as `slots`, if that is small, so that loops over them unroll
    certain: bool

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        self.remember(run, step)
        for update in range(self.updates + 1):
            self.one_step.assign(learner, run, self.imagine(learner, run) if update else step)

    def close(self, learner: Learner, run: Record) -> None:
        pass

    def is_sound(self) -> bool:
        tried, times = self.tried[0, : self.known[0]], self.memories["times"][0]
        listed = np.zeros(times.shape[:2], bool)
        listed[tried["state"], tried["action"] if self.columns > 1 else 0] = True
        is_whole = (times >= 0).all() and (times % 1 == 0).all()
        return bool(listed.sum() == self.known[0] and (listed == (times[..., 0] > 0)).all() and is_whole)

    def first_slot(self, run: Record, state: int, action: int) -> int:
        pair = (run.first_row + state) * self.columns + (action if self.columns > 1 else 0)
        return pair * (len(self.few) or self.slots)

    def in_use(self, first: int) -> int:
        """How many of a pair's slots to look at: all of a few, and otherwise up to the first empty one."""
        slots = len(self.few) or 1
        while not len(self.few) and slots < self.slots and self.memories[first + slots - 1].times:
            slots += 1
        return slots

    def remember(self, run: Record, step: Step) -> None:
        first = self.first_slot(run, step.state, step.action)
        if self.memories[first].times == 0:
            pair = self.tried[run.index * self.pairs + self.known[run.index]]
            pair.state, pair.action = step.state, step.action
            self.known[run.index] += 1
        found, fewest = first, math.inf
        for i in range(self.in_use(first)):  # if the outcome is new, an empty slot or else the rarest gives way
            memory = self.memories[first + i]
            is_same = (memory.next_state == step.next_state) & (memory.terminated == step.terminated)
            times = select(is_same & (memory.times > 0), -1.0, memory.times)
            found, fewest = select(times < fewest, first + i, found), min(times, fewest)
        chosen = self.memories[found]
        chosen.next_state, chosen.terminated = step.next_state, step.terminated
        chosen.times += 1
        chosen.reward = step.reward if self.certain else chosen.reward + (step.reward - chosen.reward) / chosen.times

    def imagine(self, learner: Learner, run: Record) -> Step:
        for_pair, for_outcome = learning_draws(run)
        pair = self.tried[run.index * self.pairs + below(for_pair, self.known[run.index])]
        slot = first = self.first_slot(run, pair.state, pair.action)
        times, outcomes = 0.0, self.in_use(first)
        for i in range(outcomes):
            times += self.memories[first + i].times
        threshold = times * (for_outcome / SPAN)
        for i in range(outcomes - 1):  # to the end, as the CPU could not predict where to stop
            threshold -= self.memories[first + i].times
            slot += threshold >= 0
        memory = self.memories[slot]
        next_state, next_action = memory.next_state, 0
        if learner.target.looks_ahead():
            next_action = learner.act(run, next_state, learning_draws(run)[0])
        return Step(pair.state, pair.action, memory.reward, next_state, next_action, memory.terminated)
