"""Softmax, UCB and schedules."""

import math

import numpy as np
import pytest
import textbook
from models import model, random_model, ring

import tdlab as td
from tdlab.methods import choices


def softmax(row, temperature):
    return td.QLearning(ring(actions=len(row)), alpha=0.5, exploration=td.Softmax(temperature), q0=[row] * 3, seed=0)


@pytest.mark.parametrize(
    ("row", "temperature", "expected"),
    [
        ([0, 2 * math.log(2), 2 * math.log(5)], 2, [1 / 8, 2 / 8, 5 / 8]),
        ([1000, 999, -1000], 1, [0.7311, 0.2689, 0]),
        ([-1e70, -1e70, -2e70], 1e-300, [0.5, 0.5, 0]),
    ],
)
def test_softmax_by_hand_and_without_overflow(row, temperature, expected):
    agent = softmax(row, temperature)
    np.testing.assert_allclose(agent.probabilities(0), expected, atol=5e-5)
    np.testing.assert_allclose(
        np.bincount([agent.act(0) for _ in range(30_000)], None, 3) / 30_000, expected, atol=0.012
    )


def test_softmax_keeps_to_a_mask():
    agent = softmax([0, 0, 0], 1)
    counts = np.bincount([agent.act(0, mask=[1, 0, 1]) for _ in range(4000)])
    assert counts[1] == 0
    assert abs(counts[0] - 2000) < 127  # four standard deviations


def test_expected_sarsa_averages_over_the_legal_softmax():
    q0 = [[0, 0, 0], [0, 50, math.log(3)], [0, 0, 0]]
    agent = td.ExpectedSarsa(ring(), alpha=1, gamma=1, exploration="softmax(1)", q0=q0)
    assert agent.update(0, 0, 0, 1, False, next_mask=[1, 0, 1]) == pytest.approx(0.75 * math.log(3))


def test_ucb_tries_every_legal_action_and_then_the_highest_bound():
    agent = td.QLearning(random_model(masked=True), alpha=0.3, exploration="ucb(2)", seed=0)
    q = agent.q.copy()
    tries = np.zeros(q.shape)
    for episode in textbook.experience(agent):
        for step in episode:
            n = tries[step.s]
            if (agent.env.mask[step.s] & (n == 0)).any():
                assert agent.env.mask[step.s, step.a]
                assert n[step.a] == 0
            else:
                bounds = q[step.s] + 2 * np.sqrt(np.log(n.sum()) / np.maximum(n, 1))
                assert bounds[step.a] == pytest.approx(bounds.max())
            n[step.a] += 1
            textbook.one_step("q-learning", q, [[step]], 0.3, 0.9, 0)


@pytest.mark.parametrize(
    ("alpha", "expected"),
    [
        ("linear(1, 0.2, steps=4)", [1, 0.8, 0.6, 0.4, 0.2, 0.2]),
        ("linear(1, 0.2, episodes=4)", [1, 1, 0.8, 0.8, 0.6, 0.6]),
        ("exponential(1, factor=0.5, per=step)", [1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32]),
        ("exponential(1, 0.2, factor=0.5, per=episode)", [1, 1, 0.6, 0.6, 0.4, 0.4]),
        ("1/n", [1, 1, 1 / 2, 1 / 2, 1 / 3, 1 / 3]),
        ("visits(0.8, 0.5, scale=3)", [0.8, 0.8, 0.6, 0.6, 0.5, 0.5]),
        ("visits(scale=linear(5, 1, steps=4), power=2)", [1, 1, (3 / 4) ** 2, (2 / 3) ** 2, 1 / 9, 1 / 9]),
    ],
)
def test_step_size_schedules_by_hand(alpha, expected):
    """Three episodes, each of which visits state 0 and then state 1."""
    agent, used = td.QLearning(ring(), alpha=alpha, epsilon=0.1), []
    for t in range(6):
        old = agent.q[t % 2, 0]
        error = agent.update(t % 2, 0, 10**t, t % 2 + 1, t % 2 == 1)
        used.append((agent.q[t % 2, 0] - old) / error)
    np.testing.assert_allclose(used, expected)


def test_exploration_by_visits_counts_each_state_apart():
    agent = td.QLearning(ring(), alpha=0.5, exploration="epsilon-greedy(1/n)", q0=[[1, 0, 0]] * 3)
    for _ in range(3):
        agent.update(0, 0, 1, 1, True)
    assert [3 * agent.probabilities(state)[1] for state in (0, 1)] == pytest.approx([1 / 4, 1])


@pytest.mark.parametrize(
    ("text", "schedule"),
    [
        ("linear(1, 0.1, episodes=500)", td.LinearDecay(1, 0.1, episodes=500)),
        (" Linear(1, end=0, steps=1e6) ", td.LinearDecay(1, 0, steps=1_000_000)),
        (
            "exponential(1, 0.01, factor=0.999, per='episode')",
            td.ExponentialDecay(1, 0.01, factor=0.999, per="episode"),
        ),
        ("1 / n", td.VisitDecay()),
        (
            "visits(scale=linear(9, 1, steps=5), power=0.6)",
            td.VisitDecay(scale=td.LinearDecay(9, 1, steps=5), power=0.6),
        ),
        ("1e-3", 0.001),
    ],
)
def test_schedules_and_exploration_round_trip_through_text(text, schedule):
    assert choices.schedule("alpha", text) == choices.schedule("alpha", str(schedule)) == schedule
    for kind in (td.EpsilonGreedy, td.Softmax, td.UCB):
        assert choices.exploration(f"{kind.word}({text})") == choices.exploration(str(kind(schedule))) == kind(schedule)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"epsilon": "linear(1, 0.1)"}, "needs its unit"),
        ({"epsilon": "linear(1, 0.1, 500)"}, "cannot read epsilon"),
        ({"epsilon": "linear(1, 0.1, steps=5, episodes=5)"}, "needs its unit"),
        ({"epsilon": "exponential(1, factor=0.99)"}, "needs its unit"),
        ({"epsilon": "linear(2, 0, steps=5)"}, "start of epsilon"),
        ({"alpha": "linaer(1, 0, steps=5)"}, "did you mean 'linear'"),
        ({"exploration": "softmax(0)"}, "temperature"),
        ({"exploration": "softmax(1)(2)"}, "cannot read exploration"),
        ({"epsilon": "linear(1, 0.1, episodes=5)"}, "epsilon is scheduled by episodes"),
        ({"alpha": "visits(scale=linear(9, 1, episodes=5))"}, "alpha is scheduled by episodes"),
        ({"exploration": "ucb(exponential(1, factor=0.9, per=episode))"}, "exploration is scheduled by episodes"),
    ],
)
def test_a_bad_schedule_is_refused(keywords, message):
    with pytest.raises(td.InputError, match=message):
        td.QLearning(model([(0, 0, 1, 0, 1, False)]), **keywords)
