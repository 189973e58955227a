"""Small undiscounted models with tiny probabilities, solved in as many digits as they need.

A loop that leaks with chance p is gone round 1 / p times, so a difference of p in one step, which floating point
rounds away, can decide the answer. Here a discount far nearer to 1 than any such leak ranks policies by gain and then
by bias, as v = gain / (1 - gamma) + bias + a vanishing rest. So plain policy iteration is enough.
"""

from collections import defaultdict
from decimal import Context, Decimal, localcontext

import numpy as np

from tdlab.envs.mdp import MDP
from tdlab.exact.chains import LongRun
from tdlab.exact.graphs import closed_loops, entry_rows
from tdlab.exact.problem import Array, Chain, Problem

TINY = 1e-3
MOST_STATES, MOST_OUTCOMES = 200, 2000
MOST_DIGITS = 350
END, REWARD = -1, -2  # keys of a row, besides next states
Row = dict[int, Decimal]


def applies(model: MDP, problem: Problem) -> bool:
    """Whether the model is small, has a tiny probability, and has too little discount to bound the harm."""
    small = model.n_states <= MOST_STATES and len(model.reward) <= MOST_OUTCOMES
    return bool(
        small and problem.stop.min() < 1e-6 and model.probability.min() < TINY and _rarity(model) <= MOST_DIGITS
    )


