"""The built-ins that are not grids, against exact values and those in Sutton and Barto."""

import gymnasium
import numpy as np
import pytest
from pytest import approx

import tdlab as td
from tdlab.methods.settling import settle
from tdlab.runtime.batch import Batch

BLACKJACK_OPTIMUM, EXAMPLE_5_4, OPTIMAL_GAIN = -0.043113, -0.277204, 2.747642
PREDICTED_MINUTES = [30, 35, 15, 10, 3, 0]


def stick_from(threshold):
    return (np.indices((32, 11, 2))[0] < threshold).ravel()


@pytest.mark.parametrize("name", ["blackjack", "Blackjack-v1"])
@pytest.mark.parametrize(
    "flags, policy, value",
    [
        ({}, None, BLACKJACK_OPTIMUM),
        ({"sab": False}, None, -0.046556),
        ({}, stick_from(20), -0.350111),
        ({}, stick_from(17), -0.075852),
    ],
)
def test_blackjacks_exact_values(name, flags, policy, value):
    assert td.solve(td.make(name, **flags), policy=policy).start_value == approx(value, abs=1e-6)


@pytest.mark.parametrize("sab, natural", [(True, False), (False, False), (False, True)])
def test_a_natural_has_its_own_cell_and_pay(sab, natural):
    env = td.make("blackjack", sab=sab, natural=natural)
    v = td.solve(env).v.reshape(32, 11, 2)
    assert env.start.reshape(32, 11, 2)[[21, 31]].sum(axis=(1, 2)) == approx([0, 2 * 4 / 13**2])
    if sab:  # only a dealer's natural draws
        assert v[31, 1:, 1] == approx([9 / 13, *[1] * 8, 12 / 13])
    else:
        assert v[31, :, 1] == approx((1.5 if natural else 1) * v[21, :, 1])


def test_an_agent_plays_on_gymnasiums_observations():
    agent, table = td.QLearning("blackjack", alpha=1, epsilon=1, seed=0), gymnasium.make("Blackjack-v1")
    table.reset(seed=0)
    for _ in range(200):
        observation, terminated = table.reset()[0], False
        while not terminated:
            action, before = agent.act(observation), observation
            observation, reward, terminated, *_ = table.step(action)
            agent.update(before, action, reward, observation, terminated)
        assert agent.q.reshape(32, 11, 2, 2)[before][action] == reward


def test_example_5_4_exactly():
    env = td.make("blackjack", start=(13, 2, True))
    assert env.state_label(env.reset()[0]) == (13, 2, 1)
    assert td.solve(env, policy=stick_from(20)).start_value == approx(EXAMPLE_5_4, abs=1e-6)


@pytest.mark.parametrize("sampling", ["weighted", "ordinary"])
def test_example_5_4_by_importance_sampling(sampling):
    env = td.make("blackjack", start=(13, 2, True))
    agent = td.MonteCarlo(env, policy=stick_from(20), behavior="random", sampling=sampling, seed=0)
    # A weighted return has a variance near 10, so the standard error is 0.002.
    assert agent.learn(episodes=2_500_000).v.reshape(32, 11, 2)[13, 2, 1] == approx(EXAMPLE_5_4, abs=0.01)


def test_exploring_starts_come_near_blackjacks_optimum():
    agent = td.MonteCarlo("blackjack", exploring_starts=True, alpha="1/n", seed=0).learn(3_000_000)
    assert td.solve("blackjack", policy=agent.policy).start_value == approx(BLACKJACK_OPTIMUM, abs=0.003)


@pytest.mark.parametrize("b_actions", [1, 10])
def test_maximization_bias_is_the_books_model(b_actions):
    env = td.make("maximization-bias", b_actions=b_actions)
    assert env.mask.sum(axis=1).tolist() == [2, b_actions, 0]
    assert td.solve(env).q[0, :2] == approx([-0.1, 0])
    assert env.reward_noise[env.mask].tolist() == [0, 0, *[1] * b_actions]


@pytest.mark.parametrize(
    "double, shares", [(False, {1: 0.5, 20: 0.94, 100: 0.47, 300: 0.12}), (True, {1: 0.5, 100: 0.10, 300: 0.07})]
)
def test_figure_6_5(double, shares):
    env, runs = td.make("maximization-bias"), 4000
    settings = settle(td.QLearning.declaration, env, {"alpha": 0.1, "epsilon": 0.1, "double": double})
    batch = Batch(env, settings, range(runs), rows=300)
    batch.runs["last_episode"] = 300
    batch.advance(600)
    lefts = (batch.history["steps"] == 2).mean(axis=0)
    for episode, share in shares.items():
        # The figure can be read to 0.02, and its 10,000 runs have noise as ours do.
        noise = np.sqrt(share * (1 - share) * (1 / runs + 1 / 10_000))
        assert lefts[episode - 1] == approx(share, abs=0.02 + 4 * noise)


def test_step_plays_the_first_legal_action_for_an_illegal_one():
    env = td.make("maximization-bias")
    with pytest.raises(td.InputError, match="call reset"):
        env.step("left")
    assert env.reset()[1]["action_mask"].tolist() == [1, 1, *[0] * 10]
    assert env.step("b3")[:3] == (env.state_index("B"), 0, False)
    with pytest.raises(td.InputError, match="action must be"):
        env.step(12)


def test_access_controls_exact_gains():
    env = td.make("access-control")
    assert env.mask[:, 1].tolist() == [False] * 4 + [True] * 40
    best = td.solve(env, average_reward=True)
    assert best.gain == approx(OPTIMAL_GAIN, abs=1e-6)
    assert best.policy.reshape(11, 4).T.tolist() == [[free >= least for free in range(11)] for least in (11, 4, 1, 1)]
    assert td.solve(env, policy=env.mask[:, 1], average_reward=True).gain == approx(2.181413, abs=1e-6)


@pytest.mark.parametrize("method", [td.Sarsa, td.QLearning])
@pytest.mark.parametrize(
    "keywords, steps", [({"alpha": 0.01, "beta": 0.01, "epsilon": 0.1}, 2_000_000), ({}, None)], ids=["book", "default"]
)
def test_learned_access_control_policies_have_nearly_the_optimal_gain(method, keywords, steps):
    env = td.make("access-control")
    agents = [method(env, average_reward=True, seed=seed, **keywords).learn(steps) for seed in range(9)]
    gains = [td.solve(env, policy=agent.policy, average_reward=True).gain for agent in agents]
    # The median, as a run can end up rejecting everyone in the rare state of ten free servers, and so stay there.
    assert np.median(gains) == approx(OPTIMAL_GAIN, rel=0.03)


def test_driving_homes_td_errors():
    agent = td.TD("driving-home", alpha=1, q0=PREDICTED_MINUTES)
    state, errors = agent.env.reset()[0], []
    for _ in range(5):
        next_state, minutes, terminated, *_ = agent.env.step("drive")
        errors.append(agent.update(state, "drive", minutes, next_state, terminated))
        state = next_state
    assert errors == [10, -5, 5, 3, 0]
    assert (terminated, agent.env.state_label(state)) == (True, "home")


@pytest.mark.parametrize(
    "method, keywords, values",
    [(td.TD, {}, [40, 30, 20, 13, 3, 0]), (td.MonteCarlo, {"policy": "random"}, [43, 38, 23, 13, 3, 0])],
)
def test_driving_homes_values_after_one_trip(method, keywords, values):
    agent = method("driving-home", alpha=1, q0=PREDICTED_MINUTES, **keywords).learn(episodes=1)
    assert agent.v.tolist() == values
