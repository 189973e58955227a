"""One learner made of parts, and the update that every method but TD(lambda) shares."""

from typing import NamedTuple

from tdlab.engine.runs import DIVERGED, Step
from tdlab.engine.targets import Correction
from tdlab.engine.values import Roles
from tdlab.jit import Part, Record, inline, part

HEADROOM = 1e8  # no true value is this many times the largest reward


@part
class Learner(NamedTuple):
    values: Part
    behaviour: Part
    target: Part
    correction: Correction
    objective: Part
    credit: Part
    alpha: Part
    witness: Part
    visited: Part

    def act(self, run: Record, state: int, draw: int) -> int:
        return self.behaviour.choose(self.values.row(run, state), run, state, draw)

    def observe(self, run: Record, step: Step) -> None:
        self.witness.saw_step(run, step)
        self.credit.assign(self, run, step)
        self.behaviour.note(run, step.state, step.action)
        self.visited.mark(run, step.state)
        run.steps += 1
        run.episode_return += step.reward

    def v_next(self, q: Roles, run: Record, step: Step) -> float:
        """Termination leaves nothing to come. An episode that is merely cut off still bootstraps."""
        return 0.0 if step.terminated else self.target.bootstrap(q, run, step.next_state, step.next_action)

    def move(self, q: Roles, run: Record, step: Step, rest: float, weight: float, visits: float) -> None:
        """w += alpha * weight * (reward + gamma * rest - Q(s, a)) * gradient of Q(s, a)"""
        target = self.objective.backup(run, step.reward, rest)
        error = target - q.learner.value(run, step.state, step.action)
        alpha = self.alpha.visit(run, q.learner.cell(run, step.state, step.action), visits) * weight
        self.witness.saw_update(q, run, step, rest, target, alpha)
        q.learner.nudge(run, step.state, step.action, alpha * error)
        self.witness.saw_result(q, run, step)
        self.objective.settle(run, weight * error)

    def mu(self, run: Record, step: Step) -> float:
        """The chance that the behaviour takes this step's action, where the correction needs it."""
        if not self.correction.needs_mu():
            return 1.0
        return self.behaviour.probability(self.values.row(run, step.state), run, step.state, step.action)

    def carry(self, run: Record, step: Step, mu: float) -> float:
        """c for this step's action."""
        if not self.correction.needs_pi():
            return 1.0
        pi = self.target.policy.probability(self.values.row(run, step.state), run, step.state, step.action)
        return self.correction.c(pi, mu)

    def own_weight(self, run: Record, step: Step, mu: float) -> float:
        return 1.0 if self.target.own_action_is_given() else self.carry(run, step, mu)


@inline
def bounded(run: Record, reward: float, error: float) -> bool:
    """Whether an update is safe to make. If not, the run stops."""
    run.ceiling = max(run.ceiling, HEADROOM * abs(reward))
    if not abs(error) < run.ceiling:
        run.status = DIVERGED
    return run.status != DIVERGED
