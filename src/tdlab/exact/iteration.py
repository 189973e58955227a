"""Policy iteration for discounted, total and average reward alike.

Policies are ranked by gain, then by bias (Howard's multichain method). A discounted problem always stops, so its
gain is 0 and this is ordinary policy iteration. Two things keep the number of exact evaluations small: the first
policy heads for the goal, and each improvement looks many steps ahead by sweeping outwards from the goal.
"""

from dataclasses import replace

import numpy as np

from tdlab.errors import InputError
from tdlab.exact.chains import LongRun, long_run
from tdlab.exact.graphs import components, entry_rows, steps_to
from tdlab.exact.linear import TooSlow
from tdlab.exact.problem import Array, Problem
from tdlab.exact.sweeper import ROUNDING, Sweeper

TIE = 1e-11  # actions this close, as a share of the value, count as equally good


def optimise(problem: Problem, goals: Array) -> tuple[Array, LongRun]:
    """The policy with the best gain, and its worth. `goals`, the pairs to head for first, affects speed only."""
    distance = steps_to(problem.chain(problem.legal).moves, goals.max(axis=1))
    sweeper, policy = Sweeper(problem, distance), _head_for(problem, goals, distance)
    if sweeper.large_and_discounted:  # a lower bound stands in for the first evaluation
        floor = np.full(len(policy), min(problem.chain(policy).reward.min(), 0) / problem.stop.min())
        policy = sweeper.improve(policy, floor, np.where(problem.legal, problem.reward, -np.inf), 0)
    return _iterate(problem, sweeper, policy)


def settle(problem: Problem, policy: Array, run: LongRun) -> tuple[Array, LongRun]:
    """Improve on `optimise` where staying forever on a loop that breaks even beats every way out.

    Such a loop ties with the way out in the Bellman equation, so no one-step improvement finds it. Staying is worth
    v(s) minus the loop's mean of v, so finding the best one is an average-reward problem with reward -v.
    """
    strictness = 1.0
    while strictness < 1e5:
        v, noise = run.bias, TIE * (abs(run.bias) + abs(problem.reward).max())
        tied = problem.reward + problem.expected(v) >= (v - noise / strictness)[:, None]
        tied &= problem.legal & (problem.stop == 0) & (run.gain == 0)[:, None] & (problem.expected(abs(run.gain)) == 0)
        if not (problem.reward[tied] >= 0).any() or not (v < -noise)[tied.any(axis=1)].any():
            return policy, run
        loops = _loops_within(problem, tied, -v)
        staying, worth = optimise(loops, loops.legal & (loops.reward > 0))
        better = (worth.loop >= 0) & (worth.gain > noise)
        if not better.any():
            return policy, run
        sweeper = Sweeper(problem, steps_to(problem.chain(problem.legal).moves, better))
        candidate, outcome = _iterate(problem, sweeper, np.where(better, staying, policy))
        if _is_progress(run, outcome, noise.max()):
            policy, run = candidate, outcome
        else:  # a loop that loses a hair passed for a tie, and may hide one that breaks even
            strictness *= 10
    return policy, run


def _loops_within(problem: Problem, pairs: Array, reward: Array) -> Problem:
    """The problem cut down to those of `pairs` that may lie on a loop. A state left with none stops."""
    label, rows = components(problem.chain(pairs).moves), entry_rows(problem.moves)
    pairs = pairs.copy()
    pairs.flat[rows[label[rows // pairs.shape[1]] != label[problem.moves.indices]]] = False
    moves = problem.moves.copy()
    moves.data *= pairs.ravel()[rows]
    moves.eliminate_zeros()
    legal = pairs | ~pairs.any(axis=1, keepdims=True)
    return replace(problem, moves=moves, reward=pairs * reward[:, None], stop=1.0 - pairs, legal=legal)


def _head_for(problem: Problem, goals: Array, distance: Array) -> Array:
    """The actions that bring a goal nearest on average, among those that can bring it nearer at all."""
    rows = entry_rows(problem.moves)
    nearer = goals.copy()
    nearer.flat[rows[distance[problem.moves.indices] < distance[rows // goals.shape[1]]]] = True
    nearer &= problem.legal
    after = problem.expected(distance) + problem.stop * np.where(goals, -1, distance[:, None] + 2)
    choices = np.where(nearer.any(axis=1, keepdims=True), nearer, problem.legal)
    return np.where(choices, after, np.inf).argmin(axis=1)


def _iterate(problem: Problem, sweeper: Sweeper, policy: Array) -> tuple[Array, LongRun]:
    run, seen = long_run(problem.chain(policy)), {hash(policy.tobytes())}
    # Tiny values keep their own relative accuracy, unless a step fails and shows that they are lost in noise.
    doubt = 0.0
    while True:
        if sweeper.large_and_discounted and _is_good_enough(problem, run.bias):
            return policy, run
        noise = doubt * (abs(run.bias).max() + abs(problem.reward).max()) + 1e-290
        candidate, allowed = policy, problem.legal
        if run.gain.any():
            gain_noise = doubt * abs(run.gain).max()
            candidate = sweeper.improve(policy, run.gain, np.where(allowed, 0, -np.inf), gain_noise)
            allowed = allowed & (problem.expected(run.gain) >= (run.gain - TIE * abs(run.gain) - gain_noise)[:, None])
            allowed[np.arange(len(policy)), policy] = True
        if np.array_equal(candidate, policy):
            reward = np.where(allowed, problem.reward - run.gain[:, None], -np.inf)
            candidate = sweeper.improve(policy, run.bias, reward, noise)
        if np.array_equal(candidate, policy):
            return policy, run
        try:
            outcome = run if hash(candidate.tobytes()) in seen else long_run(problem.chain(candidate))
        except TooSlow:
            outcome = run
        if _is_progress(run, outcome, noise):
            policy, run = candidate, outcome
            seen.add(hash(policy.tobytes()))
        elif doubt < 1e-7:
            doubt = max(10 * doubt, 1e-15)
        else:
            raise InputError("rounding hides which policy is best in this model; try a smaller gamma, or a horizon")


def _is_good_enough(problem: Problem, v: Array) -> bool:
    """Under a discount, what one step could gain bounds what any policy could."""
    best = np.where(problem.legal, problem.reward + problem.expected(v), -np.inf).max(axis=1)
    return bool((best - v <= 1e-9 * problem.stop.min() * abs(v)).all())


def _is_progress(old: LongRun, new: LongRun, noise: float) -> bool:
    """Whether some state is better off and none is worse off, which only rounding can prevent."""
    rise = new.gain - old.gain
    if (rise < -1e-9 * abs(old.gain).max()).any():
        return False
    if (rise > ROUNDING * abs(old.gain)).any():
        return True
    rise, size = new.bias - old.bias, abs(old.bias)
    return bool((rise > ROUNDING * size / 2).any() and (rise >= -1e-9 * size - 10 * noise).all())
