"""One-step methods against a textbook loop, hand calculations and the usual faults."""

import numpy as np
import pytest
import textbook
from models import model, random_model, ring

import tdlab as td

CONTROL = [td.QLearning, td.Sarsa, td.ExpectedSarsa]
every_control = pytest.mark.parametrize("method", CONTROL)


@every_control
@pytest.mark.parametrize(("actions", "masked"), [(3, False), (3, True), (11, True)])
def test_the_textbook_loop_gives_the_same_table(method, actions, masked):
    agent = method(random_model(actions=actions, masked=masked), alpha=0.3, epsilon=0.2, seed=0)
    start = agent.q.copy()
    episodes = textbook.experience(agent)
    assert {episode[-1].terminated for episode in episodes} == {True, False}
    assert all(agent.env.mask[step.s, step.a] for episode in episodes for step in episode)
    np.testing.assert_allclose(agent.q, textbook.one_step(agent.method, start, episodes, 0.3, 0.9, 0.2), atol=1e-12)
    assert agent.history["steps"].tolist() == [len(episode) for episode in episodes]
    np.testing.assert_allclose(agent.history["return"], [sum(step.r for step in episode) for episode in episodes])


def test_prediction_matches_the_textbook_loop():
    agent = td.TD(random_model(), alpha=0.3, seed=0)
    episodes = textbook.without_actions(textbook.experience(agent))
    np.testing.assert_allclose(agent.q, textbook.one_step("sarsa", np.zeros((6, 1)), episodes, 0.3, 0.9, 0))


def test_prediction_of_a_given_policy_reaches_its_exact_values():
    env, policy = random_model(), np.random.default_rng(0).dirichlet(np.ones(3), 6)
    agent = td.TD(env, policy=policy, seed=0).learn()
    np.testing.assert_allclose(agent.v[env.reachable], td.solve(env, policy=policy).v[env.reachable], atol=0.06)


@pytest.mark.parametrize("method", [*CONTROL, td.TD])
def test_a_time_limit_is_not_the_end(method):
    agent = method(model([(0, 0, 1, 0, 1, False)], limit=5), alpha=0.5, gamma=0.9, seed=0).learn(episodes=500)
    assert agent.v[0] == pytest.approx(10)
    assert set(agent.history["steps"]) == {5}


def test_a_terminal_step_obeys_alpha():
    coin = model([(0, 0, 0.5, 0, 0, True), (0, 0, 0.5, 0, 1, True)])
    agent = td.QLearning(coin, alpha="1/n", epsilon=0.1, seed=0).learn(episodes=40_000)
    assert agent.v[0] == pytest.approx(agent.history["return"].mean())
    assert agent.v[0] == pytest.approx(0.5, abs=0.01)


@every_control
def test_a_terminal_step_does_not_bootstrap_from_a_live_state(method):
    agent = method(ring(), alpha=1, epsilon=0.1, q0=7)
    assert agent.update(0, 1, 2.0, 1, True, True) == 2 - 7
    assert agent.q[0].tolist() == [7, 2, 7]


def shares(agent, draws=30_000, **keywords):
    return np.bincount([agent.act(0, **keywords) for _ in range(draws)], minlength=agent.env.n_actions) / draws


@pytest.mark.parametrize(
    ("row", "epsilon", "expected"),
    [
        ([1, 1, 0], 0.3, [0.45, 0.45, 0.1]),
        ([0, 1e-9, 0], 0, [0, 1, 0]),
        ([1, *[0] * 8, 1, 1], 0.55, [0.2, *[0.05] * 8, 0.2, 0.2]),
    ],
)
def test_exact_ties_and_no_others_are_shared_fairly(row, epsilon, expected):
    agent = td.QLearning(ring(actions=len(row)), alpha=0.5, epsilon=epsilon, q0=[row] * 3, seed=0)
    np.testing.assert_allclose(agent.probabilities(0), expected)
    np.testing.assert_allclose(shares(agent), expected, atol=0.012)


def test_sarsa_takes_the_action_that_it_bootstrapped_from():
    for episode in textbook.experience(td.Sarsa(random_model(), alpha=0.3, epsilon=0.9, seed=0)):
        assert [step.a2 for step in episode[:-1]] == [step.a for step in episode[1:]]
    for seed in range(20):
        agent = td.Sarsa(ring(), alpha=1, gamma=1, epsilon=1, q0=[[0, 1, 2]] * 3, seed=seed)
        assert agent.update(0, 0, 0, 1, False, False) == agent.act(1)


def test_a_mask_holds_in_the_target():
    q0 = [[0, 0, 0], [0, -2, -5], [0, 0, 0]]
    agent = td.QLearning(ring(), alpha=1, gamma=1, epsilon=0, q0=q0)
    assert agent.update(0, 0, -1, 1, False, False, next_mask=[0, 1, 1]) == -3
    agent = td.QLearning(ring(), alpha=1, gamma=1, epsilon=0, q0=q0)
    assert agent.act(1, mask=[False, True, True]) == 1
    assert agent.update(0, 0, -1, 1, False, False) == -3
    assert agent.act(1) == 0


def test_a_mask_holds_when_exploring():
    agent = td.QLearning(ring(), alpha=0.5, epsilon=1, seed=0)
    np.testing.assert_allclose(shares(agent, 5000, mask=[1, 0, 1]), [0.5, 0, 0.5], atol=0.03)
    with pytest.raises(td.InputError, match="no legal action"):
        agent.act(0, mask=[0, 0, 0])
    with pytest.raises(td.InputError, match="true or false for each of 3"):
        agent.act(0, mask=[0, 2])


def test_an_array_is_one_state():
    agent = td.QLearning("tiny", alpha=1, epsilon=0)
    agent.update(np.array([1, 2]), np.int64(2), np.float32(10), np.array([2, 2]), np.True_, np.False_)
    assert np.flatnonzero(agent.q).tolist() == [5 * 4 + 2]


@pytest.mark.parametrize(
    ("step", "message"),
    [((3, 0, 0, 0), "state"), ((0, -1, 0, 0), "action"), ((0, 0, np.nan, 0), "reward"), ((0, 0, "1", 0), "reward")],
)
def test_a_bad_step_is_refused_and_changes_nothing(step, message):
    agent = td.QLearning(ring(), alpha=0.5, epsilon=0.1)
    with pytest.raises(td.InputError, match=message):
        agent.update(*step, False, False)
    assert agent.steps == 0
    assert not agent.q.any()


def test_outcomes_are_drawn_at_their_own_odds():
    odds = np.random.default_rng(0).dirichlet(np.ones(40) / 2)
    env = model([(0, 0, p, 0, i, True) for i, p in enumerate(odds)])
    returns = td.TD(env, alpha=0.1, seed=0).learn(episodes=500_000).history["return"].astype(int)
    errors = (np.bincount(returns, minlength=40) - odds * 500_000) / np.sqrt(odds * 500_000)
    assert (errors**2).sum() < 80  # chi-squared, 39 degrees of freedom: p = 0.0001


def test_the_online_returns_on_the_cliff_are_the_exact_ones():
    agent = td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0).learn(episodes=101_000)
    assert agent.history["return"][1000:].mean() == pytest.approx(-50.8, abs=1)  # four standard errors
    agent = td.ExpectedSarsa("cliff", alpha=0.5, epsilon=0.1, seed=0).learn(episodes=101_000)
    assert agent.v[36] == pytest.approx(
        td.solve("cliff", policy=[agent.probabilities(s) for s in range(48)]).q[36].max()
    )
    assert agent.history["return"][1000:].mean() == pytest.approx(-20.7077, abs=0.3)
