"""Recorders see every step and update, so that a run can be shown exactly as it happened."""

from typing import NamedTuple

import numpy as np

from tdlab.engine.protocols import Roles
from tdlab.engine.runs import STEP_FIELDS, Step, write_step
from tdlab.engine.values.rows import first_best
from tdlab.jit import Array, Record, part

STEP = np.dtype([*STEP_FIELDS, ("episode_began", "i8")], align=True)
_NUMBERS = [(name, "f8") for name in ("v_next", "average_reward", "target", "alpha", "old", "new")]
UPDATE = np.dtype([*STEP_FIELDS, ("after_steps", "i8"), ("best_next", "i8"), *_NUMBERS], align=True)


@part
class Unseen(NamedTuple):
    def saw_step(self, run: Record, step: Step) -> None:
        pass

    def saw_update(self, q: Roles, run: Record, step: Step, v_next: float, target: float, alpha: float) -> None:
        pass

    def saw_result(self, q: Roles, run: Record, step: Step) -> None:
        pass


@part
class Unmarked(NamedTuple):
    def mark(self, run: Record, state: int) -> None:
        pass


@part
class Marked(NamedTuple):
    """Where there is no model, a verdict has to say how much of the space was seen."""

    states: Array  # [run, state]: visits, up to 255

    def mark(self, run: Record, state: int) -> None:
        self.states[run.first_row + state] = min(self.states[run.first_row + state] + 1, 255)


@part
class Notebook(NamedTuple):
    """For one run. Once an array is full, its last entry is overwritten."""

    steps: Array
    updates: Array
    written: Array  # how many of each

    def saw_step(self, run: Record, step: Step) -> None:
        seen = self.steps[min(self.written[0], len(self.steps) - 1)]
        write_step(seen, step)
        seen.episode_began = run.episode_began
        self.written[0] += 1

    def saw_update(self, q: Roles, run: Record, step: Step, v_next: float, target: float, alpha: float) -> None:
        update, row = self.open_update(), q.learner.row(run, step.next_state)
        write_step(update, step)
        update.after_steps, update.best_next = self.written[0], first_best(row)
        update.v_next, update.average_reward, update.target, update.alpha = v_next, run.average_reward, target, alpha
        update.old = q.learner.value(run, step.state, step.action)

    def saw_result(self, q: Roles, run: Record, step: Step) -> None:
        self.open_update().new = q.learner.value(run, step.state, step.action)
        self.written[1] += 1

    def open_update(self) -> Record:
        return self.updates[min(self.written[1], len(self.updates) - 1)]
