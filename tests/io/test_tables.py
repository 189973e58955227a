"""The reader of delimited text, and tables of values as students save them."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tdlab as td
from tdlab.envs.loaders.table_files import read_table
from tdlab.io.sources import read_source

TINY = td.make("tiny")
Q = np.arange(36).reshape(9, 4) / 8 - 1
MOVES = ["up", "right", "down", "left"]
CELLS = [str(divmod(state, 3)) for state in range(9)]
POLICY = [1, 1, 2, 1, 1, 2, 1, 1, 0]
NAMED = pd.DataFrame(Q, CELLS, MOVES)
LONG = NAMED.rename_axis(index="State", columns="Action").stack().rename("Q value")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, env=TINY, use="check"):
    Path("t.csv").write_text(text, encoding="utf-8", newline="")
    return read_table("t.csv", env, use)


def own(states, actions):
    """State i stays where it is, for a reward of 1 or 2. The last is terminal, and the first has one action."""
    P, mask = np.eye(3)[:, None].repeat(2, axis=1), [[1, 0], [1, 1], [0, 0]]
    return td.MDP.from_arrays(P, [[1, 2]] * 3, mask=mask, state_labels=states, action_labels=actions, gamma=0.5)


def table_of(text, name="t.csv"):
    Path(name).write_text(text, encoding="utf-8", newline="")
    return read_source(name)


def test_cells_stay_text_and_keep_their_lines():
    table = table_of('Title\nstate;reward\n007;1\n\n;\n"7\nx";0,4\r\n \n8;2')
    assert [column.tolist() for column in table.columns] == [["007", "7\nx", "8"], ["1", "0,4", "2"]]
    assert (table.header, table.size, table.place(2)) == (["state", "reward"], 3, "t.csv, line 9")


def test_a_late_fraction_and_the_last_digit_are_kept():
    assert table_of("state,reward\n" + "1,1\n" * 50_000 + "1,0.4\n").numbers(1).sum() == 50_000.4
    assert table_of("state,reward\n1,0.000000000000000012345678\n").numbers(1).item() == 1.2345678e-17


@pytest.mark.parametrize(
    "cell", ["-1,200.5", "-1.200,5", "-1\xa0200,5", "(1200.5)", "(1,200.50)", "-$1,200.50", "−2401/2", "-120050 %"]
)
def test_money(cell):
    assert table_of(f"state;reward\n1;{cell}\n").numbers(1).item() == -1200.5


@pytest.mark.parametrize("cells", [("1,200.5", "1,200"), ("1.200,5", "1.200"), ("1", "(1,200)"), ("950", "12.500")])
def test_an_ambiguous_mark_is_refused(cells):
    with pytest.raises(td.InputError, match=r"line 3.*decimal or group"):
        table_of("state;reward\n1;{}\n1;{}\n".format(*cells)).numbers(1)


@pytest.mark.parametrize("text", ["s,r\n1,1.200\n2,12.500\n", "s;r\n1;1.200\n2;12.5\n"])
def test_a_point_is_decimal_where_the_file_shows_it(text):
    assert table_of(text).numbers(1).tolist() == [[1.2, 12.5]]


@pytest.mark.parametrize("name", ["t*.csv", "t[1].csv", "it's.csv", "t.csv.parquet"])
def test_a_file_name_is_only_a_name(name):
    Path("t1.csv").write_text("state\nother\n")
    assert table_of("state\nmine\n", name).cell(0, 0) == "mine"


@pytest.mark.parametrize("rows", ['1,"open\n2,b\n3,c', '1,"open\n2,b\n3,"c\n4,d'])
def test_an_open_quote_swallows_no_rows(rows):
    with pytest.raises(td.InputError, match="line 2: a stray quotation mark"):
        table_of(f"state,note\n{rows}\n")


def test_a_workbook_with_several_sheets_needs_one_named():
    with pd.ExcelWriter("q.xlsx") as book:
        NAMED.to_excel(book, sheet_name="Values")
        pd.Series(["notes"]).to_excel(book, sheet_name="Read me")
    with pytest.raises(td.InputError, match=r"name one, as in q\.xlsx#Values"):
        read_table("q.xlsx", TINY)
    assert np.array_equal(read_table("q.xlsx#Values", TINY), Q)


@pytest.mark.parametrize(
    "save",
    [
        lambda f: np.savetxt(f, Q),
        lambda f: np.savetxt(f, Q, "%8.3f", header="learned in 500 episodes"),
        lambda f: np.savetxt(f, Q[:, ::-1], header="left down right up"),
        lambda f: np.savetxt(f, Q, delimiter=",", header="a0,a1,a2,a3"),
        lambda f: np.savetxt(f, Q, delimiter=",", newline=",\n"),
        lambda f: pd.DataFrame(Q).to_csv(f),
        lambda f: pd.DataFrame(Q).to_csv(f, index=False),
        lambda f: pd.DataFrame(Q).to_csv(f, header=False),
        lambda f: pd.DataFrame(Q).iloc[::-1, ::-1].to_csv(f, index_label="state"),
        lambda f: pd.DataFrame(Q).to_csv(f, sep=";", decimal=",", header=False, index=False),
        lambda f: pd.DataFrame(Q, CELLS).to_csv(f),
        lambda f: NAMED.iloc[::-1, ::-1].to_csv(f),
        lambda f: NAMED.rename(columns=str.title).to_csv(f, index=False, sep="\t"),
        lambda f: pd.DataFrame(Q[:, [0, 2, 1, 3]], columns=list("NSEW")).to_csv(f, index_label="state"),
        lambda f: pd.DataFrame(Q[:, ::-1], columns=list("LDRU")).to_csv(f, index_label="s"),
        lambda f: pd.DataFrame(Q, columns=["oben", "rechts", "unten", "links"]).to_csv(f, index_label="state"),
        lambda f: np.savetxt(f, Q, delimiter="\t", header="one row per cell | up | right | down | left"),
        lambda f: np.savetxt(f, Q[:, ::-1], delimiter=",", header="left down right up"),
        lambda f: NAMED.reset_index(names="state").to_csv(f),
        lambda f: LONG.iloc[::-1].to_csv(f),
        lambda f: pd.DataFrame(Q).stack().rename_axis(["s", "a"]).rename("q").to_csv(f),
    ],
)
def test_q_tables(save):
    save("q.csv")
    assert np.array_equal(read_table("q.csv", TINY), Q)


@pytest.mark.parametrize(
    "text",
    [
        pd.Series(POLICY).to_csv(),
        pd.Series(POLICY).to_csv(index=False),
        pd.Series([MOVES[a] for a in POLICY], CELLS).to_csv(),
        pd.Series(POLICY, name="policy").to_csv(index=False),
        pd.DataFrame(np.reshape(POLICY, (3, 3))).to_csv(),
        pd.DataFrame({"state": range(9), "action": [*POLICY[:8], None]}).to_csv(index=False),
        pd.DataFrame({"action": [MOVES[a] for a in POLICY], "state": CELLS})[7::-1].to_csv(),
    ],
)
def test_policies(text):
    assert read(text).tolist() == POLICY


@pytest.mark.parametrize(
    ("states", "actions"), [([1, 2, 3], [1, 2]), (["007", "7", "x"], ["a", "s"]), (["=1+1", (0, 1), "z"], ["-x", "@y"])]
)
def test_an_agents_own_csv_comes_back(states, actions):
    env = own(states, actions)
    agent = td.QLearning(env, seed=0).learn(steps=2000)
    agent.to_csv("q.csv")
    assert np.array_equal(read_table("q.csv", env), np.where(env.mask, agent.q, 0))
    assert np.array_equal(read_table("q.csv", env, "policy")[:2], agent.policy[:2])


def test_own_labels_are_never_taken_for_numbers():
    env, q = own([1, 2, 3], [1, 2]), [[5, 0], [6, 7], [0, 0]]
    assert read("state,action\n2,2\n1,1\n", env).tolist() == [0, 1, 0]
    assert read(",2,1\n1,,5\n2,7,6\n", env).tolist() == q
    assert read(pd.DataFrame(q).to_csv(), env).tolist() == q
    with pytest.raises(td.InputError, match="line 2: state is '0'"):
        read("state,action\n0,1\n1,1\n", env)


def test_values_of_states_and_probabilities():
    env = own("xyz", ["stay", "go"])
    assert read("state,value\ny,2\nx,1\n", env, "q0").tolist() == [1, 2, 0]
    text = "state,action,probability\nx,stay,1\ny,go,0.75\ny,stay,0.25\n"
    assert read(text, env, "policy").tolist() == [[1, 0], [0.25, 0.75], [0, 0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (NAMED.drop("(0, 1)").to_csv(), r"no value for state \(0, 1\), action 'up'"),
        (NAMED.to_csv().replace("(0, 1)", "(0, 7)"), r"line 3: column 1 is '\(0, 7\)'"),
        (NAMED.to_csv().replace("(0, 1)", "(0, 0)"), "line 3: an earlier row"),
        (NAMED.to_csv().replace("down", "dwn"), "one for each of 'up'"),
        (NAMED[1:].to_csv(index=False), "8 rows and no state column"),
        (pd.DataFrame(Q[1:]).to_csv(index=False), "a row is missing"),
        (LONG[1:].to_csv(), "no value for state"),
        ("state,action\n0,jump\n", "line 2: action is 'jump'"),
        ("state,value\n0,1\n", "only the values of states"),
    ],
)
def test_bad_tables_are_refused(text, cause):
    with pytest.raises(td.InputError, match=cause):
        read(text)


@settings(max_examples=80)
@given(
    st.sampled_from([NAMED.to_csv(), LONG.to_csv(), pd.DataFrame(Q).to_csv(), pd.Series(POLICY).to_csv(), "1 2\n3 4"]),
    st.lists(st.tuples(st.integers(0, 60), st.text(",;|\t\n\r\"' .-#01qa\0é", max_size=3)), max_size=4),
)
def test_a_damaged_table_gives_numbers_or_a_message(text, edits):
    for place, new in edits:
        text = text[:place] + new + text[place + 1 :]
    with suppress(td.InputError):
        assert read(text).dtype == float
