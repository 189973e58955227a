"""Parts that call a user's function: a target, a whole update, or the scores by which actions are chosen."""

import math
from typing import Any, NamedTuple

from tdlab.engine.arguments import Actions, Moment
from tdlab.engine.learner import Learner, bounded
from tdlab.engine.protocols import ActionValues, Policy, Roles
from tdlab.engine.runs import DIVERGED, Step
from tdlab.engine.values.rows import LEGAL, Row
from tdlab.jit import Array, Fixed, Part, Record, inline, part
from tdlab.jit.foreign import call, leading_bits, rarely, spill
from tdlab.jit.inlined import Inlined, apply

RUN, PREVIEW, COMPARE, REPEAT = range(4)  # what Python is asked to do
HIGHEST_SCORE = 1e300


@part
class Interpreted(NamedTuple):
    """The function in Python. If it raises, the run halts and Python raises the error once the loop returns."""

    arguments: Part
    callback: int
    frame: Array  # the result, and then the arguments

    def result(self, run: Record, moment: Moment, key: int) -> float:
        return self.ask(run, RUN, self.arguments.gather(run, moment), 0, 0.0)

    def ask(self, run: Record, request: int, arguments: Any, slot: int, claim: float) -> float:
        self.frame[0] = claim
        spill(arguments, self.frame)
        if call(self.callback, (request, slot)) < 0:
            run.status = DIVERGED
        return self.frame[0]


@inline
def _attempt(function: Inlined, arguments: Any) -> tuple[bool, float]:
    try:
        return True, apply(function, arguments)
    except Exception:
        return False, 0.0


@part
class Compiled(NamedTuple):
    """Its twin, inlined into the loop. Python also works out the calls that are due, and those that fail."""

    function: Inlined
    python: Interpreted
    due: Array  # 2^16 slots
    pure: Fixed  # not empty if it writes to nothing that lasts

    def result(self, run: Record, moment: Moment, key: int) -> float:
        slot, arguments = key & 0xFFFF, self.python.arguments
        if rarely(self.due[slot] != 0):
            return self.compared(run, arguments.gather(run, moment), moment, slot)
        given = arguments.gather(run, moment)
        succeeded, result = _attempt(self.function, given)
        return self.repeated(run, given, moment) if rarely(not succeeded) else result

    def compared(self, run: Record, given: Any, moment: Moment, slot: int) -> float:
        self.python.ask(run, PREVIEW, given, slot, 0.0)
        succeeded, result = _attempt(self.function, given)
        return self.python.ask(run, COMPARE, given, slot, result) if succeeded else self.repeated(run, given, moment)

    def repeated(self, run: Record, given: Any, moment: Moment) -> float:
        if len(self.pure):
            self.python.arguments.gather(run, moment)  # afresh, as it may have changed them
        return self.python.ask(run, REPEAT, given, 0, 0.0)


@part
class OwnTarget(NamedTuple):
    policy: Policy
    function: Compiled | Interpreted
    samples: Fixed  # not empty if it asks for the value of the next action

    def looks_ahead(self) -> bool:
        return len(self.samples) > 0

    def bootstrap(self, q: Roles, run: Record, state: int, action: int) -> float:
        moment = Moment(q.evaluator, Step(state, action, 0.0, state, action, False), 0.0, 1.0)
        return self.function.result(run, moment, run.steps)

    def own_action_is_given(self) -> bool:
        return True


@part
class Refill(NamedTuple):
    """Tables that start afresh in each episode."""

    cells: Array  # [run, ...]
    size: int
    fill: float
    others: Part

    def refill(self, run: Record) -> None:
        for i in range(run.index * self.size, (run.index + 1) * self.size):
            self.cells[i] = self.fill
        self.others.refill(run)


@part
class NoRefill(NamedTuple):
    def refill(self, run: Record) -> None:
        pass


