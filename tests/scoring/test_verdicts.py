"""Verdicts say only what is so: which values a method aims for, and whether the goal is ever reached."""

import itertools

import numpy as np
import pandas as pd
import pytest
from models import model, random_model
from pytest import approx

import tdlab as td
from tdlab.cli import main
from tdlab.errors import InputError, NoFiniteAnswer
from tdlab.exact.exploring import Exploring, exploring_values
from tdlab.runtime.tracking import aim

UP, RIGHT, DOWN, LEFT = range(4)
FINISH_LINE = "######\n#S..F#\n######"
# Going on leads to a choice between 1 and 0.
FORK = model([(0, 0, 1, 1, 0, 0), (0, 1, 1, 0, 0.2, 1), (1, 0, 1, 0, 1, 1), (1, 1, 1, 0, 0, 1)], gamma=1)


def aimed(env, way):
    return exploring_values(env, env.gamma, way, td.solve(env))


@pytest.mark.parametrize(
    ("method", "keywords", "way"),
    [
        (td.Sarsa, {}, None),
        (td.Sarsa, {"practice": False}, Exploring(0.1)),
        (td.Sarsa, {"epsilon": "linear(1, 0.2, steps=9)", "lam": 0.5}, Exploring(0.2)),
        (td.Sarsa, {"epsilon": "exponential(0.4, factor=1, per=step)"}, Exploring(0.4)),
        (td.MonteCarlo, {"epsilon": 0.3}, Exploring(0.3)),
        (td.ExpectedSarsa, {"exploration": "softmax(2)"}, Exploring(temperature=2)),
        (td.Sarsa, {"epsilon": "1/n"}, None),
        (td.Sarsa, {"exploration": "ucb"}, None),
        (td.MonteCarlo, {"exploring_starts": True}, None),
        (td.MonteCarlo, {"policy": "greedy", "epsilon": 0.3}, None),
        (td.ExpectedSarsa, {"policy": "random", "epsilon": 0.3}, None),
        (td.QLearning, {"epsilon": 0.3}, None),
        (td.TD, {}, None),
    ],
)
def test_what_each_method_aims_for(method, keywords, way):
    assert aim(method("tiny", **keywords).settings) == way


def test_exploring_values_by_hand():
    assert aimed(FORK, Exploring(0.5)).q == approx(np.array([[0.75, 0.2], [1, 0]]))
    assert aimed(FORK, Exploring(temperature=1)).v == approx([np.e / (1 + np.e), 1])


def test_exploring_values_are_those_of_the_best_epsilon_soft_policy():
    env = random_model(states=4, masked=True)
    policies = itertools.product(*map(np.flatnonzero, env.mask))
    each = [td.solve(env, policy=0.6 * np.eye(3)[list(p)] + 0.2 * env.mask).q for p in policies]
    assert aimed(env, Exploring(0.4)).q == approx(np.max(each, axis=0))


@pytest.mark.parametrize(("name", "temperature"), [("grid-5x5", 1), ("windy", 50), ("cliff", 5)])
def test_softmax_values_are_those_of_their_own_softmax_policy(name, temperature):
    env = td.make(name)
    q = aimed(env, Exploring(temperature=temperature)).q
    odds = np.exp((q - q.max(axis=1, keepdims=True)) / temperature)
    own = td.solve(env, policy=odds / odds.sum(axis=1, keepdims=True)).q
    assert own[env.reachable] == approx(q[env.reachable], rel=1e-8)


def test_a_method_that_has_reached_its_aim_has_no_error_anywhere():
    study = td.sweep(td.ExpectedSarsa, "cliff", alpha=1, epsilon=[0.3, 0.6], steps=2_000_000, seeds=1)
    assert study.runs["rms_error"].tolist() == approx([0, 0], abs=1e-6)
    agent = td.ExpectedSarsa("cliff", alpha=1, epsilon=0.3, seed=0).learn(2_000_000, track=1_000_000)
    result = td.check(agent)
    assert (result.rms_error, agent.curve["rms_error"].iloc[-1]) == approx((0, 0), abs=1e-6)
    assert result.gap == study.runs["gap"][0] == 4  # along the top row, 17 steps for 13
    assert "explores with epsilon = 0.3" in str(result)
    assert "best possible values" in str(td.check(td.QLearning("cliff")))


def test_exploring_that_can_lose_without_bound_leaves_no_values_to_compare_with():
    env = model([(0, 0, 1, 0, 1, 1), (0, 1, 1, 1, 0, 0), (1, 0, 1, 1, -1, 0), (1, 1, 1, 1, -1, 0)], gamma=1, limit=5)
    assert aimed(env, Exploring(0.5)).v.tolist() == [1, -np.inf]
    env = model([(0, 0, 1, 1, 0, 0), (1, 0, 1, 0, 1, 1), (1, 1, 1, 2, 0, 0), (2, 0, 1, 2, -1, 0)], gamma=1, limit=5)
    assert aimed(env, Exploring(0.5)).v.tolist() == [-np.inf, 1, -np.inf]


