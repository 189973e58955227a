"""Models of over 100,000 outcomes, which are solved by compiled iteration."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import poisson

import tdlab as td
from tdlab.envs.mdp import MDP, Outcomes
from tdlab.exact import bounded, problem
from tdlab.exact.chains import visits
from tdlab.exact.exploring import Exploring, exploring_values
from tdlab.exact.many import start_values
from tdlab.exact.policies import as_probabilities
from tdlab.exact.solve import solve_forever


@pytest.fixture
def answers(monkeypatch):
    """Treats every model as large, and lists whether each attempt proved its bounds."""
    proved, optimum = [], bounded.optimum

    def watched(*arguments):
        found = optimum(*arguments)
        proved.append(found is not None)
        return found

    monkeypatch.setattr(problem, "LARGE", 0)
    monkeypatch.setattr(bounded, "optimum", watched)
    return proved


def model(after, chances, rewards, ending=False, legal=True):
    """From [state, action, outcome] arrays. It starts in state 0."""
    state, action, _ = np.indices(after.shape)
    columns = np.broadcast_arrays(state, action, chances * legal, after, rewards, ending)
    states, actions, _ = after.shape
    start = np.arange(states) == 0
    return MDP(Outcomes(*(column.ravel() for column in columns)), states=states, actions=actions, start=start)


def generated(seed, ends):
    """Tangled, banded or nearly certain, with illegal actions, and rewards of either sign or both."""
    rng = np.random.default_rng(seed)
    states, actions, outcomes = 300, (2, 5, 40)[seed % 3], 4
    shape = states, actions, outcomes
    near = np.clip(np.arange(states)[:, None, None] + rng.integers(-3, 3, shape), 0, states - 1)
    after = near if seed % 4 == 1 else rng.integers(states, size=shape)
    chances = rng.dirichlet([30, 1, 1, 1] if seed % 4 == 2 else np.ones(outcomes), shape[:2])
    rewards = rng.normal(size=shape)
    rewards = (rewards + 0.3, abs(rewards), -abs(rewards))[seed // 4 % 3]
    legal = (rng.random((states, actions, 1)) < 0.7) | (np.arange(actions)[:, None] == 1)
    return model(after, chances, rewards, ends & (rng.random(shape) < 0.02), legal)


def open_grid(side, **settings):
    return td.GridWorld(["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"], **settings)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("gamma", "ends"), [(0.0, False), (0.9, True), (0.999, False), (0.999, True)])
def test_iteration_agrees_with_factorisation(seed, gamma, ends, answers):
    env = generated(seed, ends)
    for policy in None, as_probabilities("random", env.mask):
        found, true = (solve_forever(env, gamma, policy, average=False, iterate=way) for way in (True, False))
        assert found.q == pytest.approx(true.q, abs=1e-9 * abs(true.v).max(), rel=0)
        assert abs(found.v - true.v).max() <= found.error_bound + 1e-11 * abs(true.v).max() or not found.error_bound
    assert answers == [True, True]
    assert td.check(td.solve(env, gamma).policy, env, gamma, quiet=True).gap == 0


@pytest.mark.parametrize("seed", [0, 2, 3, 4, 6, 7, 8, 10, 11])  # the banded ones can have several closed classes
def test_average_reward_agrees_with_factorisation(seed, answers):
    env = generated(seed, False)
    for policy in None, as_probabilities("random", env.mask):
        found, true = (solve_forever(env, 1.0, policy, average=True, iterate=way) for way in (True, False))
        assert found.gain == pytest.approx(true.gain, rel=1e-9)
        assert found.q == pytest.approx(true.q, abs=1e-9 * abs(true.v).max(), rel=0)
    assert answers == [True, True]


def test_a_periodic_chain(answers):
    ring = model((np.arange(50)[:, None, None] + 1) % 50, 1.0, 50.0 * (np.arange(50) == 49)[:, None, None])
    best = td.solve(ring, average_reward=True)
    assert best.gain == pytest.approx(1)
    assert best.v == pytest.approx(np.arange(50) - 24.5)


@pytest.mark.parametrize("second_gain", [1, 3])
def test_two_closed_classes_are_left_to_factorisation(second_gain, answers):
    after = np.array([[1, 3], [2, 2], [1, 1], [3, 3]])[:, None]
    best = td.solve(model(after, 0.5, np.array([0, 0, 2, second_gain])[:, None, None]), average_reward=True)
    assert best.gain == pytest.approx((1 + second_gain) / 2)
    assert best.v[1:] == pytest.approx([-0.5, 0.5, 0])
    assert answers == [False]


def test_lost_sales_with_states_that_have_no_outcomes(answers):
    """Zipkin (2008) gives 4.40 for a lead time of 2 and a penalty of 4. Stock above 30 never occurs."""
    stock, due, order, demand = (x.reshape(-1, 11, 25) for x in np.indices((35, 11, 11, 25)))
    left, chances = np.maximum(stock - demand, 0), poisson.pmf(demand, 5) / poisson.cdf(24, 5)
    costs = left + 4 * np.maximum(demand - stock, 0)
    env = model(np.minimum(left + due, 30) * 11 + order, chances, -costs, legal=stock <= 30)
    best = td.solve(env, average_reward=True)
    assert best.gain == pytest.approx(-4.40, abs=0.005)
    assert td.solve(env, policy=best.policy, average_reward=True).gain == pytest.approx(best.gain, rel=1e-9)
    assert not best.v[31 * 11 :].any() and not best.q[31 * 11 :].any()
    assert answers == [True, True]


def test_tiny_values_keep_their_digits():
    best = td.solve(open_grid(170, step_reward=0, rewards={"G": 1}, gamma=0.5))
    steps = 338 - np.add.outer(np.arange(170), np.arange(170)).ravel()
    assert best.v[:-1] == pytest.approx(0.5 ** (steps[:-1] - 1), rel=1e-9, abs=0)


def test_a_rare_loss_keeps_its_digits_and_a_safe_state_is_worth_nothing(answers):
    """Each state leads on with chance 0.001, or else to safety. Only the last one costs."""
    after = np.stack([np.minimum(np.arange(21) + 1, 20), np.full(21, 20)], 1)[:, None]
    v = td.solve(model(after, np.array([0.001, 0.999]), -1.0 * (np.arange(21) == 19)[:, None, None]), 0.9).v
    assert v == pytest.approx([*-(0.0009 ** np.arange(19, -1, -1)), 0], rel=1e-9, abs=0)
    assert answers == [True]


@pytest.mark.parametrize("slip", [0, 0.2])
def test_the_policy_heads_for_a_goal_that_is_worth_less_than_rounding(slip):
    env = open_grid(170, slip=slip, gamma=0.7)
    policy = td.solve(env).policy
    assert set(policy[:-1].tolist()) <= {1, 2}  # right or down
    assert "is optimal" in str(td.check(policy, env, quiet=True))
    assert "hides that" in str(td.check(0 * policy, env, quiet=True))


@pytest.mark.parametrize(("loss", "optimal"), [(0, True), (0.9e-9, True), (1.2e-9, False)])
def test_a_verdict_that_is_too_close_to_call_is_not_left_to_the_bounds(loss, optimal, answers):
    """The start is worth 1 by two ways. Values elsewhere are so large that the bounds are wider than the loss."""
    rng = np.random.default_rng(0)
    after, rewards = rng.integers(2, 200, (200, 2, 3)), rng.normal(size=(200, 2, 1)) * 1000
    after[:2], rewards[0], rewards[1] = 1, [[1], [1 - loss]], 0
    env = model(after, 1 / 3, rewards)
    best = td.solve(env)
    assert best.error_bound > 0
    best.policy[0] = 1
    assert (td.check(best.policy, env, quiet=True).gap == 0) == optimal


def test_a_huge_penalty_elsewhere_does_not_swamp_the_start(answers):
    env = model(np.array([0, 1])[:, None, None], 1.0, np.array([1, -1e15])[:, None, None])
    assert td.solve(env).start_value == pytest.approx(100, rel=1e-9)


def test_exploring_values(answers, monkeypatch):
    env, way = generated(1, True), Exploring(epsilon=0.2)
    found = exploring_values(env, 0.99, way, td.solve(env))
    assert answers == [True, True]
    monkeypatch.setattr(problem, "LARGE", np.inf)
    assert found.q == pytest.approx(exploring_values(env, 0.99, way, td.solve(env)).q, abs=1e-7)


def test_a_small_model_needs_no_compiler():
    program = "import sys, tdlab; tdlab.solve('cliff'); assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("gamma", [0, 0.5, 0.99])
def test_policies_are_valued_alike_whether_or_not_they_mix(gamma):
    """Action 0 jumps at random, and action 1 goes round a ring. Rewards are made to give chosen values."""
    rng, states = np.random.default_rng(0), np.arange(2000)
    after = np.stack([rng.integers(2000, size=(2000, 3)), np.tile(np.roll(states, -1)[:, None], 3)], axis=1)
    v = rng.normal(5, 1, (2, 2000))
    rewards = np.stack([v[a, :, None] - gamma * v[a, after[:, a]] for a in (0, 1)], axis=1)
    env, policies = model(after, 1 / 3, rewards), np.array([0 * states + 1, 0 * states, 0 * states + 1])
    values, loops = start_values(problem.Problem.of(env, gamma), env.start, policies, average=False)
    assert values == pytest.approx(v[[1, 0, 1], 0], rel=2e-12) and not loops.any()


def test_visits_of_a_long_chain_count_a_hundred_steps():
    """From anywhere it goes to state 0 or 1, at odds of 1 to 3."""
    size, gamma = 100_001, 0.99
    moves = csr_array((np.tile([0.25, 0.75], size), np.tile([0, 1], size), 2 * np.arange(size + 1)), (size, size))
    start = 1.0 * (np.arange(size) == 2)
    often = visits(problem.Chain(moves, 0 * start, 0 * start), gamma / (1 - 1e-4), start, np.ones(size, bool))
    later = gamma * (1 - gamma**100) / (1 - gamma)
    assert often[:4] == pytest.approx([0.25 * later, 0.75 * later, 1, 0])
