"""Modified policy iteration for large models, which stops on proven bounds.

If one backup changes every value by between `low` and `high`, the true values lie between low / (1 - gamma) and
high / (1 - gamma) above the present ones (MacQueen), and under average reward the gain lies between the two (Odoni).
That holds however the values were found, so everything else here affects only the speed.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tdlab.envs.mdp import MDP
from tdlab.exact import kernels
from tdlab.exact.arrival import goal_pairs
from tdlab.exact.evaluation import Evaluation, width
from tdlab.exact.graphs import closed_loops
from tdlab.exact.kernels import Rows
from tdlab.exact.problem import Array, Problem, live_states
from tdlab.jit import bind

TOLERANCE = 2e-10  # so that two errors together stay well below the 1e-9 that a verdict puts down to rounding
COARSEST = 1e-7  # for a start value so near 0 that rounding elsewhere keeps the bounds apart
AVERAGE = 1e-9  # the same for a gain
ROUNDING = 2e-15  # of one backup
PATIENCE = 30  # rounds without a better bound or fewer changes of action
SETBACKS = 6  # evaluations that gain nothing, where the discount is too weak for plain steps to make up for them
EARLY = 3  # rounds, whose policies are unlike the later ones
FAR = 30  # steps from the goal; within so few, order gains nothing
FEW_OUTCOMES = 100  # for each state; with more, a backup of every action costs too much to repeat often


class Proven(NamedTuple):
    """Values, or under average reward differential values and their gain."""

    v: Array
    policy: Array
    gain: float
    error: float  # the most that any value, or the gain, is off by; 0 if each is within TOLERANCE of itself


def optimum(model: MDP, problem: Problem, gamma: float, epsilon: float = 0.0) -> Proven | None:
    """Solve the model's problem or one policy's, by average reward if gamma is 1. None if the bounds do not close.

    Under a discount, a share `epsilon` of the actions may be random.
    """
    search = _Search(model, problem, gamma, epsilon)
    if (gamma == 1 and search.ends) or (error := search.converge()) is None:
        return None
    v = search.v * search.live
    if gamma < 1:
        return Proven(v, search.arriving_policy(), 0.0, error) if error <= COARSEST * abs(model.start @ v) else None
    if error > AVERAGE * abs(search.gain):
        return None
    chain = problem.chain(search.policy)
    loop = closed_loops(chain)
    # The bias averages 0 in the long run, and the long-run mean of v is the gain of a chain that pays v.
    centre = _Search(model, Problem.following(chain._replace(reward=v)), 1.0)
    if np.ptp(loop[loop >= 0]) or (off := centre.converge()) is None or off > AVERAGE * abs(v).max():
        return None
    return Proven((v - centre.gain) * search.live, search.policy, search.gain, error)


class _Search:
    def __init__(self, model: MDP, problem: Problem, gamma: float, epsilon: float = 0.0) -> None:
        self.model, self.problem, self.leak, self.epsilon = model, problem, 1 - gamma, epsilon
        self.live, (states, self.actions) = live_states(model), problem.legal.shape
        self.alive: Array | slice = slice(None) if self.live.all() else self.live
        self.moves = Rows.of(problem.moves)
        self.reward = problem.reward if problem.legal.all() else np.where(problem.legal, problem.reward, -np.inf)
        self.ending = (problem.stop > self.leak * (1 + 1e-12)) & problem.legal & self.live[:, None]
        self.ends = bool(self.ending.any())
        # Discounted rewards of one sign cannot cancel, so that even a tiny value has digits of its own.
        self.one_sign = gamma < 1 and (problem.reward.min() >= 0 or problem.reward.max() <= 0)
        self.narrow = problem.moves.nnz <= FEW_OUTCOMES * states
        # Where moves are diffuse or actions many, plain steps teach a rough policy more than its exact values do.
        diffuse = problem.moves.nnz >= 6 * np.count_nonzero(problem.legal)
        self.stepping = 4 * EARLY if diffuse else 0 if self.narrow else EARLY  # rounds
        self.grace = 34 if diffuse else min(self.actions, 34)  # steps in a round, however slowly they converge
        self.policy, self.ceiling = self.reward.argmax(axis=1), self.reward.copy()
        self.v, self.out, self.last = np.zeros((3, states))
        self.evaluation = Evaluation(self.v, self.live, gamma < 1, self.ends, choosing=self.actions > 1)
        # Only the part of these rows that a policy fills ever takes up memory.
        rows = Rows(np.zeros(states + 1, np.int32), *map(np.empty_like, self.moves[1:]))
        self.chain, pairs = (rows, np.empty(states), np.empty(states)), (self.moves, self.reward, problem.stop)
        self.improve = bind(kernels.improve, *pairs, self.ceiling, self.v, self.out, self.policy)
        self.gather = bind(kernels.gather, *pairs, self.policy, np.full(states, -1), *self.chain)
        self.gain, self.mixes, self.has_spread = 0.0, True, False

    def converge(self) -> float | None:
        """Bring v within the tolerance and return `Proven.error`, or give up."""
        least = fewest = previous = np.inf
        idle = rounds = 0
        while idle < PATIENCE and (self.evaluation.setbacks < SETBACKS or self.leak > 5e-4):
            low, high, changes = self._back_up()
            span, self.gain = width(low, high, self.ends), (low + high) / 2
            if not np.isfinite(span):
                break
            rest = self.gain * (1 - self.leak) / self.leak if self.leak and not self.ends else 0.0
            target = self._target(self.out[self.alive] + rest, float(self.model.start @ self.out) + rest)
            if self.one_sign and (self.has_spread or span <= target) and self._each_is_settled():
                return 0.0
            self.v[:] = self.out + rest
            if span <= target:
                error = span / (self.leak or 1)
                return self._settle_small_values(error) if self.one_sign else error
            progress = span < least / 2 or 0 < changes < fewest
            idle = 0 if progress else idle + (1 if changes else PATIENCE // 3)
            least, fewest = min(least, span), min(fewest, changes or np.inf)
            # While many actions change, an exact evaluation would be wasted.
            unsettled = changes / len(self.v) if rounds or self.actions == 1 else 1.0
            # A bound that lags shows that news travels slowly.
            self.mixes = rounds < max(EARLY, self.stepping) or (self.mixes and span < 0.7 * previous)
            self._evaluate(max(span * min(unsettled, 0.1), target / 2), unsettled, rounds)
            if changes and not self.mixes and rounds >= self.stepping and (unsettled > 0.01 or span > 0.3 * previous):
                self._look_ahead()
            previous, rounds = span, rounds + 1
        return None

    def arriving_policy(self) -> Array:
        """A far goal can be worth less than rounding, so among equally good actions, head for it."""
        if self.actions > 1 and not self.epsilon and self.model.terminated.any():
            self._back_up()
            tie = TOLERANCE * self.leak
            if np.count_nonzero(self.ceiling >= (self.out - tie * abs(self.out))[:, None]) > len(self.out):
                goals, _, steps = self._paths
                values = self.reward, self.problem.stop, self.ceiling, self.v, self.out
                bind(kernels.arrive, self.moves, *values, goals, steps, self.policy)(tie)
        return self.policy

    def _back_up(self) -> tuple[float, float, int]:
        """The least and greatest change from v to `out`, and how many actions change."""
        v, last = self.v[self.alive], self.last[self.alive]
        changes = self.improve((v - last).max() + ROUNDING * max(abs(v).max(), abs(last).max()), self.epsilon)
        self.last[:] = self.v
        change = self.out[self.alive] - v
        return float(change.min()), float(change.max()), changes

    def _target(self, v: Array, start_value: float) -> float:
        """The width of the changes that proves these values good enough, unless rounding is wider."""
        size = abs(v)
        if self.leak:
            wanted = TOLERANCE * self.leak * (size.min() if self.one_sign else abs(start_value))
        else:  # the error of a differential value is this times the steps that the chain takes to settle
            wanted = min(1e-13 * (size.max() + abs(self.gain)), TOLERANCE * abs(self.gain))
        return max(wanted, 2 * ROUNDING * size.max())

    def _quiet(self) -> float:
        """With rewards of one sign, changes below this share of each value prove each value good enough.

        What is earned after t steps is at most the value itself, and at most gamma ** t times the largest one. So
        such changes add up over no more than (1 + log(largest / value)) / (1 - gamma) steps.
        """
        size = abs(self.v[self.alive])
        orders = np.log(size.max() + 1e-290) - np.log(size.min(where=size > 0, initial=size.max()) + 1e-290)
        return max(TOLERANCE * self.leak / (1 + orders), ROUNDING)

    def _each_is_settled(self) -> bool:
        return bool((abs(self.out - self.v) <= self._quiet() * abs(self.v) + 1e-290)[self.alive].all())

    def _settle_small_values(self, error: float) -> float | None:
        """Find the values that this error swamps, by sweeping outwards from the rewards."""
        if error <= TOLERANCE * abs(self.v[self.alive]).min():
            return 0.0
        self.v[abs(self.v) <= 2 * error] = 0
        paths = _search_back(self.moves, (self.problem.reward != 0).max(axis=1))
        for sweeps in 2, 20, 200, 800:
            self._spread(*paths, sweeps)
            self._back_up()
            if self._each_is_settled():
                return 0.0
        return None

    def _evaluate(self, target: float, unsettled: float, rounds: int) -> None:
        """Move v towards the values of the policy, by whichever means suits the model."""
        moves, reward, stop = self._chain()
        self.mixes = self.mixes and self.evaluation.by_steps(moves, reward, stop, target, self.grace)
        if self.mixes:
            return
        if self.ends and self.narrow and not self.has_spread:
            _, order, steps = self._paths
            if steps.max() >= FAR or 2 * len(order) < len(steps):  # or most states never end, and may not change
                pairs = self.problem.legal & self.live[:, None]
                self.v[:] = np.median(self.reward[pairs] / self.problem.stop[pairs])  # a guess for far states
                self._spread(order, steps, min(steps.max() // 2 + 1, 300))
                return
        final = unsettled < 1e-3
        if final or rounds >= self.stepping:
            self.evaluation.by_solving(moves, reward, target, final=final)

    def _look_ahead(self) -> None:
        """Back up each state, up the states and down again, which carries news far in most numberings."""
        if self.narrow and self.leak:
            order = np.arange(len(self.v), dtype=np.int32)
            both_ways = np.r_[order, order[::-1]], np.array([0, 2 * len(order)])
            bind(kernels.spread, self.moves, self.reward, *both_ways, self.v)(self.epsilon, 0.0, 1)

    def _chain(self) -> tuple[Rows, Array, Array]:
        legal = self.problem.legal
        if self.actions == 1:
            return self.moves, self.reward.ravel(), self.problem.stop.ravel()
        if self.epsilon:
            random, greedy = legal / legal.sum(axis=1, keepdims=True), self.policy[:, None] == np.arange(self.actions)
            moves, reward, stop = self.problem.chain(self.epsilon * random + (1 - self.epsilon) * greedy)
            return Rows.of(moves), reward, stop
        self.gather()
        return self.chain

    @cached_property
    def _paths(self) -> tuple[Array, Array, Array]:
        goals = self.ending if self.actions == 1 else goal_pairs(self.model)
        return goals, *_search_back(self.moves, goals.max(axis=1))

    def _spread(self, order: Array, steps: Array, sweeps: int) -> None:
        edges = np.r_[0, np.bincount(steps[order]).cumsum()]
        spread = bind(kernels.spread, self.moves, self.reward, order, edges, self.v)
        spread(self.epsilon, max(self._quiet() / 30, ROUNDING / 2), int(sweeps) * len(steps))
        self.has_spread = True


def _search_back(moves: Rows, targets: Array) -> tuple[Array, Array]:
    """The states that can reach a target, nearest first, and (states,) their fewest steps to one, or -1."""
    states, found = len(targets), np.flatnonzero(targets)
    by_state = moves._replace(first=moves.first[:: (len(moves.first) - 1) // states].copy())
    back = Rows(np.zeros(states + 1, np.int32), np.empty_like(moves.state), np.empty(0))
    order, steps = np.zeros(states, np.int32), targets.astype(np.int32) - 1
    order[: len(found)] = found
    return order[: bind(kernels.search_back, by_state, back, np.zeros_like(order), order, steps)(len(found))], steps