def _rarity(model: MDP) -> int:
    """No path without a repeated state has a chance below 10 ** -rarity."""
    rarest = np.ones(model.n_states)
    np.minimum.at(rarest, model.pair // model.n_actions, model.probability)
    return 1 + int(-np.log10(rarest).sum())


def in_doubt(problem: Problem, run: LongRun, policy: Array, *, choosing: bool) -> bool:
    """Whether rounding may have spoilt the values of a policy or, if `choosing`, the choice of it."""
    pairs = policy > 0 if policy.ndim == 2 else policy[:, None] == np.arange(problem.legal.shape[1])
    noise = 1e-7 * (abs(run.bias).max() + abs(problem.reward).max())
    if not np.isfinite(noise) or np.ptp(run.gain) > 0 or (run.gain.any() and problem.stop[problem.legal].any()):
        return True
    moves, reward, stop = problem.chain(policy)
    likely = moves.copy()
    likely.data[likely.data < TINY] = 0
    likely.eliminate_zeros()
    loops = closed_loops(Chain(likely, reward, stop * (stop >= TINY)))
    if len(np.unique(loops[loops >= 0])) > len(np.unique(run.loop[run.loop >= 0])):
        return True
    if ((run.loop >= 0) & (reward != 0) & (abs(run.gain) <= noise)).any():
        return True
    if not choosing:
        return False
    tied = problem.legal & (problem.reward + problem.expected(run.bias) >= (run.bias + run.gain - noise)[:, None])
    return bool((tied & ~pairs).any() and _can_linger(problem, tied | pairs))


def _can_linger(problem: Problem, pairs: Array) -> bool:
    """Whether some of these pairs make a loop that is left only by a tiny chance, if at all."""
    likely = problem.moves.data >= TINY
    rows, columns = entry_rows(problem.moves)[likely], problem.moves.indices[likely]
    pairs = pairs & (problem.stop < TINY)
    while (leaving := pairs.flat[rows] & ~pairs.max(axis=1)[columns]).any():
        pairs.flat[rows[leaving]] = False
    return bool(pairs.any())


def precisely(model: MDP, gamma: float, problem: Problem, policy: Array, *, choosing: bool) -> tuple[Array, LongRun]:
    """The worth of a policy, or if `choosing` the best actions and their worth, starting from these."""
    rarest_choices = np.where(policy > 0, policy, 1).min(axis=1) if policy.ndim == 2 else np.ones(1)
    digits = _rarity(model) + min(int(-np.log10(rarest_choices).sum()), MOST_DIGITS) + 20
    with localcontext(Context(prec=5 * digits + 60)):
        leak, rows = Decimal(10) ** (-2 * digits), _rows(model, gamma)
        no_gain = leak * Decimal(float(abs(model.reward).max()))
        noise = no_gain * Decimal(10) ** (-digits - 20)
        while True:
            followed = _followed(rows, policy)
            v = _values(followed, leak)
            if not choosing:
                break
            better = policy.copy()
            for state, options in enumerate(rows):
                q = {action: _worth(row, v, leak) for action, row in options.items()}
                if q[best := max(q, key=q.__getitem__)] > q[policy[state]] + noise:
                    better[state] = best
            if np.array_equal(better, policy):
                break
            policy = better
        both = list(zip(v, _values(followed, 2 * leak), strict=True))
        gain = np.array([float(g) if abs(g := 2 * leak * (a - b)) > no_gain else 0.0 for a, b in both])
        bias = np.array([float(2 * b - a) for a, b in both])
    bias[abs(bias) < 10.0 ** -min(digits + 10, 320) * abs(model.reward).max()] = 0
    return policy, LongRun(gain, bias, closed_loops(problem.chain(policy)))


def _decimal(x: float) -> Decimal:
    """As it was typed, if it is short, so that 0.1 + 0.2 - 0.3 is 0."""
    return Decimal(short if float(short := f"{x:.12g}") == x else x)


def _rows(model: MDP, gamma: float) -> list[dict[int, Row]]:
    """[state][action]"""
    rows: list[dict[int, Row]] = [{} for _ in range(model.n_states)]
    discount = _decimal(gamma)
    for pair in np.flatnonzero(model.mask).tolist():
        outcomes = range(model.first[pair], model.first[pair + 1])
        odds = [_decimal(model.probability[i]) for i in outcomes]
        row, total = defaultdict[int, Decimal](Decimal), sum(odds)
        for i, chance in zip(outcomes, odds, strict=True):
            row[END if model.terminated[i] else int(model.next_state[i])] += discount * chance / total
            row[REWARD] += chance / total * _decimal(model.reward[i])
        row[END] += 1 - discount
        rows[pair // model.n_actions][pair % model.n_actions] = row
    return [options or {0: {END: Decimal(1), REWARD: Decimal(0)}} for options in rows]


def _followed(rows: list[dict[int, Row]], policy: Array) -> list[Row]:
    if policy.ndim == 1:
        return [options[action] for options, action in zip(rows, policy.tolist(), strict=True)]
    mixed: list[Row] = [defaultdict(Decimal) for _ in rows]
    for state, options in enumerate(rows):
        odds = {action: _decimal(policy[state, action]) for action in options if policy[state, action]}
        total = sum(odds.values())
        for action, chance in odds.items():
            for key, amount in options[action].items():
                mixed[state][key] += chance / total * amount
    return [row or rows[state][0] for state, row in enumerate(mixed)]


def _worth(row: Row, v: list[Decimal], leak: Decimal) -> Decimal:
    return row[REWARD] + (1 - leak) * sum(chance * v[state] for state, chance in row.items() if state >= 0)


def _values(chain: list[Row], leak: Decimal) -> list[Decimal]:
    """Solve v = reward + (1 - leak) * moves @ v by bypassing states, the least linked first."""
    left = {
        state: {key: x if key == REWARD else x * (1 - leak) + leak * (key == END) for key, x in row.items()}
        for state, row in enumerate(chain)
    }
    bypassed = []
    while left:
        state = min(left, key=lambda state: len(left[state]))
        row = left.pop(state)
        row.pop(state, None)
        scale = 1 / sum((x for key, x in row.items() if key != REWARD), Decimal(0))
        row = {key: x * scale for key, x in row.items()}
        bypassed.append((state, row))
        for other in left.values():
            if chance := other.pop(state, None):
                for key, x in row.items():
                    other[key] = other.get(key, 0) + chance * x
    v = [Decimal(0)] * len(chain)
    for state, row in reversed(bypassed):
        v[state] = _worth(row, v, Decimal(0))
    return v
