"""What is said of a run when its model is not looked at."""

import re

import numpy as np
import pytest

import tdlab as td
from tdlab.runtime.evidence import trail_of
from tdlab.scoring.estimates import estimate
from tdlab.scoring.rollouts import improvement


def ladder(step, **keywords):
    return td.Simulator(step, **{"states": 6, "actions": 2} | keywords)


def climb(rung, action, rng):
    return rung + 1, 1.0 + action, rung == 4


def test_values_that_lie_above_the_returns_are_not_settled():
    agent = td.QLearning(ladder(climb), q0=np.tile([0.0, 14.0], (6, 1)), alpha=1e-9, epsilon=0.5, seed=0).learn(20_000)
    verdict = estimate(agent, ())
    assert verdict.settled is False
    claimed = int(re.search(r"(\d+)% above the simulated returns", str(verdict))[1])
    assert 36 <= claimed <= 40  # 14 against 10, less an allowance for chance
    assert "leave alpha unset" in str(verdict)
    assert "total reward" in str(verdict)


def test_rollouts_find_an_action_that_was_never_tried():
    q0 = np.column_stack([5.0 - np.arange(6), np.zeros(6)])  # the true values of always taking action 0
    agent = td.QLearning(ladder(climb), q0=q0, alpha=0.1, epsilon=0, seed=0).learn(20_000)
    better = improvement(agent.batch, trail_of(agent.batch))
    assert (better.share, better.action, better.gain) == pytest.approx((1, 1, 1))
    assert "rollouts find better actions" in str(estimate(agent, ()))


def test_rollouts_work_on_float_states():
    env = ladder(lambda x, action, rng: (x + 0.25, 1.0 + action, x > 0.6), start=0.0, states=(0.0, 1.0), gamma=0.5)
    agent = td.QLearning(env, features=td.Aggregate(4), alpha=0.5, epsilon=0, seed=0)
    agent.batch.memory["weights"][..., 1] = -1
    better = improvement(agent.learn(5000).batch, trail_of(agent.batch))
    assert (better.share, better.action, better.gain) == pytest.approx((1, 1, 1))


def test_a_run_that_has_barely_seen_its_frontier_is_not_settled():
    def wait(waited, action, rng):
        return (waited + 1) % 15 * action, 1000.0 * (waited == 14) if action else 1.0, False

    agent = td.QLearning(ladder(wait, states=15, continuing=True), alpha=0.1, epsilon=0.1, seed=0)
    for _ in range(5):
        assert "seen too seldom" in str(estimate(agent.learn(1_000_000), ()))


def test_a_finished_run_is_settled_and_a_very_short_one_is_not_judged():
    assert estimate(td.QLearning(ladder(climb), seed=0).learn(), ()).settled
    assert estimate(td.QLearning(ladder(climb), seed=0).learn(500), ()).settled is None
