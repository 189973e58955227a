"""Saved agents open whole and go on exactly; bad files get a clear error."""

import copy
import json
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import model, random_model

import tdlab as td

POLICY, BEHAVIOR = np.random.default_rng(0).dirichlet(np.ones(3), (2, 6))
BOOK = {"alpha": 0.3, "epsilon": 0.2}
LEARNERS = [
    (td.QLearning, {}),
    (td.QLearning, {**BOOK, "double": True}),
    (td.QLearning, {**BOOK, "planning": 3}),
    (td.QLearning, {**BOOK, "n": 4, "correction": "retrace"}),
    (td.QLearning, {"alpha": "linear(1, 0.1, episodes=30)", "exploration": "ucb(2)"}),
    (td.Sarsa, {**BOOK, "q0": POLICY}),
    (td.Sarsa, {**BOOK, "lam": 0.8, "trace": "dutch"}),
    (td.ExpectedSarsa, {**BOOK, "policy": POLICY}),
    (td.TD, {"alpha": 0.3, "policy": POLICY, "behavior": BEHAVIOR, "q0": POLICY[:, 0]}),
    (td.MonteCarlo, {"epsilon": 0.2}),
    (td.MonteCarlo, {"policy": POLICY, "behavior": BEHAVIOR}),
]


@pytest.mark.parametrize(("method", "keywords"), LEARNERS)
def test_resuming_equals_never_stopping(method, keywords, tmp_path):
    whole = method(random_model(), seed=3, **keywords).learn(400)
    agent = method(random_model(), seed=3, **keywords)
    for steps in 0, 101, 1, 2, 296:  # with episodes of at most 9 steps, some of these stop in the middle of one
        agent.learn(steps).save(tmp_path / "agent.npz")
        agent = td.load(tmp_path / "agent.npz")
    assert type(agent) is method
    assert agent.q.tobytes() == whole.q.tobytes()
    assert agent.history.equals(whole.history)


def test_average_reward_resumes(tmp_path):
    whole = td.QLearning("grid-5x5", average_reward=True, seed=0, **BOOK).learn(5000)
    td.QLearning("grid-5x5", average_reward=True, seed=0, **BOOK).learn(2500).save(tmp_path / "a")
    agent = td.load(tmp_path / "a").learn(2500)
    assert (agent.average_reward, agent.q.tobytes()) == (whole.average_reward, whole.q.tobytes())


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
def test_a_copy_has_a_life_of_its_own(duplicate):
    agent = td.QLearning(random_model(), seed=0).learn(100)
    twin = duplicate(agent).learn(100)
    assert agent.steps == 100
    assert (agent.learn(100).q == twin.q).all()


@pytest.fixture
def saved(tmp_path):
    td.QLearning("cliff", seed=0, **BOOK).learn(100, track=50).save(tmp_path / "cliff.npz")
    return tmp_path / "cliff.npz"


def rewrite(path, change):
    arrays = dict(np.load(path))
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


def test_labels_layout_and_curve_come_back(saved):
    agent = td.load(saved)
    assert agent.env.layout == td.make("cliff").layout
    assert (agent.env.state_label(36), agent.env.action_label(1)) == ((3, 0), "right")
    assert agent.curve["steps"].tolist() == [0, 50, 100]


def test_another_environment_is_refused(saved):
    assert td.load(saved, env="cliff").steps == 100
    with pytest.raises(td.InputError, match="not the same environment"):
        td.load(saved, env=td.make("cliff", slip=0.1))


def test_a_newer_or_foreign_file_is_named_as_such(saved, tmp_path):
    rewrite(saved, lambda header, _: header.update(version=99))
    with pytest.raises(td.InputError, match="needs a newer tdlab"):
        td.load(saved)
    np.savez(saved, q=np.zeros(3))
    with pytest.raises(td.InputError, match="not a saved tdlab agent"):
        td.load(saved)
    with pytest.raises(td.InputError, match="No such file"):
        td.load(tmp_path / "missing.npz")


def test_a_pickle_inside_is_never_run(saved, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    rewrite(saved, lambda _, arrays: arrays.update(trap=np.array([Trap()])))
    with pytest.raises(td.InputError):
        td.load(saved)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(("field", "value"), [("state", 48), ("action", -1), ("first_row", 1), ("draw", 2**40)])
def test_an_index_out_of_range_is_refused(saved, field, value):
    rewrite(saved, lambda _, arrays: arrays["memory.runs"][field].fill(value))
    with pytest.raises(td.InputError, match="damaged"):
        td.load(saved)


@settings(max_examples=150)
@given(st.floats(0, 0.999), st.booleans())
def test_a_cut_or_flipped_file_opens_whole_or_not_at_all(saved, place, cut):
    whole, spoilt = saved.read_bytes(), saved.with_name("spoilt.npz")
    at = int(place * len(whole))
    spoilt.write_bytes(whole[:at] if cut else whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :])
    try:
        agent = td.load(spoilt)
    except td.InputError:
        return
    assert not cut
    assert (agent.q == td.load(saved).q).all()


def test_a_failed_save_leaves_the_old_file_whole(saved, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    before, agent = saved.read_bytes(), td.load(saved)
    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(td.InputError, match="No space left"):
        agent.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_the_csv_keeps_labels_as_text(tmp_path):
    rows = [(0, 0, 1, 1, 1, False), (0, 1, 1, 1, 2, False), (1, 1, 1, 1, -4, True)]
    env = model(rows, state_labels=["=1+1", "-3"], action_labels=["stay", "@go"], gamma=1)
    td.QLearning(env, q0=td.solve(env).q).to_csv(tmp_path / "q.csv")
    assert pd.read_csv(tmp_path / "q.csv", na_filter=False).to_dict("list") == {
        "state": ["'=1+1", "-3"],
        "action": ["'@go", "'@go"],
        "value": [-2, -4],
        "q:stay": ["-3.0", ""],
        "q:@go": [-2, -4],
    }


def test_a_model_file_comes_back_under_its_labels_and_its_csv_can_be_checked(tmp_path):
    rows = "state,action,next_state,probability,reward\nA→B,go,7,1,-1\nA→B,wait,A→B,1,-2\n7,go,end,1,5\n"
    (tmp_path / "model.csv").write_text(rows, encoding="utf-8")
    td.QLearning(tmp_path / "model.csv", seed=0).learn(1000).save(tmp_path / "a.npz")
    agent = td.load(tmp_path / "a.npz")
    assert agent.act("A→B", greedy=True) == agent.act(7) == "go"
    agent.to_csv(tmp_path / "q.csv")
    assert td.check(tmp_path / "q.csv", tmp_path / "model.csv").start_value == pytest.approx((-1 + 0.99 * 5 + 5) / 2)
