"""Verdicts on policies and values whose faults are known by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from tdlab.envs.grid import GridWorld
from tdlab.envs.make import make
from tdlab.errors import InputError
from tdlab.exact.score import score, score_prediction
from tdlab.scoring.solving import solve

UP, RIGHT, DOWN, LEFT = range(4)


def test_an_optimal_policy_within_a_limit():
    lake = make("FrozenLake-v1")
    best = solve(lake, 0.99)
    check = score(lake, policy=best.policy, values=best.v + 0.25, gamma=0.99, optimal=best)
    assert (check.gap, check.relative_gap, check.losses, check.ends) == (0, 0, (), True)
    assert check.rms_error == approx(0.25)
    assert (check.return_within_limit, check.best_within_limit) == approx((0.740165, 0.744190), abs=1e-6)
    assert str(check).startswith("The greedy policy is optimal")
    assert str(replace(check, notes=("A note.",))).endswith("\nA note.")


def test_a_detour_is_blamed_on_a_visited_state():
    cliff = make("cliff")
    policy = solve(cliff).policy
    policy[12:23], policy[24] = RIGHT, UP
    policy[30] = DOWN  # into the cliff, but from a state that the detour avoids
    check = score(cliff, policy=policy)
    assert (check.start_value, check.gap, check.relative_gap) == approx((-15, 2, 2 / 13))
    assert check.losses == ((24, UP, RIGHT, 2),)
    assert check.rms_error is check.return_within_limit is None
    assert "15.4% below optimal" in str(check)


@pytest.mark.parametrize(("gamma", "gap"), [(1, math.inf), (0.5, 0.5)])
def test_a_policy_that_never_ends(gamma, gap):
    check = score(GridWorld(["S.G"]), policy=[RIGHT, UP, 0], gamma=gamma)
    assert (check.gap, check.ends, check.stuck_in) == (gap, False, 1)
    assert check.losses[0][:3] == (1, UP, RIGHT)
    assert "never reaches the end from" in str(check)


def test_a_loop_that_ties_with_the_optimum_is_still_caught():
    check = score(GridWorld(["S.G"], step_reward=0, rewards={"G": 1}), policy=[RIGHT, LEFT, 0], gamma=1)
    assert (check.start_value, check.gap, check.losses, check.ends) == (0, 1, (), False)


def test_a_tiny_optimum_is_not_mistaken_for_rounding():
    corridor = GridWorld(["S" + "." * 59 + "G"], step_reward=0, rewards={"G": 1})
    check = score(corridor, policy=np.where(np.arange(61) < 59, RIGHT, UP), gamma=0.5)
    assert check.relative_gap == approx(1)


def test_a_continuing_task_is_not_blamed_for_going_on():
    grid = make("grid-5x5")
    best = solve(grid, average_reward=True)
    check = score(grid, policy=best.policy, values=best.v + 7, average_reward=True)
    assert (check.start_value, check.gap, check.rms_error) == approx((2, 0, 0))  # 10 for every five steps
    assert "reward per step is 2" in str(check)
    assert "never" not in str(check)
    assert score(grid, policy=np.full(25, LEFT), average_reward=True).gap > 2


def test_prediction_counts_only_the_states_that_the_policy_reaches():
    corridor = GridWorld([".S.G"], gamma=1)
    check = score_prediction(corridor, policy=[RIGHT] * 4, values=[99, -5, -1, 99])
    assert (check.start_value, check.estimated_start_value, check.rms_error) == approx((-2, -5, math.sqrt(9 / 2)))
    assert check.gap is None
    assert "is -2; the estimate is -5" in str(check)


@pytest.mark.parametrize(("values", "message"), [([0, 0], "shaped"), ([0, np.nan, 0], "state 1 is nan")])
def test_bad_values(values, message):
    with pytest.raises(InputError, match=message):
        score(GridWorld(["S.G"]), policy="random", values=values)
