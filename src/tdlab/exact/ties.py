"""Reading a policy off a table of action values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdlab.envs.mdp import MDP
from tdlab.exact.policies import epsilon_greedy

Array = NDArray[Any]


def ties_can_loop(model: MDP, gamma: float) -> bool:
    """Only where a step can cost nothing."""
    return gamma == 1 and not model.continuing and bool(((model.reward >= 0) & ~model.terminated).any())


def greedy_policy(q: Array, model: MDP | None, gamma: float) -> Array:
    """(states,) the first best action in each state.

    At gamma = 1 a detour can cost nothing, so that even in a perfect table the first of the ties may loop forever.
    Where the table is right about every tie, so that any order of them is worth the same, one that ends is taken.
    """
    first = q.argmax(axis=1)
    if model is None or not ties_can_loop(model, gamma):
        return first
    from tdlab.envs.reach import reached
    from tdlab.exact.graphs import entry_rows, steps_to
    from tdlab.exact.problem import Problem

    problem, fair = Problem.of(model, 1.0), epsilon_greedy(q, model.mask, 0.0)
    by_first, by_any = problem.chain(first), problem.chain(fair)
    met = reached(by_any.moves, model.start)
    stuck = met & ~reached(by_first.moves.T, by_first.stop)
    tied = (fair > 0) & met[:, None]
    if not stuck.any() or not np.allclose((problem.reward + problem.expected(q.max(axis=1)))[tied], q[tied], 1e-9, 0):
        return first
    nearest = np.where(problem.stop > 0, -1.0, np.inf)
    np.minimum.at(
        nearest.ravel(), entry_rows(problem.moves), steps_to(by_any.moves, by_any.stop > 0)[problem.moves.indices]
    )
    return np.where(stuck, np.where(tied, nearest, np.inf).argmin(axis=1), first)
