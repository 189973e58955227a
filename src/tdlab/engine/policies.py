"""Policies, for exploring and as targets."""

import math
from typing import NamedTuple

from tdlab.engine.protocols import ActionValues, Schedule
from tdlab.engine.runs import SPAN
from tdlab.engine.values.rows import LEGAL, Outlook, first_best, mean_reaching, share_reaching, stride
from tdlab.jit import Array, Part, Record, part
from tdlab.jit.vectors import quotient, select


@part
class Greedy(NamedTuple):
    """As a target, exact ties share the probability equally. Trying a policy out takes the first, as argmax does."""

    def choose(self, row: ActionValues, run: Record, state: int, draw: int) -> int:
        return first_best(row)

    def probability(self, row: ActionValues, run: Record, state: int, action: int) -> float:
        return share_reaching(row, row.best(), action)

    def expectation(self, outlook: Outlook, run: Record, state: int) -> float:
        return outlook.greedy_value()

    def note(self, run: Record, state: int, action: int) -> None:
        pass


@part
class EpsilonGreedy(NamedTuple):
    """Any legal action with probability epsilon, else a greedy one."""

    epsilon: Schedule

    def choose(self, row: ActionValues, run: Record, state: int, draw: int) -> int:
        return row.pick(math.ceil(self.epsilon.now(run, run.first_row + state) * SPAN), draw)

    def probability(self, row: ActionValues, run: Record, state: int, action: int) -> float:
        epsilon = self.epsilon.now(run, run.first_row + state)
        return epsilon * share_reaching(row, LEGAL, action) + (1 - epsilon) * share_reaching(row, row.best(), action)

    def expectation(self, outlook: Outlook, run: Record, state: int) -> float:
        epsilon = self.epsilon.now(run, run.first_row + state)
        return epsilon * mean_reaching(outlook.row, LEGAL, outlook.worth) + (1 - epsilon) * outlook.greedy_value()

    def note(self, run: Record, state: int, action: int) -> None:
        self.epsilon.visit(run, run.first_row + state, 1.0)


@part
class Proportional(NamedTuple):
    """Each legal action in proportion to the odds that `rule` gives it. A rule first `surveys` the row once."""

    rule: "Given | Softmax | UpperBound"

    def choose(self, row: ActionValues, run: Record, state: int, draw: int) -> int:
        survey = self.rule.survey(row, run, state)
        threshold, passed, action = self.total_odds(row, survey) * (draw / SPAN), 0.0, 0
        for candidate in range(stride(row.shape)):
            odds = self.legal_odds(row, survey, candidate)
            action = select((passed <= threshold) & (odds > 0), candidate, action)
            passed += odds
        return action

    def probability(self, row: ActionValues, run: Record, state: int, action: int) -> float:
        survey = self.rule.survey(row, run, state)
        return quotient(self.legal_odds(row, survey, action), self.total_odds(row, survey))

    def expectation(self, outlook: Outlook, run: Record, state: int) -> float:
        survey, weighted, total = self.rule.survey(outlook.row, run, state), 0.0, 0.0
        for action in range(stride(outlook.row.shape)):
            odds = self.legal_odds(outlook.row, survey, action)
            weighted += odds * outlook.worth.at(action) if odds else 0.0
            total += odds
        return quotient(weighted, total)

    def note(self, run: Record, state: int, action: int) -> None:
        self.rule.note(run, state, action)

    def legal_odds(self, row: ActionValues, survey: Part, action: int) -> float:
        return self.rule.odds(row, survey, action) if row.at(action) >= LEGAL else 0.0

    def total_odds(self, row: ActionValues, survey: Part) -> float:
        total = 0.0
        for action in range(stride(row.shape)):
            total += self.legal_odds(row, survey, action)
        return total


@part
class Given(NamedTuple):
    """The user's own policy."""

    probabilities: Array  # [state, action]
    actions: int

    def survey(self, row: ActionValues, run: Record, state: int) -> Part:
        return state * self.actions

    def odds(self, row: ActionValues, survey: Part, action: int) -> float:
        return self.probabilities[survey + action]

    def note(self, run: Record, state: int, action: int) -> None:
        pass


@part
class Softmax(NamedTuple):
    """exp(q / temperature), measured from the best q so that it cannot overflow."""

    temperature: Schedule

    def survey(self, row: ActionValues, run: Record, state: int) -> Part:
        return row.best(), max(self.temperature.now(run, run.first_row + state), 1e-300)

    def odds(self, row: ActionValues, survey: Part, action: int) -> float:
        highest, temperature = survey
        return math.exp((row.at(action) - highest) / temperature)

    def note(self, run: Record, state: int, action: int) -> None:
        self.temperature.visit(run, run.first_row + state, 1.0)


@part
class UpperBound(NamedTuple):
    """The actions that maximise q + c * sqrt(ln N(s) / N(s, a)), untried ones first (Sutton and Barto 2.10)."""

    c: Schedule
    tries: Array  # [run, state, action]
    actions: int

    def survey(self, row: ActionValues, run: Record, state: int) -> Part:
        first, visits, highest = (run.first_row + state) * self.actions, 0.0, -math.inf
        for action in range(self.actions):
            visits += self.tries[first + action]
        reach = self.c.now(run, run.first_row + state) * math.sqrt(math.log(max(visits, 1.0)))
        for action in range(self.actions):
            if row.at(action) >= LEGAL:
                highest = max(highest, self.bound(row, first, reach, action))
        return first, reach, highest

    def odds(self, row: ActionValues, survey: Part, action: int) -> float:
        first, reach, highest = survey
        return 1.0 * (self.bound(row, first, reach, action) == highest)

    def bound(self, row: ActionValues, first: int, reach: float, action: int) -> float:
        tries = self.tries[first + action]
        return row.at(action) + reach / math.sqrt(tries) if tries else math.inf

    def note(self, run: Record, state: int, action: int) -> None:
        self.tries[(run.first_row + state) * self.actions + action] += 1.0
        self.c.visit(run, run.first_row + state, 1.0)
