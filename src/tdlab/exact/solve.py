"""Exact values of a known model: the best possible, or those of a given policy."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tdlab.envs.mdp import MDP
from tdlab.envs.reach import reached
from tdlab.errors import InputError, NoFiniteAnswer, count, flag, number
from tdlab.exact import precise
from tdlab.exact.arrival import goal_fault, goal_pairs
from tdlab.exact.chains import LongRun, long_run, total_reward
from tdlab.exact.iteration import optimise, settle
from tdlab.exact.policies import as_probabilities
from tdlab.exact.problem import Array, Chain, Problem, is_large, live_states


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """Exact values. Under average reward, `v` and `q` are differential values and `start_value` is the gain."""

    v: Array  # (states,)
    q: Array  # (states, actions); -inf for illegal actions, and 0 throughout a terminal state
    policy: Array  # (states,) greedy actions
    start_value: float
    gain: float | None = None
    error_bound: float = 0.0  # on the values or the gain of a large model, unless each is good to 2e-10 of itself

    def __repr__(self) -> str:
        headline = "start_value" if self.gain is None else "gain"
        return f"Solution({headline}={self.start_value:.6g}; v, q and policy for {len(self.v):,} states)"


def solve_model(
    model: MDP,
    gamma: float | None = None,
    *,
    policy: Any = None,
    horizon: int | None = None,
    average_reward: bool = False,
) -> Solution:
    """The best values, or those of `policy`. The arguments are those of `td.solve`."""
    probabilities = None if policy is None else as_probabilities(policy, model.mask)
    if flag("average_reward", average_reward):
        if horizon is not None:
            raise InputError("horizon has no meaning with average_reward, which looks at the long run")
        if gamma is not None and gamma != 1:
            raise InputError("gamma has no meaning with average_reward, which does not discount")
        return solve_forever(model, 1.0, probabilities, average=True)
    gamma = number("gamma", model.gamma if gamma is None else gamma, 0, 1)
    if horizon is not None:
        return _within(model, Problem.of(model, gamma), probabilities, count("horizon", horizon, 1))
    return solve_forever(model, gamma, probabilities, average=False)


def solve_forever(
    model: MDP, gamma: float, probabilities: Array | None, *, average: bool, iterate: bool = True
) -> Solution:
    """`solve_model` with no horizon, for checked arguments. Without `iterate`, a large model is solved as any other."""
    problem = Problem.of(model, gamma)
    if average and model.terminated.any() and (problem.stop * problem.legal)[model.reachable].any():
        raise InputError(f"average_reward needs a task that never ends, but episodes of {model.name} do; use gamma")
    if iterate and (average or has_bounds(gamma)) and is_large(model):
        from tdlab.exact.bounded import optimum

        followed = problem if probabilities is None else Problem.following(problem.chain(probabilities))
        if found := optimum(model, followed, gamma):
            solution = _solution(model, problem, found.v, found.v, found.policy if probabilities is None else None)
            if average:
                q = solution.q - found.gain * live_states(model)[:, None]
                solution = replace(solution, q=q, start_value=found.gain, gain=found.gain)
            return replace(solution, error_bound=found.error)
    if average:
        return _average(model, problem, probabilities)
    return _best(model, gamma, problem) if probabilities is None else _follow(model, gamma, problem, probabilities)


def has_bounds(gamma: float) -> bool:
    """Whether the discount is strong enough for bounds to close before rounding stops them."""
    return gamma <= 0.99999


def start_mean(model: MDP, v: Array) -> float:
    """The mean of v over the start states. Infinite values elsewhere do not matter."""
    starts = model.start > 0
    return float((model.start[starts] * v[starts]).sum())


def _optimum(model: MDP, gamma: float, problem: Problem, *, total: bool) -> tuple[Array, LongRun]:
    """The best policy by gain, and for `total` reward by bias too."""
    delicate = precise.applies(model, problem)
    try:
        policy, run = optimise(problem, goal_pairs(model))
        if total and not problem.stop.all() and not (run.gain[model.reachable] > 0).any():
            policy, run = settle(problem, policy, run)
    except InputError:  # lost in rounding
        if not delicate:
            raise
        return precise.precisely(model, gamma, problem, problem.legal.argmax(axis=1), choosing=True)
    if delicate and precise.in_doubt(problem, run, policy, choosing=True):
        return precise.precisely(model, gamma, problem, policy, choosing=True)
    return policy, run


def _worth(model: MDP, gamma: float, problem: Problem, probabilities: Array, chain: Chain) -> LongRun:
    run = long_run(chain)
    if precise.applies(model, problem) and precise.in_doubt(problem, run, probabilities, choosing=False):
        return precise.precisely(model, gamma, problem, probabilities, choosing=False)[1]
    return run


def _best(model: MDP, gamma: float, problem: Problem) -> Solution:
    policy, run = _optimum(model, gamma, problem, total=True)
    _refuse_rewarding_loop(model, run, model.reachable)
    v = total_reward(problem.chain(policy), run)
    for state in np.flatnonzero((model.start > 0) & (v == -np.inf)):
        if fault := goal_fault(model):
            raise NoFiniteAnswer(f"no finite answer at gamma = 1: every policy loses reward forever, as {fault.text}")
        raise NoFiniteAnswer(
            f"no finite answer at gamma = 1: from start state {model.state_label(int(state))}, every policy "
            "risks losing reward forever; open a way to the end, or try gamma below 1, a horizon or average_reward"
        )
    return _solution(model, problem, v, v, policy)


def _follow(model: MDP, gamma: float, problem: Problem, probabilities: Array) -> Solution:
    chain = problem.chain(probabilities)
    run = _worth(model, gamma, problem, probabilities, chain)
    if (run.gain > 0).any():
        _refuse_rewarding_loop(model, run, reached(chain.moves, model.start))
    v = total_reward(chain, run)
    return _solution(model, problem, v, v)


def _within(model: MDP, problem: Problem, probabilities: Array | None, horizon: int) -> Solution:
    """Backward induction. The result is for the first step, with `horizon` steps to go."""
    chain: Chain | None = None if probabilities is None else problem.chain(probabilities)
    reward = np.where(problem.legal, problem.reward, -np.inf)
    v = v_next = np.zeros(model.n_states)
    for _ in range(horizon):
        v_next = v
        if chain is None:
            v = np.asfortranarray(reward + problem.expected(v_next)).max(axis=1)  # short rows reduce slowly in C order
        else:
            v = chain.reward + chain.moves @ v_next
        if np.array_equal(v, v_next):
            break
    return _solution(model, problem, v, v_next)


def _average(model: MDP, problem: Problem, probabilities: Array | None) -> Solution:
    if probabilities is None:
        policy, run = _optimum(model, 1.0, problem, total=False)
    else:
        policy, run = None, _worth(model, 1.0, problem, probabilities, problem.chain(probabilities))
    q = _action_values(model, problem, run.bias) - run.gain[:, None]
    gain = start_mean(model, run.gain)
    return Solution(run.bias, q, q.argmax(axis=1) if policy is None else policy, gain, gain)


def _refuse_rewarding_loop(model: MDP, run: LongRun, reachable: Array) -> None:
    for state in np.flatnonzero(reachable & (run.loop >= 0) & (run.gain > 0)):
        raise NoFiniteAnswer(
            f"no finite answer at gamma = 1: a loop through state {model.state_label(int(state))} earns "
            f"{run.gain[state]:.3g} a step forever; try gamma below 1, a horizon or average_reward"
        )


def _action_values(model: MDP, problem: Problem, v_next: Array) -> Array:
    q = problem.reward + problem.expected(v_next)
    q[~model.mask | np.isnan(q)] = -np.inf  # NaN: the action risks both kinds of endless loop
    q[~live_states(model)] = 0
    return q


def _solution(model: MDP, problem: Problem, v: Array, v_next: Array, policy: Array | None = None) -> Solution:
    q = _action_values(model, problem, v_next)
    if policy is None:
        policy = (problem.legal & (q == q.max(axis=1, keepdims=True))).argmax(axis=1)
    return Solution(v + 0.0, q, policy, start_mean(model, v))  # adding 0 turns -0 into 0
