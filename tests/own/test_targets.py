"""A target works wherever Q-learning does. Most of these run in Python, which needs no compiling of their own."""

import numpy as np
import pytest
from models import random_model

import tdlab as td
from tdlab.games.tictactoe import tic_tac_toe

BOOK = {"alpha": 0.3, "epsilon": 0.2, "seed": 3}


@td.target(compiled=False)
def best(q_next):
    return q_next.max()


@td.target(compiled=False)
def taken(q_taken):
    return q_taken


@td.target(compiled=False)
def expected(q_next, epsilon):
    mean = (q_next[:2] + q_next[2:]).sum() / 4  # in the order in which the built-in adds
    return epsilon * mean + (1 - epsilon) * q_next.max()


@td.target(compiled=False)
def weighted(q_next, pi_next):
    return pi_next @ q_next


@pytest.mark.parametrize(
    ("own", "built_in", "env", "keywords"),
    [
        (best, td.QLearning, "cliff", {}),
        (taken, td.Sarsa, "cliff", {}),
        (expected, td.ExpectedSarsa, "cliff", {}),
        (best, td.QLearning, "cliff", {"n": 3}),
        (best, td.QLearning, "MountainCar-v0", {"lam": 0.8}),
        (best, td.QLearning, "CartPole-v1", {"features": td.MLP((8,), warm_up=50, batch=8), "alpha": 0.001}),
        (best, td.QLearning, tic_tac_toe, {}),
    ],
    ids=["q-learning", "sarsa", "expected-sarsa", "n", "tiles-and-lam", "mlp", "game"],
)
def test_it_gives_the_built_ins_weights_bit_for_bit(own, built_in, env, keywords):
    env = env() if callable(env) else env
    ours, theirs = (method(env, **BOOK | keywords).learn(1500).batch.memory["weights"] for method in (own, built_in))
    assert np.array_equal(ours, theirs)
    assert len(np.unique(ours)) > 5


def test_it_sees_only_legal_actions():
    q0 = np.arange(24.0).reshape(6, 4)
    agent = weighted(random_model(actions=4), q0=q0, **BOOK)
    error = agent.update(0, 1, 2.0, 1, False, next_mask=[1, 0, 1, 0])
    assert error == pytest.approx(2 + 0.9 * (0.1 * 4 + 0.9 * 6) - 1)
    assert agent.q[0, 1] == pytest.approx(1 + 0.3 * error)


def test_a_wrong_result_is_named_and_changes_nothing():
    for result in None, np.zeros(4), "1":
        agent = td.target(lambda q_next: result, compiled=False)("cliff", **BOOK)  # noqa: B023
        with pytest.raises(td.InputError, match="must return one number"):
            agent.learn(10)
        assert not agent.q.any()


def test_nan_is_divergence():
    @td.target(compiled=False)
    def lost(q_next):
        return np.nan

    with pytest.raises(td.Diverged, match="see that lost never gives nan"):
        lost("cliff", **BOOK).learn(10)


def test_an_error_spoils_no_waiting_step():
    failing = [False]

    @td.target(compiled=False)
    def fragile(q_next):
        return q_next[7] if failing[0] else q_next.max()

    agent = fragile("cliff", n=3, **BOOK).learn(100)
    before, failing[0] = agent.q, True
    with pytest.raises(IndexError, match="index 7"):
        agent.learn(100)
    assert np.array_equal(agent.q, before)
    failing[0] = False
    assert td.check(agent.learn(episodes=500), quiet=True).start_value > -20


def test_a_breakpoint_stops_in_the_function(monkeypatch, caplog):
    @td.target
    def paused(q_next):
        breakpoint()
        return q_next.max()

    stops = []
    monkeypatch.setattr("sys.breakpointhook", lambda: stops.append(1))
    paused("cliff", **BOOK).learn(5)
    assert len(stops) == 5
    assert "paused runs in Python" in caplog.text
