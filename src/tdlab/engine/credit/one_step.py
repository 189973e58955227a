"""One-step credit, and none at all."""

from typing import NamedTuple

import numpy as np

from tdlab.engine.learner import Backup, Learner, bounded
from tdlab.engine.protocols import Roles
from tdlab.engine.runs import DIVERGED, Step
from tdlab.jit import Array, Fixed, Record, inline, part

TALLY = np.dtype([("terminations", "i8"), ("discounted", "f8"), ("discount", "f8")])
BEYOND_ANY_VALUE = 1e100


@inline
def move_if_bounded(learner: Learner, q: Roles, run: Record, step: Step, backup: Backup, mu: float) -> None:
    """For updates that can overshoot: under features, importance weights, corrected returns or an average reward."""
    if bounded(run, step.reward, abs(backup.target) + abs(backup.estimate)):
        learner.move(q, run, step, backup, learner.own_weight(run, step, mu), 1.0)


@part
class OneStep(NamedTuple):
    stable: Fixed  # not empty where an update stays between the estimate and its target: unweighted, on a table
    trusted: Fixed  # not empty where the target cannot blow up either, as the user's own might

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        q = learner.values.roles(run)
        backup = learner.td_error(q.learner, run, step, learner.v_next(q, run, step))
        if not len(self.stable):
            move_if_bounded(learner, q, run, step, backup, learner.mu(run, step))
        elif len(self.trusted) or abs(backup.target) < BEYOND_ANY_VALUE:
            learner.move(q, run, step, backup, 1.0, 1.0)
        else:
            run.status = DIVERGED

    def close(self, learner: Learner, run: Record) -> None:
        pass

    def is_sound(self) -> bool:
        return True


@part
class NoCredit(NamedTuple):
    """Learns nothing, for trying a policy out in one run."""

    tally: Array  # [1], of TALLY
    gamma: float

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        tally = self.tally[0]
        tally.terminations += step.terminated
        tally.discounted += tally.discount * step.reward
        tally.discount = tally.discount * self.gamma if tally.discount > 1e-100 else 0.0  # tiny floats are slow

    def close(self, learner: Learner, run: Record) -> None:
        self.tally[0].discount = 1.0

    def is_sound(self) -> bool:
        return True
