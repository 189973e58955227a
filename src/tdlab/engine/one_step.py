"""One-step credit, from real steps and from remembered ones.

A credit part `assigns` each step's error to estimates, and `closes` an episode.
"""

from typing import NamedTuple

import numpy as np

from tdlab.engine.learner import Learner, bounded
from tdlab.engine.runs import SPAN, Step, below, learning_draws
from tdlab.engine.values import Roles
from tdlab.jit import Array, Fixed, Record, inline, part

PAIR = np.dtype([("state", "i8"), ("action", "i8")])
MEMORY = np.dtype([("times", "f8"), ("reward", "f8"), ("next_state", "i8"), ("terminated", "?")], align=True)


@inline
def move_if_bounded(learner: Learner, q: Roles, run: Record, step: Step, rest: float, mu: float) -> None:
    """For updates that can overshoot: under features, importance weights, corrected returns or an average reward."""
    estimate = q.learner.value(run, step.state, step.action)
    if bounded(run, step.reward, abs(learner.objective.backup(run, step.reward, rest)) + abs(estimate)):
        learner.move(q, run, step, rest, learner.own_weight(run, step, mu), 1.0)


@part
class OneStep(NamedTuple):
    stable: Fixed  # not empty where updates cannot blow up: discounted, unweighted and on a table

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        q = learner.values.roles(run)
        v_next = learner.v_next(q, run, step)
        if len(self.stable):
            learner.move(q, run, step, v_next, 1.0, 1.0)
        else:
            move_if_bounded(learner, q, run, step, v_next, learner.mu(run, step))

    def close(self, learner: Learner, run: Record) -> None:
        pass


@part
class NoCredit(NamedTuple):
    """Learns nothing, for trying a policy out. `run.held` counts the episodes that terminate."""

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        run.held += step.terminated

    def close(self, learner: Learner, run: Record) -> None:
        pass


@part
class Planning(NamedTuple):
    """Dyna (Sutton and Barto 8.2): after each real step, `updates` more from pairs tried before.

    The model counts each pair's outcomes. In a deterministic world that is the book's, and it is right in others too.
    """

    one_step: OneStep
    updates: int
    tried: Array  # [run, pair], in order of first visit
    memories: Array  # [run, state, column, slot]
    pairs: int
    columns: int
    slots: int

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        self.remember(run, step)
        for update in range(self.updates + 1):
            self.one_step.assign(learner, run, self.imagine(learner, run) if update else step)

    def close(self, learner: Learner, run: Record) -> None:
        pass

    def first_slot(self, run: Record, state: int, action: int) -> int:
        return ((run.first_row + state) * self.columns + (action if self.columns > 1 else 0)) * self.slots

    def remember(self, run: Record, step: Step) -> None:
        first = self.first_slot(run, step.state, step.action)
        chosen = self.memories[first]
        if chosen.times == 0:
            pair = self.tried[run.index * self.pairs + run.held]
            pair.state, pair.action = step.state, step.action
            run.held += 1
        for slot in range(first, first + self.slots):
            memory = self.memories[slot]
            if memory.times == 0 or (memory.next_state == step.next_state and memory.terminated == step.terminated):
                chosen = memory
                break
            if memory.times < chosen.times:  # with no slot free, the rarest outcome gives way
                chosen = memory
        chosen.next_state, chosen.terminated = step.next_state, step.terminated
        chosen.times += 1
        chosen.reward += (step.reward - chosen.reward) / chosen.times

    def imagine(self, learner: Learner, run: Record) -> Step:
        for_pair, for_outcome = learning_draws(run)
        pair = self.tried[run.index * self.pairs + below(for_pair, run.held)]
        slot, times = self.first_slot(run, pair.state, pair.action), 0.0
        for i in range(self.slots):
            times += self.memories[slot + i].times
        threshold = times * (for_outcome / SPAN)
        while threshold >= self.memories[slot].times:
            threshold -= self.memories[slot].times
            slot += 1
        memory = self.memories[slot]
        next_state, next_action = memory.next_state, 0
        if learner.target.looks_ahead():
            next_action = learner.act(run, next_state, learning_draws(run)[0])
        return Step(pair.state, pair.action, memory.reward, next_state, next_action, memory.terminated)
