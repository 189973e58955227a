"""One learner made of parts: how it acts, its TD error, and the update that moves an estimate by it."""

from typing import NamedTuple

from tdlab.engine.protocols import Credit, Objective, Policy, Recorder, Roles, Schedule, Target, Values
from tdlab.engine.recorders import Marked, Unmarked
from tdlab.engine.runs import DIVERGED, Step, acting_draws
from tdlab.engine.targets import Correction, Uncorrected
from tdlab.jit import Record, inline, part
from tdlab.jit.foreign import rarely

HEADROOM = 1e8  # no true value is this many times the largest reward


class Backup(NamedTuple):
    v_next: float
    target: float
    estimate: float
    error: float


@part
class Learner(NamedTuple):
    values: Values
    behaviour: Policy
    target: Target
    correction: Correction | Uncorrected
    objective: Objective
    credit: Credit
    alpha: Schedule
    recorder: Recorder
    visited: Marked | Unmarked

    def act(self, run: Record, state: int, draw: int) -> int:
        return self.behaviour.choose(self.values.row(run, state), run, state, draw)

    def choose_action(self, run: Record, state: int) -> int:
        for_action, run.draw = acting_draws(run)
        return self.act(run, state, for_action)

    def choose_ahead(self, run: Record, next_state: int) -> int:
        """Sarsa needs its next action before the update."""
        return self.choose_action(run, next_state) if self.target.looks_ahead() else run.action

    def choose_now(self, run: Record) -> None:
        """Other methods choose after it, from the newer values."""
        if not self.target.looks_ahead():
            run.action = self.choose_action(run, run.state)

    def observe(self, run: Record, step: Step) -> None:
        """Learn from a step, and move on to its next state."""
        self.objective.start_average(run, step)
        self.recorder.saw_step(run, step)
        self.credit.assign(self, run, step)
        self.behaviour.note(run, step.state, step.action)
        self.visited.mark(run, step.state)
        run.steps += 1
        run.episode_return += step.reward
        run.state, run.action = step.next_state, step.next_action

    def v_next(self, q: Roles, run: Record, step: Step) -> float:
        """Termination leaves nothing to come. An episode that is merely cut off still bootstraps."""
        return 0.0 if rarely(step.terminated) else self.target.bootstrap(q, run, step.next_state, step.next_action)

    def td_error(self, values: Values, run: Record, step: Step, v_next: float) -> Backup:
        """error = reward + gamma * v_next - Q(s, a)"""
        target, estimate = self.objective.backup(run, step, v_next), values.value(run, step.state, step.action)
        return Backup(v_next, target, estimate, target - estimate)

    def move(self, q: Roles, run: Record, step: Step, backup: Backup, weight: float, visits: float) -> None:
        """w += alpha * weight * error * gradient of Q(s, a)"""
        alpha = self.alpha.visit(run, q.learner.cell(run, step.state, step.action), visits) * weight
        self.recorder.saw_update(q, run, step, backup.v_next, backup.target, alpha)
        q.learner.add(run, step.state, step.action, alpha * backup.error)
        self.recorder.saw_result(q, run, step)
        self.objective.update_average(run, backup.estimate, weight * backup.error)

    def chance(self, policy: Policy, run: Record, step: Step) -> float:
        """That the policy takes this step's action."""
        return policy.probability(self.values.row(run, step.state), run, step.state, step.action)

    def c(self, run: Record, step: Step) -> float:
        """How much of what follows the step just taken counts for the target policy."""
        return self.correction.carry(self, run, step, self.correction.mu(self, run, step))

    def own_weight(self, run: Record, step: Step, mu: float) -> float:
        return 1.0 if self.target.own_action_is_given() else self.correction.carry(self, run, step, mu)


@inline
def bounded(run: Record, reward: float, error: float) -> bool:
    """Whether an update is safe to make. If not, the run stops."""
    run.ceiling = max(run.ceiling, HEADROOM * abs(reward))
    if rarely(not abs(error) < run.ceiling):
        run.status = DIVERGED
    return not rarely(run.status == DIVERGED)
