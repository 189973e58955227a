"""Models from arrays and from files, against hand calculations."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import tdlab as td

# At gamma 0.5, going on is worth v(1) = 8 and v(0) = 1 + (v(0) + 8) / 4 = 4. Staying pays 1 a step, which is worth 2.
P = np.array([[[1, 0, 0], [0.5, 0.5, 0]], [[0, 1, 0], [0, 0, 1]], [[0, 0, 1], [0, 0, 1]]])
R = np.array([[1, 1], [1, 8], [0, 0]])
R3 = np.array([[[1, 9, 9], [-1, 3, 9]], [[9, 1, 9], [9, 9, 8]], [[9, 9, 0], [9, 9, 0]]])
V = [4, 8, 0]
HEADER = "state,action,next_state,probability,reward\n"
ROWS = "low,stay,low,1,1\nlow,go,low,0.5,-1\nlow,go,high,0.5,3\nhigh,stay,high,1,1\nhigh,go,end,1,8\n"
MODEL = HEADER + ROWS


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def from_text(text, encoding="utf-8", **keywords):
    Path("model.csv").write_bytes(text.encode(encoding))
    return td.make("model.csv", **keywords)


def per_action(array):
    return [sparse.csr_matrix(array[:, action]) for action in range(2)]


@pytest.mark.parametrize(
    ("p", "r", "actions_first"),
    [
        (P, R, False),
        (P.tolist(), R3.tolist(), False),
        (P.astype(np.float32), sparse.csr_array(R), False),
        (sparse.csr_array(P.reshape(6, 3)), sparse.csr_array(R3.reshape(6, 3)), False),
        (sparse.coo_array(P), sparse.coo_array(R3), False),
        (per_action(P), R, False),
        (per_action(P), per_action(R3), False),
        (P.swapaxes(0, 1), R, True),
        (P.swapaxes(0, 1), R3.swapaxes(0, 1), True),
        (sparse.vstack(per_action(P)), per_action(R3), True),
    ],
)
def test_every_layout_gives_the_same_values(p, r, actions_first):
    env = td.MDP.from_arrays(p, r, actions_first=actions_first, gamma=0.5)
    assert td.solve(env).v == pytest.approx(V)
    assert env.start.tolist() == [0.5, 0.5, 0] and not env.mask[2].any() and not env.speaks_labels


@pytest.mark.parametrize(
    ("start", "value"),
    [(0, 4), (np.int64(1), 8), ({0, 1}, 6), ([0.25, 0.75, 0], 7), ([0, 1, 0], 8), ({0: 0.75, 1: 0.25}, 5)],
)
def test_start(start, value):
    assert td.solve(td.MDP.from_arrays(P, R, start=start), 0.5).start_value == pytest.approx(value)


@pytest.mark.parametrize("terminal", [1, [1], [False, True, False], np.array([0, 1, 1])])
def test_terminal(terminal):
    assert td.solve(td.MDP.from_arrays(P, R, terminal=terminal), 0.5).v == pytest.approx([2, 0, 0])


def test_masked_pairs_are_not_read():
    p, r = P.copy(), R.astype(float)
    p[1, 1], r[1, 1] = np.nan, -np.inf
    assert td.solve(td.MDP.from_arrays(p, r, mask=r > -np.inf), 0.5).v == pytest.approx([2, 2, 0])


def changed(array, place, value):
    array = array.astype(float)
    array[place] = value
    return array


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"P": P.swapaxes(0, 1)}, "actions_first=True"),
        ({"R": R.T}, "transpose"),
        ({"P": [[1], [1, 2]]}, "equal length"),
        ({"P": changed(P, (0, 1, 0), 0.4)}, "state 0, action 1: the probabilities sum to 0.9"),
        ({"P": changed(P, (2, 1, 2), 0.4)}, "state 2, action 1: the probabilities sum to 0.4"),
        ({"P": changed(P, (1, 0), 0)}, "state 1, action 0: .* mask="),
        ({"P": changed(P, (1, 0, 0), np.nan)}, "state 1, action 0: probability"),
        ({"R": changed(R, (1, 1), np.nan), "state_labels": "abc"}, "state 'b', action 1: reward"),
        ({"start": 2}, "terminal"),
        ({"start": [0.5, 0.5]}, "each of 3 states"),
        ({"terminal": 3}, "terminal: state must be"),
        ({"terminal": [True, False]}, "3 truth values"),
        ({"terminal": [0, 1]}, "every state"),
        ({"mask": np.ones(3)}, "mask must be"),
        ({"P": sparse.coo_array((10**12, 10**9))}, "1,000,000,000 states.* GB"),
        ({"P": np.broadcast_to(1e-6, (10**6, 100, 10**6))}, "GB"),
    ],
)
def test_bad_arrays_are_refused_by_place(keywords, cause):
    with pytest.raises(td.InputError, match=cause):
        td.MDP.from_arrays(**{"P": P, "R": R} | keywords)


def test_a_long_sparse_chain():
    n = 100_000
    chain = sparse.coo_array((np.ones(n), (np.arange(n), np.minimum(np.arange(n) + 1, n - 1))))
    env = td.MDP.from_arrays(chain, -np.ones(n), terminal=n - 1, start=0)
    assert len(env.reward) == n - 1 and td.solve(env, 0.5).start_value == pytest.approx(-2)


@pytest.mark.parametrize("labels", [[1, 2, 3], [30, 20, 10], ["x", (0, 1), 2.5]])
def test_a_model_speaks_its_own_labels(labels):
    env = td.MDP.from_arrays(P, R, state_labels=labels, action_labels=[2, 1], start=labels[1], gamma=0.5)
    assert env.reset(seed=0)[0] == labels[1] and env.step(1)[:3] == (labels[2], 8, True)
    assert [env.state_index(label) for label in labels] == [0, 1, 2]
    assert [env.state_label(index) for index in range(3)] == labels
    assert (env.action_at(0), env.action_index(2), env.action_index("1")) == (2, 0, 1)
    assert {env.action_space.sample() for _ in range(60)} == {1, 2} and labels[2] in env.observation_space
    with pytest.raises(td.InputError, match="unknown state 0"):
        env.state_index(0)


def test_an_agent_learns_a_file_and_acts_in_its_labels():
    env = from_text(MODEL, gamma=0.5, start="low", limit=50)
    assert (env.name, env.state_labels, env.action_labels) == ("model", ["low", "high", "end"], ["stay", "go"])
    agent = td.QLearning(env, seed=0).learn(steps=50_000)
    assert agent.v == pytest.approx(V, abs=0.3) and agent.act("high", greedy=True) == "go"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (MODEL.replace(",", ";").replace(".", ","), "utf-8-sig"),
        (MODEL.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (MODEL.replace("low", "café"), "cp1252"),
        (MODEL.replace("low", "cafe\u0301", 1).replace("low", "café"), "utf-8-sig"),
        (MODEL.replace(",", "   "), "utf-8"),
        (MODEL.replace(",", " , "), "utf-8"),
        ("My state, and more,,,\ngamma,0.5\n\n" + MODEL.replace("\n", "\n,,\n  \n"), "utf-8"),
        ("S,A,S',P,R\n" + ROWS.replace("0.5,-", "1/2,−").replace("0.5", "50%"), "utf-8-sig"),
        ("State,ACTION,Next State,Prob.,Reward (€),note\n" + ROWS.replace("\n", ',"a,\n\nb"\n'), "utf-8"),
        ("\n".join(",".join(line.split(",")[::-1]) for line in MODEL.split()), "utf-8"),
        (MODEL + "end,stay,end,1,0\n", "utf-8"),
    ],
)
def test_files_as_people_save_them(text, encoding):
    assert td.solve(from_text(text, encoding), 0.5).v == pytest.approx(V)


@pytest.mark.parametrize(("yes", "no"), [("TRUE", "False"), ("yes", "no"), ("1", "0"), ("1.0", "")])
def test_a_terminated_column(yes, no):
    env = from_text(f"{HEADER.strip()},done\nx,go,x,0.5,1,{yes}\nx,go,x,0.5,1,{no}\n")
    assert td.solve(env, 1).start_value == pytest.approx(2)


def test_labels_that_look_like_numbers():
    assert from_text(HEADER + "10,1,9.0,1,0\n9,1,100.0,1,1\n").state_labels == [9, 10, 100]
    env = from_text(HEADER + "007,1,7.0,1,0\n7,1,1,1,1\n", start=7)
    assert env.state_labels == ["1", "007", "7"] and env.reset()[0] == "7"
    assert from_text(HEADER + "1.10,1,1.1,1,0\n").state_labels == ["1.10", "1.1"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Title\n\n" + MODEL + "x,go,end,1,8,7\n", "line 9: expected 5 cells, not 6"),
        (HEADER + "\nx,go,end,1\n" + ROWS, "line 3: expected 5 cells, not 4"),
        (HEADER + 'x,"go,end,1,1\n' + ROWS, "line 2: a stray quotation mark"),
        ("x,go,end,1,1\n" + MODEL, "line 1: this looks like data"),
        (MODEL + "\nx,go,end,1,ten\n", "line 8: reward is 'ten'"),
        (MODEL + "x,go,end,1,\n", "line 7: reward is empty"),
        (MODEL + "x,go,end,1,nan\n", "line 7: .* finite"),
        (MODEL + "x,go,,1,1\n", "line 7: next_state is empty"),
        (MODEL + "x,go,end,80,1\n", "line 7: .* from 0 to 1"),
        (MODEL + 'x,go,end,1,"1,000"\n', "line 7: .* thousands"),
        (MODEL.replace(",", ";").replace(".", ",") + "x;go;end;1;1.000\n", "line 7: .* thousands"),
        (MODEL + "LOW,go,end,1,1\n", "line 7: .* case"),
        (MODEL + "x,go,Low,1,1\n", "line 7: .* case"),
        (MODEL + "low,go,end,0.1,1\n", "state 'low', action 'go': the probabilities sum to 1.1"),
        (f"{HEADER.strip()},done\nx,go,y,1,1,maybe\n", "line 2: done is 'maybe'"),
        (f"{HEADER.strip()},termnated\nx,go,y,1,1,1\n", "did you mean 'terminated'"),
        (f"{HEADER.strip()},r\nx,go,y,1,1,1\n", "both 'reward' and 'r'"),
        ("episode,s,a,r,sp\n1,x,go,1,y\n", "looks like a log"),
        ("state,action,value\nx,go,1\n", "no column for next state"),
        (HEADER, "no rows"),
        (ROWS, "under the header state,action"),
    ],
)
def test_bad_files_are_refused_by_line(text, cause):
    with pytest.raises(td.InputError, match=cause):
        from_text(text)


def test_labels_may_differ_in_case_alone_if_that_is_meant():
    assert from_text(HEADER + "a,go,A,1,1\n", start="a", terminal="A").state_labels == ["a", "A"]


def test_a_grid_is_still_a_grid():
    assert isinstance(from_text("S,A,R\nP,.,G\nrewards: A=1 R=2 P=3\n"), td.GridWorld)
    with pytest.raises(td.InputError, match="did you mean 'start'"):
        from_text(MODEL, strat="low")


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, len(MODEL)), st.text(",;\t\n\r\"' .-%/#01x\0é", max_size=3)), max_size=4))
def test_a_damaged_file_gives_a_model_or_a_message(edits):
    text = MODEL
    for place, new in edits:
        text = text[:place] + new + text[place + 1 :]
    with suppress(td.InputError):
        assert from_text(text).start.sum() == pytest.approx(1)
