"""Monte Carlo, against hand calculations and plain averages of the returns seen."""

import numpy as np
import pytest
import textbook
from models import model, random_model, random_policy, ring
from textbook import Step

import tdlab as td
from tdlab.runtime.value_functions import Built

EVEN = [[1 / 3] * 3] * 3
TWICE = [Step(0, 0, 1, 0, 0, False), Step(0, 0, 1, 1, 0, True)]


@pytest.mark.parametrize(
    ("visits", "alpha", "expected"),
    [(None, None, 2), ("first", None, 2), ("every", None, 1.5), ("first", 0.25, 0.5), ("every", 0.25, 0.625)],
)
def test_first_visit_and_every_visit(visits, alpha, expected):
    agent = td.MonteCarlo(ring(), policy=EVEN, gamma=1, visits=visits, alpha=alpha)
    assert textbook.feed(agent, [TWICE]).v[0] == expected


def test_in_control_a_first_visit_is_to_a_pair():
    episode = [Step(0, 0, 1, 0, 1, False), Step(0, 1, 2, 0, 0, False), Step(0, 0, 4, 1, 0, True)]
    assert textbook.feed(td.MonteCarlo(ring(), gamma=1, epsilon=0.1), [episode]).q[0].tolist() == [7, 6, 0]


@pytest.mark.parametrize("visits", ["first", "every"])
@pytest.mark.parametrize("sampling", [None, "ordinary", "weighted"])
def test_the_values_are_averages_of_the_returns(visits, sampling):
    env = random_model(limit=None)
    pi, mu = random_policy(env), random_policy(env, 1 if sampling else 0)
    agent = td.MonteCarlo(env, policy=pi, behavior=mu if sampling else None, visits=visits, sampling=sampling, seed=0)
    episodes = textbook.without_actions(textbook.experience(agent), pi / mu)
    for state, (g, weight) in textbook.returns(episodes, 0.9, first_visit=visits == "first").items():
        assert agent.v[state] == pytest.approx(weight @ g / (weight.sum() if sampling == "weighted" else len(g)))


@pytest.mark.parametrize(("sampling", "expected"), [("ordinary", (4 * 3 + 1 * 8) / 3), ("weighted", (4 * 3 + 8) / 5)])
def test_importance_sampling_by_hand(sampling, expected):
    """The three actions have ratios 2, 1 and 0."""
    agent = td.MonteCarlo(ring(), policy=[[2 / 3, 1 / 3, 0]] * 3, behavior=EVEN, gamma=1, sampling=sampling)
    episodes = [
        [Step(0, 2, 100, 1, 0, True)],
        [Step(0, 0, 1, 1, 0, False), Step(1, 0, 2, 2, 0, True)],
        [Step(0, 1, 8, 1, 0, True)],
    ]
    assert textbook.feed(agent, episodes).v[0] == pytest.approx(expected)


def test_off_policy_control_weighs_only_the_later_actions():
    """The greedy action is taken with probability 0.8, so it has ratio 1.25, and the others 0."""
    q0 = [[0, 0, 9], [9, 0, 0], [0, 0, 0]]
    greedy = [Step(0, 0, 1, 1, 0, False), Step(1, 0, 3, 2, 0, True)]
    exploring = [Step(0, 0, 1, 1, 1, False), Step(1, 1, -7, 2, 0, True)]
    for sampling, expected in [("weighted", 4), ("ordinary", 1.25 * 4 / 2)]:
        agent = td.MonteCarlo(ring(), policy="greedy", epsilon=0.3, gamma=1, q0=q0, sampling=sampling)
        textbook.feed(agent, [greedy, exploring])
        np.testing.assert_allclose(agent.q, [[expected, 0, 9], [3, -7, 0], [0, 0, 0]])


def test_weights_that_underflow_leave_the_values_finite():
    states = 1100  # 2 ** -1100 is past the smallest float
    pi, mu = [[0.25, 0.25, 0.5]] * states, [[0.5, 0.25, 0.25]] * states
    agent = td.MonteCarlo(ring(states), policy=pi, behavior=mu, gamma=1)
    textbook.feed(agent, [[Step(s, 0, 1, (s + 1) % states, 0, s == states - 1) for s in range(states)]])
    assert np.isfinite(agent.v).all()
    np.testing.assert_allclose(agent.v[-900:], range(900, 0, -1))


def test_an_episode_that_is_cut_off_bootstraps_from_the_estimate_at_the_cut():
    cut = [[Step(0, 0, 1, 1, 0, False), Step(1, 0, 2, 2, 1, False)]]
    agent = td.MonteCarlo(ring(), policy=EVEN, gamma=0.5, q0=[0, 0, 8])
    assert textbook.feed(agent, cut).v.tolist() == [1 + 2 / 2 + 8 / 4, 2 + 8 / 2, 8]
    agent = td.MonteCarlo(ring(), epsilon=0.1, gamma=0.5, q0=[[0, 0, 0], [0, 0, 0], [100, 8, 0]])
    assert textbook.feed(agent, cut).q[:2, 0].tolist() == [4, 6]


def test_an_episode_too_long_to_hold_is_learned_in_pieces(monkeypatch):
    monkeypatch.setattr(Built, "longest_wait", 4)
    agent = td.MonteCarlo(ring(7), policy=EVEN[:1] * 7, gamma=1, q0=100)
    textbook.feed(agent, [[Step(s, 0, 1, s + 1, 0, s == 5) for s in range(6)]])
    assert agent.v.tolist() == [104, 103, 102, 101, 2, 1, 100]


def test_exploring_starts_begin_at_every_pair_alike_and_then_act_greedily():
    env = model([(s, a, 1, s + 1 if s < 2 else 0, a, s == 2) for s in range(3) for a in range(3)])
    agent = td.MonteCarlo(env, exploring_starts=True, gamma=1, alpha=0.5, q0=0, seed=0)
    episodes = textbook.experience(agent, 9000)
    starts = np.bincount([episode[0].s * 3 + episode[0].a for episode in episodes])
    assert ((starts - starts.mean()) ** 2 / starts.mean()).sum() < 32  # chi-squared, 8 degrees of freedom: p = 0.0001
    assert {step.a for episode in episodes[-1000:] for step in episode[1:]} == {2}
    np.testing.assert_allclose(agent.q, td.solve(env, gamma=1).q)
