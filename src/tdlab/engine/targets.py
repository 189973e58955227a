"""Targets. Every method moves an estimate toward

    G = reward + gamma * (v_next + lam * c_next * (G_next - q_next))

and they differ in `v_next`, which a target gives, and in `c`, which a correction gives.
"""

from typing import NamedTuple

from tdlab.engine.protocols import Policy, Roles, Schedule
from tdlab.engine.runs import Step
from tdlab.engine.values.rows import Outlook
from tdlab.jit import Array, Part, Record, part
from tdlab.jit.foreign import rarely
from tdlab.jit.vectors import quotient

WATKINS, TREE_BACKUP, RETRACE, IMPORTANCE = range(4)
SUNK, FLOOR_RATE = 20, 1e-4


@part
class Sampled(NamedTuple):
    """Sarsa: v = Q(s, a), for the action that is then really taken."""

    policy: Policy

    def looks_ahead(self) -> bool:
        return True

    def bootstrap(self, q: Roles, run: Record, state: int, action: int) -> float:
        return q.evaluator.value(run, state, action)

    def own_action_is_given(self) -> bool:
        return True


@part
class Expected(NamedTuple):
    """Expected Sarsa: v = sum of pi(a | s) * Q(s, a). With a greedy pi this is Q-learning: v = max Q(s, a)."""

    policy: Policy

    def looks_ahead(self) -> bool:
        return False

    def bootstrap(self, q: Roles, run: Record, state: int, action: int) -> float:
        row = q.learner.row(run, state)
        outlook = Outlook(row, q.evaluator.row(run, state) if q.differ else row, q.differ)
        return self.policy.expectation(outlook, run, state)

    def own_action_is_given(self) -> bool:
        return True


@part
class Predicted(NamedTuple):
    """Prediction: v = V(s). It averages over the state's own action too, so off-policy that action is weighted."""

    policy: Policy

    def looks_ahead(self) -> bool:
        return False

    def bootstrap(self, q: Roles, run: Record, state: int, action: int) -> float:
        return q.evaluator.value(run, state, action)

    def own_action_is_given(self) -> bool:
        return False


@part
class Uncorrected(NamedTuple):
    """All that followed an action counts."""

    def mu(self, learner: Part, run: Record, step: Step) -> float:
        return 1.0

    def carry(self, learner: Part, run: Record, step: Step, mu: float) -> float:
        return 1.0


@part
class Correction(NamedTuple):
    """How much of what followed an action counts, when the target policy pi is not the behaviour mu."""

    kind: int

    def mu(self, learner: Part, run: Record, step: Step) -> float:
        """The chance that the behaviour takes this step's action, where that is needed."""
        return learner.chance(learner.behaviour, run, step) if self.kind >= RETRACE else 1.0

    def carry(self, learner: Part, run: Record, step: Step, mu: float) -> float:
        """c for this step's action."""
        pi = learner.chance(learner.target.policy, run, step)
        if self.kind == WATKINS:
            return 1.0 * (pi > 0)
        if self.kind == TREE_BACKUP:
            return pi
        if self.kind == RETRACE:
            return min(1.0, quotient(pi, mu)) if pi else 0.0
        return quotient(pi, mu) if pi else 0.0


@part
class Discounted(NamedTuple):
    gamma: float

    def start_average(self, run: Record, step: Step) -> None:
        pass

    def common_value(self, run: Record) -> float:
        return 0.0

    def discount(self, run: Record, state: int) -> float:
        return self.gamma

    def backup(self, run: Record, step: Step, v_next: float) -> float:
        return step.reward + self.gamma * v_next

    def update_average(self, run: Record, estimate: float, error: float) -> None:
        pass


@part
class Differential(NamedTuple):
    """Average reward: rewards count by how far they exceed the running estimate of it (Sutton and Barto 10.3)."""

    gamma: float  # 1, unless it serves `Centred`
    beta: Schedule

    def start_average(self, run: Record, step: Step) -> None:
        pass

    def common_value(self, run: Record) -> float:
        return 0.0

    def discount(self, run: Record, state: int) -> float:
        return self.gamma

    def backup(self, run: Record, step: Step, v_next: float) -> float:
        return step.reward - run.average_reward + self.gamma * v_next

    def update_average(self, run: Record, estimate: float, error: float) -> None:
        run.average_reward += self.beta.visit(run, run.index, 1.0) * error


@part
class Centred(NamedTuple):
    """Reward centring (Naik and others 2024): the same under a discount, so values lack average / (1 - gamma).

    The average starts at the first reward, so a constant added to all rewards changes nothing else. It ignores
    states whose values have sunk far below the rest, or a trap with no way out would drag it down.
    """

    gamma: float
    differential: Differential
    ended: Array  # [run]: whether an episode has terminated; a constant then matters, and centring stops for good
    floor: Array  # [run]: the mean of recent estimates, less SUNK times the size of their errors

    def start_average(self, run: Record, step: Step) -> None:
        if rarely(step.terminated | (run.steps == 0)):
            self.ended[run.index] = step.terminated and self.gamma < 1
            run.average_reward = 0.0 if self.ended[run.index] else run.average_reward if run.steps else step.reward

    def discount(self, run: Record, state: int) -> float:
        return self.gamma

    def backup(self, run: Record, step: Step, v_next: float) -> float:
        return self.differential.backup(run, step, v_next)

    def update_average(self, run: Record, estimate: float, error: float) -> None:
        self.floor[run.index] += (estimate - SUNK * abs(error) - self.floor[run.index]) * FLOOR_RATE
        counts = estimate >= self.floor[run.index] and not self.ended[run.index]
        self.differential.update_average(run, estimate, error if counts else 0.0)

    def common_value(self, run: Record) -> float:
        return run.average_reward / (1 - self.gamma) if self.gamma < 1 else 0.0
