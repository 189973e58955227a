"""The values that on-policy control settles on: those of the policy that explores around these very values."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tdlab.envs.mdp import MDP
from tdlab.exact.chains import long_run, total_reward
from tdlab.exact.linear import TooSlow
from tdlab.exact.problem import Array, Problem, is_large
from tdlab.exact.solve import Solution, has_bounds, start_mean

ROUNDS = 200  # exact evaluations
SWEEPS = 30  # between two of them
SETTLED = 1e-11  # as a share of the largest value


class Exploring(NamedTuple):
    """Softmax if it has a temperature, else epsilon-greedy."""

    epsilon: float = 0.0
    temperature: float = 0.0

    def __str__(self) -> str:
        if self.temperature:
            return f"the softmax policy at temperature {self.temperature:g}"
        return f"the best policy that explores with epsilon = {self.epsilon:g}"

    def probabilities(self, q: Array, legal: Array) -> Array:
        """(states, actions) for `q`, which is -inf where an action is not `legal`."""
        best = q.max(axis=1, keepdims=True)
        with np.errstate(invalid="ignore", over="ignore"):  # where the best is infinite
            odds = legal * np.where(q == best, 1.0, np.exp((q - best) / self.temperature) if self.temperature else 0.0)
        odds /= odds.sum(axis=1, keepdims=True)
        return (1 - self.epsilon) * odds + self.epsilon / legal.sum(axis=1, keepdims=True) * legal


def exploring_values(model: MDP, gamma: float, way: Exploring, optimal: Solution) -> Solution:
    """Solve q = E[reward + gamma * the mean of q(next state) under `way`], starting from the optimal values.

    As in an agent, `v` is the value of the greedy action. It is NaN throughout if no answer is found.
    """
    problem = Problem.of(model, gamma)
    q = np.full(model.mask.shape, np.nan)
    if is_large(model) and has_bounds(gamma) and optimal.gain is None and not way.temperature:
        from tdlab.exact.bounded import optimum

        if found := optimum(model, problem, gamma, float(way.epsilon)):
            q = np.where(problem.legal, problem.reward + problem.expected(found.v), -np.inf)
    if np.isnan(q[0, 0]):
        with suppress(TooSlow):
            q = _fixed_point(problem, way, optimal, model.reachable)
    v = q.max(axis=1)
    return Solution(v, q, q.argmax(axis=1), start_mean(model, v), optimal.gain)


def _fixed_point(problem: Problem, way: Exploring, optimal: Solution, states: Array) -> Array:
    """Policy iteration that looks ahead. Softmax can overshoot, and then takes shorter steps."""
    legal = np.asfortranarray(problem.legal)  # short rows reduce slowly in C order
    paid = np.where(legal, problem.reward, -np.inf)

    def backed_up(v: Array, gain: Array) -> Array:
        q = np.asfortranarray(paid + problem.expected(v) - gain[:, None])
        return np.where(np.isnan(q), -np.inf, q)

    def mean(q: Array) -> Array:
        policy = way.probabilities(q, legal)
        return (policy * np.where(policy > 0, q, 0)).sum(axis=1)

    q, v = np.where(legal, optimal.q, -np.inf), np.zeros(len(legal))
    step, last, share = 1.0, np.zeros(len(legal)), 0.5 if way.temperature else 1.0
    for _ in range(ROUNDS):
        chain = problem.chain(way.probabilities(q, legal))
        run = long_run(chain)
        worth, gain = (total_reward(chain, run), 0 * run.gain) if optimal.gain is None else (run.bias, run.gain)
        with np.errstate(invalid="ignore"):  # infinities of both signs
            q, finite = backed_up(worth, gain), states & np.isfinite(worth)
            if abs(mean(q) - worth)[finite].max(initial=0) <= SETTLED * abs(worth[finite]).max(initial=0):
                return q
            change = np.where(finite, worth - v, 0)
            if way.temperature:
                step, last = step / 2 if change @ last < 0 else min(1.0, 1.2 * step), change
            v = worth - (1 - step) * change
            for _ in range(SWEEPS):
                q = backed_up(v, gain)
                v = np.where(finite, v + share * (mean(q) - v), worth)
    return np.full(legal.shape, np.nan)
