"""Double learning, planning and average reward; and `update` beside `learn` for every method."""

import itertools

import numpy as np
import pytest
import textbook
from models import model, random_model, random_policy
from textbook import Step

import tdlab as td
from tdlab.runtime.watching import watch

ENV, ENDLESS = random_model(), random_model(ending=0)
PI, MU = random_policy(ENV, 0), random_policy(ENV, 1)
CONTROL = {"alpha": 0.3, "epsilon": 0.4}
OFF_POLICY = {"alpha": 0.3, "policy": PI, "behavior": MU}
AVERAGE = {"average_reward": True, "beta": 0.05}


@pytest.mark.parametrize(
    ("method", "keywords"),
    [
        (td.QLearning, CONTROL),
        (td.ExpectedSarsa, CONTROL),
        (td.TD, OFF_POLICY),
        *itertools.product([td.QLearning, td.Sarsa], [{**CONTROL, "n": 3}, {**CONTROL, "lam": 0.8, "trace": "dutch"}]),
        (td.QLearning, {**CONTROL, "n": 3, "correction": "retrace"}),
        (td.QLearning, {**CONTROL, "double": True}),
        (td.QLearning, {**CONTROL, "planning": 3}),
        (td.Sarsa, {**CONTROL, **AVERAGE}),
        (td.MonteCarlo, OFF_POLICY | {"sampling": "ordinary"}),
        (td.MonteCarlo, {"epsilon": 0.4}),
        (td.MonteCarlo, {"epsilon": 0.4, "policy": "greedy"}),
    ],
)
def test_update_gives_the_table_that_learn_does(method, keywords):
    learned, fed = (method(ENDLESS if "beta" in keywords else ENV, seed=0, **keywords) for _ in range(2))
    textbook.feed(fed, textbook.experience(learned))
    assert learned.q.any()
    assert (fed.q == learned.q).all()
    assert fed.history.equals(learned.history)


@pytest.mark.parametrize("method", [td.QLearning, td.Sarsa, td.ExpectedSarsa])
def test_double_learning_selects_with_one_table_and_evaluates_with_the_other(method):
    agent, rng = method(ENV, double=True, seed=0, **CONTROL), np.random.default_rng(0)
    tables, firsts = np.zeros((2, 6, 3)), 0
    for s, a, s2, a2, fate in rng.integers([6, 3, 6, 3, 5], size=(1000, 5)):
        reward, before = rng.normal(), tables.copy()
        error = agent.update(s, a, reward, s2, bool(fate == 0), False, a2)
        tables = agent.batch.memory["weights"][:, 0, :, :3].copy()
        ((own, *cell),) = np.argwhere(tables != before)
        pi = np.eye(3)[a2] if method is td.Sarsa else textbook.soft(before[own, s2], 0.4 * (method is td.ExpectedSarsa))
        assert error == pytest.approx(reward + 0.9 * (fate != 0) * pi @ before[1 - own, s2] - before[own, s, a])
        assert cell == [s, a]
        assert tables[own, s, a] == pytest.approx(before[own, s, a] + 0.3 * error)
        firsts += own == 0
    assert abs(firsts - 500) < 64  # four standard deviations
    np.testing.assert_allclose(agent.q, tables.mean(axis=0))


def test_dyna_follows_each_real_step_with_updates_from_steps_already_seen():
    rows = [(s, a, 1, (s * a + 1) % 5, s - a, s == 4) for s in range(5) for a in range(3)]
    agent = td.QLearning(model(rows, limit=9, gamma=0.9), planning=4, seed=0, **CONTROL)
    real, updates = ([Step(*row[:4], 0, row[5]) for row in rows.tolist()] for rows in watch(agent.batch, 300))
    assert updates[::5] == real
    assert all(update in real[: i // 5 + 1] for i, update in enumerate(updates))
    np.testing.assert_allclose(agent.q, textbook.one_step("q-learning", np.zeros((5, 3)), [updates], 0.3, 0.9, 0))


def test_dyna_draws_pairs_evenly_and_outcomes_at_their_odds():
    rows = [(0, 0, 0.8, 0, 5, True), (0, 0, 0.2, 0, 1, False), (0, 1, 1, 0, 0, True), (0, 2, 1, 0, -1, True)]
    _, updates = watch(td.QLearning(model(rows), planning=4, seed=0, **CONTROL).batch, 20_000)
    imagined = updates[np.arange(len(updates)) % 5 > 0]
    shares = [(imagined["reward"] == reward).mean() for reward in (5, 1, 0, -1)]
    np.testing.assert_allclose(shares, [0.8 / 3, 0.2 / 3, 1 / 3, 1 / 3], atol=0.01)


def test_dyna_draws_each_of_many_outcomes_at_its_odds():
    odds = np.arange(1, 7) / 21
    env = model([(s, 0, odds[after], after, after, False) for s in range(6) for after in range(6)])
    _, updates = watch(td.QLearning(env, planning=4, seed=0, **CONTROL).batch, 10_000)
    imagined = updates[np.arange(len(updates)) % 5 > 0]
    assert (imagined["reward"] == imagined["next_state"]).all()
    np.testing.assert_allclose(np.bincount(imagined["next_state"]) / len(imagined), odds, atol=0.03)


@pytest.mark.parametrize(("method", "lam"), [(td.Sarsa, None), (td.QLearning, None), (td.ExpectedSarsa, 0.6)])
def test_differential_methods_match_the_textbook_loop(method, lam):
    agent = method(ENDLESS, lam=lam, seed=0, **CONTROL, **AVERAGE)
    episodes = textbook.experience(agent)
    q, average = textbook.differential(agent.method, np.zeros((6, 3)), episodes, 0.3, 0.05, 0.4, lam or 0)
    np.testing.assert_allclose(agent.q, q, atol=1e-11)
    assert agent.average_reward == pytest.approx(average)
