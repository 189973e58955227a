"""An update in words, with the engine's own numbers, rounded so that they add up as shown."""

import math
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.agents.explaining import why
from tdlab.exact.policies import epsilon_greedy
from tdlab.jit import Array
from tdlab.methods.value_functions import WHOLE_EPISODES

DIGITS = range(5, 13)


class Sum(NamedTuple):
    """One line of working, "words = terms added up = result". A term is a product: any weights, and then a value."""

    words: str
    terms: list[tuple[float, ...]]
    result: float
    subtracts: bool = False

    def rounded(self, digits: int, unit: Decimal) -> tuple[str, bool]:
        """As text, and whether a calculator would agree with that."""
        terms = [
            [*(Decimal(f"{weight:.{digits}g}") for weight in weights), Decimal(value).quantize(unit)]
            for *weights, value in self.terms
        ]
        result = Decimal(self.result).quantize(unit)
        if not terms:
            return f"{self.words} = {_term(result)}", True
        first, *others = map(math.prod, terms)
        holds = abs(first + (-1 if self.subtracts else 1) * sum(others) - result) <= unit / 2
        products = (" × ".join(_term(x, bool(i or j)) for j, x in enumerate(term)) for i, term in enumerate(terms))
        working = (" − " if self.subtracts else " + ").join(products)
        return f"{self.words} = {working} {'=' if holds else '≈'} {_term(result)}", holds


def written(sums: list[Sum]) -> list[str]:
    """All with the same decimals: the fewest for which every line holds."""
    largest = max(abs(value) for each in sums for value in [each.result, *(term[-1] for term in each.terms)])
    tries = []
    for digits in DIGITS:
        unit = Decimal(1).scaleb(Decimal(largest).adjusted() + 1 - digits)
        tries.append([each.rounded(digits, unit) for each in sums])
        if all(holds for _, holds in tries[-1]):
            return [text for text, _ in tries[-1]]
    return [text for text, _ in tries[0]]


def worked_out(agent: Agent, updates: Array, before: Array, traces: Array) -> list[str]:
    """Lines that work out the first of a step's `updates`. `before` is the table before that step."""
    env, settings, u = agent.env, agent.settings, updates[0]
    state, action, after = int(u["state"]), int(u["action"]), int(u["next_state"])
    waits = WHOLE_EPISODES in settings.method.needs
    lines = [
        f"{'The episode is over. At its start, from' if waits else 'From'} {env.state_label(state)} it went "
        f"{env.action_label(action)}, got {_term(u['reward'])} and came to {env.state_label(after)}."
    ]
    name = _estimate(agent, state, action)
    if np.isnan(u["target"]):  # a rule of the user's own need have no target
        return [*lines, f"The rule took {name} from {_term(u['old'], digits=5)} to {_term(u['new'], digits=5)}."]

    error, alpha = u["target"] - u["old"], u["alpha"]
    chances = None if u["terminated"] else _chances(agent, before)
    sums = [
        Sum("next", [] if chances is None else list(zip(chances[after], before[after], strict=True)), u["v_next"]),
        Sum("target = r + γ × next", [(u["reward"],), (agent.gamma, u["v_next"])], u["target"]),
        Sum("error = target − old", [(u["target"],), (u["old"],)], error, subtracts=True),
        Sum(f"{name} ← old + α × error", [(u["old"],), (alpha, error)], u["new"]),
    ]
    others = traces.copy()
    others[state, 0 if settings.predicts else action] = 0
    if others.any():
        pair = divmod(int(others.argmax()), others.shape[1])
        terms = [(before[pair],), (alpha, others[pair], error)]
        sums.append(Sum(f"{_estimate(agent, *pair)} ← old + α × trace × error", terms, agent.q[pair]))
    lines += written(sums)
    lines[1] += f" ({why(agent.batch, u)})"

    if others.any():
        lines.append(f"That is the largest of {np.count_nonzero(others):,} earlier traces; each moves in this way.")
    if settings.double:
        lines.append("That was in one of its two tables. The grid shows their mean.")
    if len(updates) > 1:
        more = "The episode's later steps were updated" if waits else f"Then it replayed {len(updates) - 1:,} steps"
        lines.append(f"{more} in the same way.")
    return lines


def _chances(agent: Agent, q: Array) -> Any:
    """(states, actions) the policy by which Expected Sarsa weighs `q`; None if the target is no such mean."""
    settings, method = agent.settings, agent.declaration
    if method.is_users_code or method.samples or settings.greedy or settings.predicts:
        return None
    epsilon = settings.exploration.epsilon
    return epsilon_greedy(q, agent.env.mask, epsilon) if isinstance(epsilon, float) else None


def _estimate(agent: Agent, state: int, action: int) -> str:
    cell = agent.env.state_label(state)
    return f"V{cell}" if agent.settings.predicts else f"Q({cell}, {agent.env.action_label(action)})"


def _term(value: Any, follows: bool = False, digits: int = 15) -> str:
    text = f"{float(value):z.{digits}g}".replace("-", "−")
    return f"({text})" if follows and value < 0 else text
