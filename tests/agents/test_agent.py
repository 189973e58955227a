"""Defaults, seeds, history, verdicts and evaluation."""

import _thread
import threading

import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from models import model, random_model

import tdlab as td
from tdlab.runtime import history
from tdlab.runtime.batch import Batch

GRIDS = ["cliff", "windy", "windy-king", "windy-stochastic", "random-walk", "maze", "grid-5x5", "grid-4x4", "tiny"]
TASKS = [
    *[(name, {}) for name in [*GRIDS, "Taxi-v4", "FrozenLake-v1", "FrozenLake8x8-v1"]],
    *[(name, {}) for name in ["CliffWalking-v1", "CliffWalkingSlippery-v1"]],
    ("Taxi-v4", {"is_rainy": True}),
    ("FrozenLake-v1", {"desc": generate_random_map(12, seed=0)}),
]


@pytest.mark.parametrize(("name", "keywords"), TASKS)
def test_the_defaults_come_within_one_percent(name, keywords):
    assert td.check(td.QLearning(td.make(name, **keywords), seed=0).learn()).relative_gap < 0.01


@pytest.mark.parametrize("method", [td.Sarsa, td.ExpectedSarsa])
def test_on_policy_defaults_learn_and_the_verdict_explains_the_safer_path(method, capsys):
    assert td.check(method("Taxi-v4", seed=0).learn()).relative_gap < 0.05
    assert td.check(method("cliff", seed=0).learn()).start_value == -13
    assert td.check(method("cliff", epsilon=0.1, seed=0).learn(1_000_000)).start_value in (-15, -17)
    assert "safer path" in capsys.readouterr().out


def test_explicit_exploration_is_the_textbook_algorithm_from_zero():
    assert not td.QLearning("maze", epsilon=0.1).q.any()
    assert td.QLearning("maze").q.max() == 1
    agent = td.QLearning("FrozenLake-v1", epsilon=0.1, seed=0).learn(1_200_000)
    assert agent.steps - agent.history["steps"].sum() < 100


def test_practice_stays_out_of_the_history():
    rows = [(0, 0, 0.5, 1, 1, False), (0, 0, 0.5, 1, 1, False), (1, 0, 1, 1, 1, True)]
    agent = td.QLearning(model(rows), seed=0).learn(1_500_000)
    assert set(agent.history["return"]) == {2}
    assert 500_000 < agent.episodes < 600_000


def test_a_seed_reproduces_however_the_work_is_split():
    whole = td.Sarsa(random_model(), seed=5).learn(5000)
    parts = td.Sarsa(random_model(), seed=5).learn(1).learn(episodes=20)
    td.evaluate(parts, 10)
    td.check(parts)
    parts.act(0, greedy=True)
    parts.learn(5000 - parts.steps)
    assert (whole.q == parts.q).all()
    assert whole.history.equals(parts.history)
    assert (whole.q != td.Sarsa(random_model(), seed=6).learn(5000).q).any()
    assert td.Sarsa("tiny").seed != td.Sarsa("tiny").seed


def test_interleaved_runs_equal_lone_ones():
    env = random_model()
    batch = Batch(env, td.QLearning(env).settings, range(11), rows=1)
    batch.advance(3000)
    for seed, q in enumerate(batch.values()):
        assert (q == td.QLearning(env, seed=seed).learn(3000).q).all()


def test_history_is_thinned_past_a_million_rows():
    coin = model([(0, 0, 0.5, 0, 0, True), (0, 0, 0.5, 0, 1, True)])
    agent = td.QLearning(coin, alpha="1/n", epsilon=0, seed=0).learn(episodes=history.MOST_ROWS)
    assert len(agent.history) == 1_000_000
    rows = agent.learn(episodes=3_000_003).history
    assert rows["episode"].iloc[[0, 1, -1]].tolist() == [8, 16, 4_000_003]
    assert set(rows["steps"]) == {1}
    assert np.average(rows["return"], weights=np.diff(rows["episode"], prepend=0)) == pytest.approx(agent.v[0])


def test_a_continuing_task_has_a_row_per_thousand_steps_and_no_episodes():
    agent = td.QLearning(model([(0, 0, 1, 0, 1, False)]), gamma=0.5).learn(2500)
    assert agent.history.to_dict("list") == {"episode": [1, 2], "steps": [1000, 1000], "return": [1000, 1000]}
    assert agent.v[0] == pytest.approx(2)
    with pytest.raises(td.InputError, match="never ends"):
        agent.learn(episodes=1)


