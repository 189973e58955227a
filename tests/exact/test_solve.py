"""Exact values against the book, hand calculations and brute force in rational arithmetic."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from pytest import approx

from tdlab.envs.base import Environment
from tdlab.envs.grid import GridWorld
from tdlab.envs.make import make
from tdlab.envs.mdp import MDP, Outcomes
from tdlab.errors import InputError, NoFiniteAnswer
from tdlab.exact.policies import as_probabilities, epsilon_greedy
from tdlab.scoring.solving import solve

END = -1


def model(rows, start=0):
    """From rows of (state, action, probability, next state or END, reward), at gamma = 1."""
    state, action, probability, following, reward = map(np.array, zip(*rows, strict=True))
    states = int(max(state.max(), following.max())) + 1
    outcomes = Outcomes(state, action, probability, np.maximum(following, 0), reward, following == END)
    return MDP(
        outcomes, states=states, actions=int(action.max()) + 1, start=1.0 * (np.arange(states) == start), gamma=1
    )


@pytest.mark.parametrize(
    ("name", "keywords", "discounted", "undiscounted"),
    [
        ("Taxi-v4", {}, 6.327464, 7.93),
        ("Taxi-v4", {"is_rainy": True}, 2.247629, 3.954575),
        ("FrozenLake-v1", {}, 0.542026, 14 / 17),
        ("FrozenLake8x8-v1", {}, 0.414640, 1),
        ("FrozenLake-v1", {"is_slippery": False}, 0.99**5, 1),
        ("FrozenLake8x8-v1", {"is_slippery": False}, 0.99**13, 1),
        ("CliffWalking-v1", {}, -12.247898, -13),
        ("CliffWalking-v1", {"is_slippery": True}, -46.352672, -64.709176),
    ],
)
def test_gymnasium_optimum_is_achieved_by_its_policy(name, keywords, discounted, undiscounted):
    env = make(name, **keywords)
    for gamma, expected in (0.99, discounted), (1, undiscounted):
        best = solve(env, gamma)
        assert best.start_value == approx(expected, abs=1e-6)
        assert solve(env, gamma, policy=best.policy).v == approx(best.v, rel=1e-10)
        assert best.q.max(axis=1) == approx(best.v, rel=1e-10)


@pytest.mark.parametrize(
    ("name", "limit", "achieved", "possible"),
    [("FrozenLake-v1", 100, 0.740165, 0.744190), ("FrozenLake8x8-v1", 200, 0.862955, 0.913220)],
)
def test_within_a_step_limit(name, limit, achieved, possible):
    assert solve(name, 1, horizon=limit).start_value == approx(possible, abs=1e-6)
    assert solve(name, 1, horizon=limit, policy=solve(name).policy).start_value == approx(achieved, abs=1e-6)


def test_the_books_grids():
    assert solve("grid-5x5").v[:5] == approx([21.9775, 24.4194, 21.9775, 19.4194, 17.4775], abs=1e-4)
    assert solve("grid-5x5", policy="random").v[:5] == approx([3.3090, 8.7893, 4.4276, 5.3224, 1.4922], abs=1e-4)
    assert solve("grid-4x4", policy="random").v[:8] == approx([0, -14, -20, -22, -14, -18, -20, -20])
    assert solve("grid-4x4", policy="random", horizon=3).v[:4] == approx([0, -2.4375, -2.9375, -3])
    assert [solve(name).start_value for name in ("windy", "windy-king", "maze")] == approx([-15, -7, 0.95**13])


def test_exploring_policies_on_the_cliff():
    cliff = make("cliff")
    assert solve(cliff, policy="random").start_value == approx(-65_375.13, abs=0.01)
    assert solve(cliff, policy=epsilon_greedy(solve(cliff).q, cliff.mask, 0.1)).start_value == approx(-50.8, abs=1e-4)


def test_q_marks_illegal_actions_and_terminal_states():
    best = solve(model([(0, 1, 1, 1, -2), (1, 0, 1, 2, -1), (1, 1, 1, 2, -3)]), 0.5)
    assert best.q.tolist() == [[-math.inf, -2.5], [-1, -3], [0, 0]]
    assert best.policy.tolist() == [1, 0, 0]
    assert "start_value=-2.5" in repr(best)


def test_a_policy_that_never_ends():
    env = model([(0, 0, 0.5, 1, 3), (0, 0, 0.5, END, 3), (1, 0, 1, 1, 0), (1, 1, 1, 1, -1), (2, 0, 1, END, 7)])
    assert solve(env, policy=[0, 0, 0]).v.tolist() == [3, 0, 7]
    assert solve(env, policy=[0, 1, 0]).v.tolist() == [-math.inf, -math.inf, 7]


def test_staying_forever_can_be_best():
    best = solve(model([(0, 0, 1, END, -2), (0, 1, 1, 1, -1), (1, 0, 1, END, -5), (1, 1, 1, 1, 0)]))
    assert (best.v.tolist(), best.policy.tolist()) == ([-1, 0], [1, 1])


def test_loops_of_mixed_sign_go_by_their_mean():
    def loop(out, back):
        return model([(0, 0, 1, 1, out), (1, 0, 1, 0, back), (1, 1, 1, END, -10)])

    assert solve(loop(2, -3)).start_value == approx(-8)
    assert solve(loop(2, -2)).start_value == approx(1)  # the running total is 2, 0, 2, 0, ...
    with pytest.raises(NoFiniteAnswer, match=r"earns 0\.5 a step forever; try gamma below 1"):
        solve(loop(3, -2))


def test_only_reachable_loops_are_refused():
    rows = [(0, 0, 1, END, 4), (1, 0, 1, 1, 1), (2, 0, 1, 2, -1)]
    for policy in None, "random":
        assert solve(model(rows), policy=policy).v.tolist() == [4, math.inf, -math.inf]
        with pytest.raises(NoFiniteAnswer, match="loop through state 1"):
            solve(model(rows, start=1), policy=policy)
    with pytest.raises(NoFiniteAnswer, match="start state 2, every policy"):
        solve(model(rows, start=2))


def random_rows(seed, ending):
    rng, rows = np.random.default_rng(seed), []
    rewards = [[-1, 0, 0], [-2, -1, -1, 0, 1], [-1, 1, 0, 0, 0, -3], [-1, 1]][seed % 4]
    for state, action in itertools.product(range(4), range(3)):
        if action == 0 or rng.random() < 0.5:
            reward, split = int(rng.choice(rewards)), [[1], [1], [0.5, 0.5], [0.25, 0.75]][rng.integers(4)]
            rows += [(state, action, p, int(rng.integers(END if ending else 0, 4)), reward) for p in split]
    return rows


def rational_values(rows, policy, gamma):
    system = [[Fraction(i == j) for j in range(5)] for i in range(4)]
    for state, action, probability, following, reward in rows:
        if policy[state] == action:
            system[state][4] += Fraction(probability) * reward
            if following != END:
                system[state][following] -= gamma * Fraction(probability)
    for i, j in itertools.permutations(range(4), 2):
        factor = system[j][i] / system[i][i]
        system[j] = [a - factor * b for a, b in zip(system[j], system[i], strict=True)]
    return np.array([float(system[i][4] / system[i][i]) for i in range(4)])


def every_policy(env, rows, gamma):
    return {p: rational_values(rows, p, gamma) for p in itertools.product(*map(np.flatnonzero, env.mask))}


NEARLY_ONE = 1 - Fraction(1, 10**20)


@pytest.mark.parametrize("gamma", [Fraction(9, 10), NEARLY_ONE])
def test_total_reward_against_brute_force(gamma):
    solved = 0
    for seed in range(200):
        rows = random_rows(seed, ending=True)
        env = model(rows)
        values = every_policy(env, rows, gamma)
        best, seen = np.max(list(values.values()), axis=0), env.reachable
        if best[0] < -1e10 or best[seen].max() > 1e10:
            with pytest.raises(NoFiniteAnswer):
                solve(env, float(gamma))
            continue
        solved += 1
        found = solve(env, float(gamma))
        for v in best, values[tuple(found.policy)]:
            assert found.v[seen] == approx(np.where(v < -1e10, -np.inf, v)[seen], abs=1e-9), seed
        policy, v = next(iter(values.items()))
        assert solve(env, float(gamma), policy=policy).v[seen] == approx(np.where(v < -1e10, -np.inf, v)[seen]), seed
    assert solved > 80


def test_average_reward_against_brute_force():
    for seed in range(100):
        rows = random_rows(seed, ending=False)
        env = model(rows)
        gains = {policy: v[0] * 1e-20 for policy, v in every_policy(env, rows, NEARLY_ONE).items()}
        found, first = solve(env, average_reward=True), next(iter(gains))
        assert found.gain == found.start_value == approx(max(gains.values())), seed
        assert gains[tuple(found.policy)] == approx(found.gain), seed
        assert solve(env, policy=first, average_reward=True).gain == approx(gains[first]), seed


def test_access_control_gain():
    rows = []
    for free, priority, accept in itertools.product(range(11), range(4), range(2)):
        served = int(accept and free > 0)
        busy = 10 - free + served
        for freed, following in itertools.product(range(busy + 1), range(4)):
            chance = math.comb(busy, freed) * 0.06**freed * 0.94 ** (busy - freed) / 4
            rows.append((4 * free + priority, accept, chance, 4 * (10 - busy + freed) + following, served << priority))
    env = model(rows, start=40)
    best = solve(env, average_reward=True)
    assert best.gain == approx(2.747642, abs=1e-6)
    assert best.q.max(axis=1) == approx(best.v)
    assert solve(env, policy=np.ones(44), average_reward=True).gain == approx(2.181413, abs=1e-6)


def test_large_and_small_loops_each_have_their_own_gain():
    """Rings whose states are interleaved. Each pays 1 a lap, so its gain is 1 over its length."""
    rings = np.split(np.random.default_rng(0).permutation(2607), [3, 1203, 1207])
    rows = [(s, 0, 1.0, t, 1.0 * (s == ring[0])) for ring in rings for s, t in zip(ring, np.roll(ring, 1), strict=True)]
    for ring in rings:
        assert solve(model(rows, start=int(ring[0])), average_reward=True).gain == approx(1 / len(ring))


def test_gain_with_two_closed_classes_one_periodic():
    env = model([(0, 0, 0.25, 1, 0), (0, 0, 0.75, 3, 0), (1, 0, 1, 2, 4), (2, 0, 1, 1, 0), (3, 0, 1, 3, -2)])
    found = solve(env, policy="random", average_reward=True)
    assert (found.gain, *found.v[1:]) == approx((0.25 * 2 - 0.75 * 2, 1, -1, 0))


@pytest.mark.parametrize("length", [8, 14, 40, 200])
def test_a_rare_way_out_keeps_its_digits(length):
    """The end needs `length` successes in a row, each with chance 0.1."""
    rows = [(s, 0, 0.1, s + 1 if s + 1 < length else END, -1) for s in range(length)]
    rows += [(s, 0, 0.9, 0, -1) for s in range(length)]
    assert solve(model(rows), policy="random").start_value == approx(-(10.0**length - 1) / 0.9, rel=1e-9)


def sweep_until_still(env, gamma):
    pair = np.repeat(np.arange(env.mask.size), np.diff(env.first))
    v, before = np.zeros(env.n_states), None
    while before is None or not np.allclose(v, before, rtol=1e-14, atol=0):
        target = env.reward + gamma * ~env.terminated * v[env.next_state]
        before, v = v, np.bincount(pair, env.probability * target, env.mask.size).reshape(env.mask.shape).max(axis=1)
    return v


def test_tiny_values_on_a_large_lake_keep_their_digits():
    cells = np.random.default_rng(1).choice([".", "H"], (70, 70), p=[0.85, 0.15])
    cells[0, 0], cells[-1, -1] = "S", "G"
    lake = GridWorld(["".join(row) for row in cells], slip=2 / 3, step_reward=0, rewards={"H": 0, "G": 1})
    best = solve(lake, 0.95)
    assert 0 < best.start_value < 1e-9
    np.testing.assert_allclose(best.v, sweep_until_still(lake, 0.95), rtol=1e-9)


@pytest.mark.parametrize(("states", "actions", "width"), [(4000, 3, 4), (150, 5, 150), (20, 500, 3)])
def test_random_successors(states, actions, width):
    rng = np.random.default_rng(0)
    state, action, _ = np.indices((states, actions, width)).reshape(3, -1)
    size = len(state)
    outcomes = Outcomes(
        state, action, np.full(size, 1 / width), rng.integers(states, size=size), rng.random(size), np.zeros(size, bool)
    )
    env = MDP(outcomes, states=states, actions=actions, start=np.full(states, 1 / states))
    np.testing.assert_allclose(solve(env, 0.9).v, sweep_until_still(env, 0.9), rtol=1e-10)
    average = solve(env, average_reward=True)
    np.testing.assert_allclose(average.q.max(axis=1), average.v, atol=1e-10)


def test_a_long_corridor_where_quitting_tempts():
    length = 20_000
    rows = [(s, 0, 1, END, 0.5) for s in range(length)] + [(s, 1, 1, s + 1, 0) for s in range(length)]
    assert solve(model([*rows, (length, 0, 1, END, 1)])).start_value == 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"gamma": 1.5}, "gamma must be"),
        ({"horizon": 0}, "horizon must be"),
        ({"average_reward": True}, "episodes of cliff do"),
        ({"average_reward": True, "gamma": 0.9}, "gamma has no meaning"),
        ({"average_reward": True, "horizon": 5}, "horizon has no meaning"),
    ],
)
def test_bad_settings(keywords, message):
    with pytest.raises(InputError, match=message):
        solve("cliff", **keywords)


def test_no_model():
    env = Environment()
    env.name = "mystery"
    with pytest.raises(InputError, match="mystery has no known model"):
        solve(env)


MASK = np.array([[1, 1, 1], [1, 0, 1], [0, 0, 0]], bool)


def test_policy_forms():
    assert as_probabilities("random", MASK)[1:].tolist() == [[0.5, 0, 0.5], [0, 0, 0]]
    assert as_probabilities([1, 2, -1], MASK).tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 0]]
    assert as_probabilities([[0, 1, 0], [1, 0, 0], [np.nan] * 3], MASK)[2].tolist() == [0, 0, 0]
    shares = epsilon_greedy(np.array([[1, 1, 0], [0, 5, 1e-9], [0, 0, 0]]), MASK, 0.3)
    np.testing.assert_allclose(shares, [[0.45, 0.45, 0.1], [0.15, 0, 0.85], [0, 0, 0]])


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("randon", "did you mean 'random'"),
        ([0, 0], r"not an array shaped \(2,\)"),
        ({0: 1}, "dict is not an array"),
        ([0, 3, 0], "action 3 in state 1"),
        ([0.5, 0, 0], "action 0.5 in state 0"),
        ([0, 1, 0], "state 1, where it is not legal"),
        ([[1, 0, 0], [0.5, 0, 0.4], [0, 0, 0]], "state 1 sum to 0.9"),
        ([[np.nan, 0, 0], [1, 0, 0], [0, 0, 0]], "state 0 a probability of nan"),
    ],
)
def test_bad_policies(policy, message):
    with pytest.raises(InputError, match=message):
        as_probabilities(policy, MASK)


@pytest.mark.parametrize(
    "settings", [{}, {"step_reward": 0, "rewards": {"G": 1}, "gamma": 0.9}], ids=["costs", "prize"]
)
def test_a_large_discounted_grid_agrees_with_plain_value_iteration_in_every_digit_promised(settings):
    env = GridWorld(["S" + "." * 49, *["." * 20 + "#" * 10 + "." * 20] * 48, "." * 49 + "G"], slip=0.3, **settings)
    assert solve(env).v == pytest.approx(solve(env, horizon=4000).v, rel=1e-9, abs=0)
