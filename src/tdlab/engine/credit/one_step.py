"""One-step credit."""

from typing import NamedTuple

from tdlab.engine.learner import Backup, Learner, bounded
from tdlab.engine.protocols import Roles
from tdlab.engine.runs import DIVERGED, Step
from tdlab.jit import Fixed, Record, inline, part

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
            move_if_bounded(learner, q, run, step, backup, learner.correction.mu(learner, run, step))
        elif len(self.trusted) or abs(backup.target) < BEYOND_ANY_VALUE:
            learner.move(q, run, step, backup, 1.0, 1.0)
        else:
            run.status = DIVERGED

    def close(self, learner: Learner, run: Record) -> None:
        pass

    def is_sound(self) -> bool:
        return True
