"""Worlds that change as an agent learns."""

import numpy as np
import pytest
from models import model

import tdlab as td

BOOK = {"alpha": 1, "epsilon": 0.1}


def paying(*rewards, **keywords):
    return model([(0, action, 1, 0, reward, True) for action, reward in enumerate(rewards)], **keywords)


def test_each_world_takes_over_at_its_step_in_the_engine_and_by_hand():
    env = td.Changing({0: paying(1), 3: paying(2), 5: paying(7)})
    expected = [1, 1, 1, 2, 2, 7, 7]
    assert td.QLearning(env, **BOOK).learn(4).learn(3).history["return"].tolist() == expected
    assert [env.reset() and env.step(0)[1] for _ in expected] == expected


def test_an_agent_is_judged_by_the_world_in_force(tmp_path):
    agent = td.QLearning("blocking-maze", planning=50, q0=1, seed=0, **BOOK).learn(1000, track=1000)
    assert td.check(agent).optimal_start_value == pytest.approx(0.95**9)
    assert td.check(agent).gap == pytest.approx(0, abs=1e-12) and td.evaluate(agent, 3).steps == 30
    agent.save(tmp_path / "a.npz")
    loaded = td.load(tmp_path / "a.npz").learn(1, track=1)
    assert td.check(loaded).gap == pytest.approx(0.95**15) == td.solve("blocking-maze").start_value
    assert loaded.curve["gap"].iloc[-2:].tolist() == pytest.approx([0, 0.95**15], abs=1e-9)
    assert (loaded.learn(999).q == agent.learn(1000).q).all()


def test_a_sweep_measures_against_the_world_in_force():
    env = td.Changing({0: paying(1, 0), 10: paying(0, 3)})
    study = td.sweep(
        "q-learning", env, seeds=2, steps=20, alpha=1e-30, epsilon=0, q0=np.array([[1, 0]]), measures="regret"
    )
    assert study.curves["regret"].tolist() == [0] * 10 + list(range(3, 31, 3))
    assert study.curves["rms_error"].tolist() == [0] * 10 + [2] * 10
    assert study.runs["gap"].tolist() == [3, 3]


def test_an_agent_in_a_new_wall_walks_out_and_starts_and_slips_change():
    before, after = td.GridWorld(["S..G", "...."]), td.GridWorld([".#.G", "S..."], slip=0.1)
    log = td.TD(td.Changing({0: before, 1: after}), policy=[1, 1, 1, 1, 1, 1, 1, 0], seed=0).record(3000)
    assert log["state"][:3].tolist() == [(0, 0), (0, 1), (0, 2)] and (0, 1) not in log["state"][2:].tolist()
    assert set(log.groupby("episode")["state"].first()[1:]) == {(1, 0)}
    assert (
        log.query("state == @start", local_dict={"start": [(1, 0)]})["next_state"] != (1, 1)
    ).mean() == pytest.approx(0.1, abs=0.05)


def test_planning_in_a_world_without_chance_remembers_the_latest_reward():
    agent = td.QLearning(td.Changing({0: paying(1), 100: paying(5)}), planning=3, **BOOK).learn(101)
    assert agent.q[0, 0] == 5


@pytest.mark.parametrize(
    ("worlds", "message"),
    [
        ({5: paying(1), 9: paying(2)}, "two or more worlds"),
        ({0: paying(1), 9: paying(1, 2)}, "same states and actions"),
        ({0: paying(1), 9: "cliff"}, "one grid or model"),
        ({0: paying(1), 0.5: paying(2)}, "whole number"),
    ],
)
def test_nonsense_is_refused(worlds, message):
    with pytest.raises(td.InputError, match=message):
        td.Changing(worlds)