@part
class Hidden(NamedTuple):
    """Illegal actions are -inf in q. A new mask can bar the action just taken, whose value the update still needs."""

    weights: Array
    kept: Array  # their values, shaped like `weights`

    def show(self, cell: int) -> bool:
        was_hidden = self.weights[cell] == -math.inf
        if was_hidden:
            self.weights[cell] = self.kept[cell]
        return was_hidden

    def hide(self, cell: int) -> None:
        self.kept[cell], self.weights[cell] = self.weights[cell], -math.inf


@part
class NothingHidden(NamedTuple):
    def show(self, cell: int) -> bool:
        return False

    def hide(self, cell: int) -> None:
        pass


@part
class OwnRule(NamedTuple):
    """Credit is wholly the function's business."""

    function: Compiled | Interpreted
    per_episode: Refill | NoRefill
    hidden: Hidden | NothingHidden
    weighs: Fixed  # not empty if it asks for the importance ratio

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        q = learner.values.roles(run)
        cell = q.learner.cell(run, step.state, step.action)
        alpha, was_hidden = learner.alpha.visit(run, cell, 1.0), self.hidden.show(cell)
        rho = learner.c(run, step) if len(self.weighs) else 1.0
        old = q.learner.value(run, step.state, step.action)
        key = ((step.state << 20) + (step.action << 17) + leading_bits(old + step.reward)) * 0x2545F4914F6CDD1D >> 48
        learner.recorder.saw_update(q, run, step, math.nan, math.nan, alpha)
        self.function.result(run, Moment(learner.values, step, alpha, rho), key)
        learner.recorder.saw_result(q, run, step)
        bounded(run, step.reward, q.learner.value(run, step.state, step.action))
        if was_hidden:
            self.hidden.hide(cell)

    def close(self, learner: Learner, run: Record) -> None:
        self.per_episode.refill(run)

    def is_sound(self) -> bool:
        return True  # the function's own indices are checked as it runs


@part
class Scores(NamedTuple):
    """A row of scores in place of a row of values."""

    function: Compiled | Interpreted  # writes them into `scratch`
    scratch: Array  # [padded action]
    actions: Actions

    def instead_of(self, row: ActionValues, run: Record, state: int) -> Row:
        self.function.result(run, Moment(0, Step(state, 0, 0.0, state, 0, False), 0.0, 1.0), run.steps)
        for action in range(self.actions.total()):
            score, is_legal = self.scratch[action], row.at(action) >= LEGAL
            if is_legal and score != score:
                run.status, score = DIVERGED, 0.0
            self.scratch[action] = min(max(score, -HIGHEST_SCORE), HIGHEST_SCORE) if is_legal else -math.inf
        return Row(row.shape, self.scratch, 0)


@part
class Scored(NamedTuple):
    """A way to explore that goes by scores."""

    policy: Policy
    scores: Scores

    def choose(self, row: ActionValues, run: Record, state: int, draw: int) -> int:
        return self.policy.choose(self.scores.instead_of(row, run, state), run, state, draw)

    def probability(self, row: ActionValues, run: Record, state: int, action: int) -> float:
        return self.policy.probability(self.scores.instead_of(row, run, state), run, state, action)

    def note(self, run: Record, state: int, action: int) -> None:
        self.policy.note(run, state, action)


@part
class ActorCritic(NamedTuple):
    """V(s) and scores, read as action values: the best action is worth V(s), and others less by their scores."""

    critic: Any
    scores: Scores

    def roles(self, run: Record) -> Roles:
        return self.critic.roles(run)

    def value(self, run: Record, state: int, action: int) -> float:
        return self.row(run, state).at(action)

    def row(self, run: Record, state: int) -> ActionValues:
        row = self.scores.instead_of(self.critic.row(run, state), run, state)
        best, v = row.best(), self.critic.value(run, state, 0)
        for action in range(self.scores.actions.total()):
            row.values[action] = row.values[action] - best + v
        return row