@pytest.mark.parametrize(
    ("row", "settings"),
    [
        ("S" + "." * 2500 + "G", {}),
        ("S" + "." * 5000 + "G", {}),
        ("S" + "." * 1200 + "G", {"gamma": 0.5, "step_reward": 0, "rewards": {"G": 1}}),
        ("S.G", {"step_reward": 0}),
        ("S.G", {"gamma": 1e-20}),
    ],
    ids=["far", "too far for floats", "underflow", "no reward", "no future"],
)
def test_walking_into_a_wall_is_not_optimal_though_its_value_rounds_to_the_best(row, settings):
    env = td.GridWorld([row], **settings)
    verdict = str(td.check(np.full(env.n_states, UP), env))
    assert "never reaches the goal from state (0, 0), and its value hides that" in verdict
    assert "optimal" not in verdict
    assert "is optimal" in str(td.check(td.solve(env).policy, env))


def test_the_gap_of_a_policy_that_never_arrives_is_kept():
    env = td.GridWorld(["S" + "." * 2500 + "G"])
    assert td.check(np.zeros(env.n_states), env).gap == approx(100 * 0.99**2501, rel=1e-2)


def test_a_hole_is_not_the_goal():
    env = td.GridWorld(["HS" + "." * 2500 + "G"])
    assert "never reaches the goal" in str(td.check(np.full(env.n_states, LEFT), env))


def test_staying_out_can_really_pay_more():
    result = td.check([UP, UP, UP], td.GridWorld("S.G", bump_reward=1))
    assert result.gap == 0 and "never reaches the goal from state (0, 0), yet no policy earns more" in str(result)
    machine = model([(0, 0, 1, 0, 1, 0), (0, 1, 1, 0, 5, 1)], gamma=0.9)
    assert "(discounted, gamma 0.9) is 10. It never reaches the end" in str(td.check([0], machine))


def test_starts_that_are_walled_in_are_not_the_policys_fault():
    verdict = str(td.check([RIGHT] * 4, td.GridWorld("S#SG")))
    assert "is optimal" in verdict and "walled off from 1 of the starts, such as (0, 0)" in verdict


@pytest.mark.parametrize(("text", "words"), [(FINISH_LINE, "has no goal"), ("S.#G\n..#.", "goal is walled off")])
@pytest.mark.parametrize("gamma", ["0.99", "1"])
def test_each_command_says_that_a_goal_is_missing_or_walled_off(text, words, gamma, tmp_path, capsys, caplog):
    (grid := tmp_path / "grid.txt").write_text(text)
    np.save(policy := tmp_path / "policy.npy", np.zeros(td.make(text).n_states))
    for command in ["solve"], ["check", policy], ["train", "--steps", 100]:
        caplog.clear()
        main([*map(str, command), str(grid), "--gamma", gamma])
        said = " ".join(" ".join([*capsys.readouterr(), caplog.text]).split())
        assert words in said and "is optimal" not in said, command


def test_solve_refuses_a_grid_with_nothing_to_aim_for(caplog):
    for text in FINISH_LINE, "S.C\n..H":
        with pytest.raises(InputError, match="has no goal"):
            td.solve(text)
    with pytest.raises(NoFiniteAnswer, match="walled off"):
        td.solve(td.GridWorld("S#G"), 1)
    assert td.solve(td.make(FINISH_LINE, goals="F")).start_value == approx(-2.9701)
    for meant in td.make(FINISH_LINE, goals="none"), td.GridWorld("S.", goals=None), "goals: none\nS.":
        assert td.solve(meant).start_value == approx(-100)
    td.solve("grid-5x5")
    assert not caplog.text
    assert td.solve(td.GridWorld("S.", rewards={(0, 1): 1})).start_value == approx(100)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (["..#G", "S.#."], "no path leads to (0, 3) from the start at (1, 0)."),
        (["S.#G", "S.#."], "no path leads to (0, 3) from any start."),
        (["...", ".S."], "no goal to reach from the start at (1, 1);"),
    ],
)
def test_a_goals_fault_names_its_cells(rows, words):
    env = td.GridWorld(rows)
    assert words in td.check(np.zeros(env.n_states), env).verdict[0]


def test_a_loop_is_not_put_down_to_caution():
    result = td.check(td.Sarsa("cliff", alpha=0.1, epsilon=0.1, seed=0).learn(100))
    assert result.stuck_in is not None and "cautious" not in str(result)


def test_a_models_name_changes_nothing(tmp_path):
    env = td.MDP.from_arrays(np.array([[[0, 1.0]], [[0, 1.0]]]), np.array([[1.0], [0.0]]), start=0, name="baird")
    assert td.TD(env, alpha=1, seed=0).learn(10).v[0] == 1
    td.TD(td.make("baird", name="star")).save(tmp_path / "star.npz")
    assert td.load(tmp_path / "star.npz").weights.tolist() == [1, 1, 1, 1, 1, 1, 10, 1]


def test_a_fit_can_be_the_baseline():
    log = pd.DataFrame({"state": [0, 0], "action": [0, 1], "reward": [0, 1], "terminated": True})
    result = td.check(np.array([0, 0]), FORK, baseline=td.fit(log), quiet=True)  # which stops at once, for 0.2
    assert (result.baseline_value, result.difference) == approx((0.2, 0.8))
