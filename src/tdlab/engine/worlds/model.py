"""Environments as the loop sees them: `reset` gives a state; `step` gives next state, reward and terminated."""

import math
from typing import NamedTuple

import numpy as np

from tdlab.engine.runs import SPAN, acting_draws, below
from tdlab.jit import Array, Fixed, Part, Record, inline, part
from tdlab.jit.vectors import as_int64, prefetch, select

OUTCOME = np.dtype([("reward", "f8"), ("next_state", "i4"), ("terminated", "?")], align=True)
SLOT = np.dtype([("keep", "u4"), ("alias", "u4")])
PER_LINE = 64 // OUTCOME.itemsize


@part
class Even(NamedTuple):
    """Lists of one length whose entries are equally likely."""

    length: Fixed
    ahead: Fixed  # lines of the CPU's cache to fetch early, where it cannot hold them all

    def sample(self, which: int, draw: int) -> int:
        return which * len(self.length) + below(draw, len(self.length)) if len(self.length) > 1 else which

    def expect(self, which: int, entries: Array) -> None:
        for line in range(len(self.ahead)):
            prefetch(entries, which * len(self.length) + line * PER_LINE)


@part
class Alias(NamedTuple):
    """Lists of any length and odds, each sampled in constant time by Walker's alias method."""

    first: Array
    slots: Array

    def sample(self, which: int, draw: int) -> int:
        scaled = draw * (self.first[which + 1] - self.first[which])
        slot = self.first[which] + (scaled >> 32)
        return select(scaled & SPAN - 1 < self.slots[slot].keep, slot, as_int64(self.slots[slot].alias))

    def expect(self, which: int, entries: Array) -> None:
        """In a large model, each of the three reads of a sample would wait for memory in turn."""
        prefetch(self.slots, self.first[which])
        prefetch(entries, self.first[which])


def fill_aliases(pinned: Part) -> None:
    """Top up each slot that holds less than the mean odds of its list from one that holds more. Uses up `odds`."""
    (first, slots), odds = pinned[0]
    for which in range(len(first) - 1):
        giver, end = first[which], first[which + 1]
        for slot in range(first[which], end):
            short = slot
            while short <= slot and odds[short] < 1.0 and slots[short].alias == short:
                while giver < end and odds[giver] <= 1.0:
                    giver += 1
                if giver == end:  # short by rounding alone
                    break
                slots[short].keep, slots[short].alias = int(odds[short] * SPAN), giver
                odds[giver] -= 1.0 - odds[short]
                short = giver


@part
class Model(NamedTuple):
    outcomes: Array
    chances: Part  # a list for each pair
    actions: int
    starts: Array
    start_chances: Alias

    def reset(self, run: Record, draw: int) -> int:
        return self.starts[self.start_chances.sample(0, draw)]

    def step(self, run: Record, state: int, action: int, draw: int) -> tuple[int, float, bool]:
        self.chances.expect(state * self.actions + action, self.outcomes)
        outcome = self.outcomes[self.chances.sample(state * self.actions + action, draw)]
        self.chances.expect(outcome.next_state * self.actions, self.outcomes)
        return as_int64(outcome.next_state), outcome.reward, outcome.terminated

    def failed(self, run: Record) -> bool:
        return False


@inline
def phase_at(changes: Array, steps: int) -> int:
    """The number of the world in which this step, counted from 1, is taken."""
    phase = 0
    while phase < len(changes) and changes[phase] < steps:
        phase += 1
    return phase


@part
class Changing(NamedTuple):
    """Several models as one, in which each has its own block of states."""

    stacked: "Model | Noisy"
    states: int
    changes: Array
    starts: Array
    start_chances: Alias  # a list for each model

    def reset(self, run: Record, draw: int) -> int:
        return self.starts[self.start_chances.sample(phase_at(self.changes, run.steps + 1), draw)]

    def step(self, run: Record, state: int, action: int, draw: int) -> tuple[int, float, bool]:
        return self.stacked.step(run, phase_at(self.changes, run.steps + 1) * self.states + state, action, draw)

    def failed(self, run: Record) -> bool:
        return False


@part
class Noisy(NamedTuple):
    """A model with Gaussian noise on its rewards."""

    model: Model
    deviations: Array  # [state, action]

    def reset(self, run: Record, draw: int) -> int:
        return self.model.reset(run, draw)

    def step(self, run: Record, state: int, action: int, draw: int) -> tuple[int, float, bool]:
        next_state, reward, terminated = self.model.step(run, state, action, draw)
        deviation = self.deviations[state * self.model.actions + action]
        if deviation:
            radius, angle = acting_draws(run)
            reward += deviation * math.sqrt(-2 * math.log((radius + 0.5) / SPAN)) * math.cos(math.tau * angle / SPAN)
        return next_state, reward, terminated

    def failed(self, run: Record) -> bool:
        return False
