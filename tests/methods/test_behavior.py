"""Control from a fixed behaviour, and long steps on features."""

import numpy as np
import pytest
from models import random_model

import tdlab as td


@pytest.mark.parametrize(
    ("method", "keywords"),
    [
        (td.QLearning, {}),
        (td.QLearning, {"n": 3, "correction": "retrace"}),
        (td.QLearning, {"planning": 2}),
        (td.ExpectedSarsa, {"policy": "greedy"}),
        (td.MonteCarlo, {"policy": "greedy"}),
    ],
)
def test_it_follows_the_behaviour_and_learns_the_optimum(method, keywords):
    behavior = np.tile([0.1, 0.4, 0.3, 0.2], (9, 1))
    agent = method("tiny", behavior=behavior, seed=0, **keywords).learn(200_000)
    assert td.check(agent).gap == 0
    assert agent.probabilities(4).tolist() == pytest.approx(behavior[4])
    assert agent.history["return"].tail(10_000).mean() == pytest.approx(
        td.solve("tiny", policy=behavior).start_value, abs=0.5
    )


def test_a_random_behaviour_is_an_epsilon_of_one_and_is_saved(tmp_path):
    td.QLearning(random_model(), behavior="random", alpha=0.1, seed=0).learn(300).save(tmp_path / "a.npz")
    alike = td.QLearning(random_model(), epsilon=1, alpha=0.1, seed=0).learn(500)
    assert (td.load(tmp_path / "a.npz").learn(200).q == alike.q).all()


@pytest.mark.parametrize(
    ("method", "keywords", "message"),
    [
        (td.QLearning, {"behavior": "random", "epsilon": 0.1}, "both say how to explore"),
        (td.ExpectedSarsa, {"behavior": "random"}, "name another with policy="),
        (td.ExpectedSarsa, {"behavior": [0] * 9, "policy": "random"}, "behavior never takes action"),
        (td.TD, {"behavior": "random", "planning": 1}, "remembered steps"),
        (td.TD, {"alpha": 1.5}, "at most 1"),
    ],
)
def test_nonsense_is_refused(method, keywords, message):
    with pytest.raises(td.InputError, match=message):
        method("tiny", **keywords)


def test_alpha_may_pass_one_with_features():
    agent = td.TD("driving-home", features=td.Linear(np.eye(6) / 2, scale=False), alpha=4).learn(episodes=1)
    assert agent.v[:5].tolist() == [5, 15, 10, 10, 3]  # x . x is a quarter, so each step reaches its target
