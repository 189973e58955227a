"""Compiled targets and rules give Python's results or its errors, alone and in sweeps."""

import numpy as np
import pytest
from distributed import Client, LocalCluster

import tdlab as td

BOOK = {"alpha": 0.3, "epsilon": 0.2}
LATE = 300_000  # by then, only a rare call is compared with Python
SHIFT = 0.0


@td.target
def blend(q_next, weight=1.0):
    return weight * q_next.max() + (1 - weight) * q_next.mean() + SHIFT


@td.rule(tables={"calls": td.Table(1, dtype=int)})
def faulty(step, q, calls, alpha, gamma, stray_at=0, overflow_at=0):
    """Q-learning, except at two calls."""
    calls[0] += 1
    s, a = step.state + calls[0] * (calls[0] == stray_at), step.action
    huge = (int(calls[0] == overflow_at) * 2**62) * 4 // 2**62
    v_next = 0.0 if step.terminated else q[step.next_state].max()
    q[s, a] += alpha * (step.reward + huge + gamma * v_next - q[s, a])


def test_a_sweep_mixes_own_and_built_in_methods_and_varies_a_parameter(caplog):
    study = td.sweep([blend, td.QLearning], "cliff", seeds=32, steps=2000, weight=[1, 0.5], tables=True, jobs=2, **BOOK)
    ours, blended, theirs, _ = np.reshape(study.tables, (4, 32, 48, 4))
    assert np.array_equal(ours, theirs)
    assert not np.array_equal(blended, theirs)
    assert np.array_equal(study.agent(33).q, blended[1])
    assert not caplog.records


def test_a_cluster_gives_the_same_tables():
    keywords = {"seeds": 32, "steps": 2000, "weight": 0.5, "tables": True, **BOOK}
    options = {"n_workers": 1, "processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, silence_logs=100) as cluster, Client(cluster) as client:
        remote = td.sweep(blend, "cliff", cluster=client, **keywords)
    assert np.array_equal(remote.tables, td.sweep(blend, "cliff", **keywords).tables)


def test_a_changed_global_is_heeded(monkeypatch):
    agent = blend("cliff", alpha=1.0, epsilon=0.2, gamma=0.5, seed=0).learn(20_000)
    assert agent.q[0, 0] == pytest.approx(-2, abs=0.01)  # -1 + gamma * q
    monkeypatch.setitem(globals(), "SHIFT", -2.0)
    assert agent.learn(200_000).q[36, 3] == pytest.approx(-4, abs=0.01)


def test_a_folder_refuses_an_edited_method(tmp_path):
    def version(shift):
        @td.target(compiled=False)
        def edited(q_next):
            return q_next.max() + shift

        return edited

    keywords = {"seeds": 1, "steps": 200, "out": tmp_path, **BOOK}
    first = td.sweep(version(0), "cliff", **keywords)
    assert td.sweep(version(0), "cliff", **keywords).runs.equals(first.runs)
    with pytest.raises(td.InputError, match="the updates of edited have changed"):
        td.sweep(version(1e-3), "cliff", **keywords)


def test_a_rule_gives_the_built_ins_table():
    ours, theirs = (method("cliff", seed=0, **BOOK).learn(LATE) for method in (faulty, td.QLearning))
    assert np.array_equal(ours.q, theirs.q)


@pytest.mark.parametrize("when", [100, LATE])
def test_an_index_out_of_range_is_named_and_nothing_is_lost(when):
    agent = faulty("cliff", stray_at=when, seed=0, **BOOK).learn(when - 1)
    before, state = agent.q, agent.batch.runs["state"][0]
    with pytest.raises(IndexError, match=f"index {state + when} is out of bounds for axis 0 with size 48") as caught:
        agent.learn(10)
    assert f"from state {state} " in caught.value.__notes__[-1]
    assert np.array_equal(agent.q, before)
    assert td.check(agent.learn(50_000), quiet=True).gap == 0


def test_a_whole_number_that_overflows_gets_pythons_answer(caplog):
    method = td.rule(faulty.function, tables=faulty.declaration.tables)
    agent = method("cliff", overflow_at=500, alpha=1.0, epsilon=0.2, gamma=0, seed=0).learn(500)
    assert {3, -96} & {*agent.q.flat}  # a reward of -1 or -100, and 4
    assert "too large for 64 bits" in caplog.text


def test_what_was_learned_from_a_mismatch_is_discarded(monkeypatch, caplog):
    @td.target
    def doubted(q_next):
        return q_next.max()

    agent = doubted("cliff", seed=0, **BOOK)
    monkeypatch.setattr("tdlab.usercode.twin.agree", lambda claim, truth: agent.steps < 20)
    agent.learn(2000)
    assert "gives another result in Python" in caplog.text
    assert np.array_equal(agent.q, td.QLearning("cliff", seed=0, **BOOK).learn(2000).q)


def test_an_action_that_a_rule_bars_is_not_explored_in_a_sweep_either():
    @td.rule
    def no_first_action(step, q, alpha):
        q[step.state, step.action] += alpha
        if step.action:
            q[step.state, 0] = -np.inf

    env = td.MDP.from_arrays([[[1], [1], [1]]], [[0, 1, 1]])
    study = td.sweep(no_first_action, env, seeds=32, steps=100, alpha=1, epsilon=1, tables=True, exact=False, jobs=1)
    assert all(q[0, 0] == -np.inf for q in study.tables) and not study.runs["diverged"].any()