def test_ctrl_c_leaves_the_agent_usable():
    agent = td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0).learn(1)
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        agent.learn(10**13)
    agent.learn(1000)
    assert (agent.q == td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0).learn(agent.steps).q).all()


def test_progress_goes_to_standard_error(capsys):
    td.QLearning("tiny").learn(1000, progress=True)
    printed = capsys.readouterr()
    assert "steps" in printed.err
    assert not printed.out


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": 0}, "alpha must be"),
        ({"gamma": 1.5}, "gamma must be"),
        ({"epsilon": float("nan")}, "epsilon must be"),
        ({"epsilion": 0.1}, "did you mean 'epsilon'"),
        ({"seed": -1}, "seed must be"),
        ({"q0": np.zeros((2, 2))}, r"shaped \(9, 4\)"),
        ({"policy": "random"}, "policy has no meaning for q-learning"),
    ],
)
def test_nonsense_is_refused_by_name(keywords, message):
    with pytest.raises(td.InputError, match=message):
        td.QLearning("tiny", **keywords)


def test_a_predictor_starts_from_the_table_of_another():
    first = td.TD("random-walk", alpha=1, seed=0)
    first.update(5, 1, 1.0, 6, True)
    assert td.TD("random-walk", q0=first.q).v.tolist() == [0, 0, 0, 0, 0, 1, 0]


def test_nothing_learned_is_said():
    env = td.GridWorld(["S#G"], step_reward=0, rewards={"G": 1}, limit=10)
    assert "No reward was seen" in str(td.check(td.QLearning(env).learn(1000)))
    assert "all zeros" in str(td.check(np.zeros((48, 4)), "cliff"))


def test_a_table_or_policy_from_elsewhere_is_scored():
    exact = td.solve("FrozenLake-v1", gamma=1)
    assert td.check(exact.policy, "FrozenLake-v1", gamma=1).gap == 0
    result = td.check(td.solve("FrozenLake-v1").q + 1, "FrozenLake-v1", gamma=0.99)
    assert (result.gap, result.rms_error) == (0, pytest.approx(1))
    assert result.best_within_limit == pytest.approx(0.744190, abs=1e-6)


def test_ties_at_gamma_one_are_broken_toward_the_end_only_where_the_table_is_right():
    assert td.check(td.solve("random-walk").q.round(9), "random-walk").gap == 0
    assert td.check(td.QLearning("cliff", epsilon=0.1)).gap == np.inf
    assert td.check(td.QLearning("FrozenLake-v1", gamma=1, q0=1)).relative_gap > 0.5


def test_evaluation_agrees_with_the_exact_value():
    agent = td.QLearning("FrozenLake-v1", q0=td.solve("FrozenLake-v1").q)
    result = td.evaluate(agent, 100_000, seed=0)
    half = (result.interval[1] - result.interval[0]) / 2
    assert half == pytest.approx(1.96 * np.sqrt(0.74 * 0.26 / 100_000), rel=0.02)
    assert result.mean == pytest.approx(0.740165, abs=2 * half)


def test_an_evaluation_that_never_ends_is_cut_off():
    result = td.evaluate(td.QLearning("cliff", epsilon=0.1), episodes=5, max_steps=50)
    assert (result.mean, result.cut_off) == (-50, 5)
    assert "5 were cut off" in str(result)
    assert td.evaluate(td.QLearning("cliff", seed=0).learn(), episodes=5, max_steps=13).cut_off == 0


@pytest.mark.parametrize("method", [td.Sarsa, td.ExpectedSarsa])
def test_on_policy_defaults_find_a_way_that_passes_beside_a_cliff(method):
    narrow = td.GridWorld(["S....#....", ".##..#.##.", "....CC....", ".#......#G"])
    assert [td.check(method(narrow, seed=seed).learn()).ends for seed in range(8)] == [True] * 8


def test_a_reset_that_a_users_loop_does_not_announce_still_ends_the_episode():
    agent = td.QLearning("tiny", alpha=0.5, epsilon=0.1)
    for _ in range(3):
        agent.update(0, 1, -1, 1, False)
        agent.update(1, 1, -2, 2, False)
    assert agent.history.to_dict("list") == {"episode": [1, 2], "steps": [2, 2], "return": [-3, -3]}
