"""Reading logs as people and programs save them."""

import gzip
import io
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tdlab as td
from tdlab.io import sources
from tdlab.logs.reading import read_log

TEXT = """episode,state,action,reward,next_state,done
1,3,0,0.5,4,0
1,4,1,2,9,1
2,3,1,-1,3,0
2,3,0,1.5,4,0
2,4,1,4,9,1
"""
LOG = pd.read_csv(io.StringIO(TEXT))
TABLE = [[3, 0, 2.5, 2], [4, 1, 3, 2]]  # at gamma 0.5


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(log, **keywords):
    return td.fit(log, 0.5, **keywords).table.to_numpy(object).tolist()


def saved(text):
    Path("log.csv").write_text(text, encoding="utf-8", newline="")
    return "log.csv"


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.csv.gz", lambda f: LOG.to_csv(f)),
        ("a.tsv", lambda f: LOG.to_csv(f, sep="\t", encoding="utf-16")),
        ("a.csv", lambda f: LOG.assign(café="é").to_csv(f, sep=";", decimal=",", encoding="cp1252")),
        ("a.csv", lambda f: Path(f).write_text("Export,,,,,\n\n" + TEXT.replace("\n", "\n,,,,,\n"))),
        ("a.jsonl", lambda f: LOG.to_json(f, orient="records", lines=True)),
        ("a.jsonl.gz", lambda f: LOG.to_json(f, orient="records", lines=True)),
        ("a.parquet", lambda f: LOG.to_parquet(f)),
        ("a.xlsx", lambda f: LOG.to_excel(f, startrow=2, startcol=1)),
        ("a.zip", lambda f: Path(f).write_text(TEXT)),
        ("a.csv", lambda f: Path(f).write_text(TEXT.replace("1\n", "1,\n").replace("\n", "\r"))),
    ],
)
def test_formats(name, save):
    save(name)
    assert table(name) == TABLE


def test_polars():
    polars = pytest.importorskip("polars")
    assert table(polars.read_csv(saved(TEXT))) == table(polars.scan_csv("log.csv")) == TABLE


@pytest.mark.parametrize(
    "log",
    [
        LOG.set_axis(["Ep", "OBS", "a", "r", "sp", "Terminated"], axis=1).iloc[:, ::-1],
        LOG.assign(done=["no", "YES", "false", None, "TRUE"]),
        LOG.assign(next_state=[4, None, 3, 4, None]),
        LOG.assign(next_state=["4", "NA", "3", "4", "NA"]),
        LOG.drop(columns="next_state"),
        LOG.drop(columns="done"),
        LOG.drop(columns=["done", "episode"]),
        LOG.drop(columns=["next_state", "episode"]),
        LOG.drop(columns=["next_state", "done"]).iloc[[2, 0, 3, 1, 4]],
        LOG.drop(columns=["next_state", "done"]).assign(t=[0, 1, 0, 1, 2]).iloc[::-1],
        LOG.drop(columns=["next_state", "done", "episode"]).assign(t=[0, 1, 0, 1, 2]),
        LOG.convert_dtypes(),
    ],
)
def test_layouts(log):
    assert table(log) == table(saved(log.to_csv(index=False))) == TABLE


def test_columns_by_name_or_number():
    log = LOG.set_axis(["user", "page", "offer", "profit", "next_page", "done"], axis=1)
    fit = td.fit(saved("Title\n" + log.to_csv()), state="page", action="offer", reward="profit", done="")
    assert fit.columns == {"state": ["page"], "action": ["offer"], "reward": ["profit"], "next_state": ["next_page"]}
    assert "Not used: user, done" in repr(fit)
    assert table(saved(TEXT.partition("\n")[2]), state=2, action=3, reward=4, done=6) == TABLE


def test_a_state_of_several_columns():
    log = LOG.drop(columns=["state", "next_state"]).assign(state_x="k", state_y=LOG.state)
    listed = LOG.assign(**{name: [["k", state] for state in LOG[name]] for name in ("state", "next_state")})
    for form in log, log.assign(next_state_y=LOG.next_state, next_state_x="k"), listed:
        assert table(form) == [[("k", state), "k", state, *rest] for state, *rest in TABLE]


def test_several_logs_fit_as_one():
    assert table([saved(LOG[:2].to_csv()), LOG[2:].assign(episode=1)]) == TABLE
    with pytest.raises(td.InputError, match="alike"):
        td.fit([LOG, LOG.drop(columns="action")])


@pytest.mark.parametrize("labels", [("007", "7"), ("1.10", "1.1"), ("-07", "-7"), ("+7", "7"), ("NA", "None")])
def test_labels_stay_distinct(labels):
    assert td.fit(saved("s,r,done\n{},1,1\n{},2,1\n".format(*labels))).table.value.tolist() == [1, 2]


def test_continuous_states_with_closing_rows():
    text = "ep,a,r,t,obs_0,obs_1\n7,1,-1,0,0.1,1\n7,,,,0.2,2\n8,0,-1,0,0.3,3\n8,1,-2,1,0.4,4\n8,,,,0.5,5\n"
    log = read_log(saved(text), numeric=True, limit=2)
    assert log.state.tolist() == [[0.1, 1], [0.3, 3], [0.4, 4]]
    assert log.next_state.tolist() == [[0.2, 2], [0.4, 4], [0.5, 5]]
    assert (log.action_labels, log.action.tolist(), log.reward.tolist()) == ([0, 1], [1, 0, 1], [-1, -1, -2])
    assert (log.terminated.tolist(), log.episode.tolist(), log.rows) == ([True, False, False], [0, 1, 1], 5)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2,3,0,1.5,4", "expected 6 cells"),
        ("2,3,0,1.5,4,0,0", "expected 6 cells"),
        ("2,3,0,lots,4,0", "reward is 'lots'"),
        ("2,3,0,,4,0", "reward is empty"),
        ("2,3,0,inf,4,0", "reward is 'inf'"),
        ("2,,0,1.5,4,0", "state is empty"),
        ("2,3,,1.5,4,0", "action is empty"),
        ("2,3,0,1.5,4,2", "done is '2'"),
    ],
)
def test_a_malformed_row_is_named(row, cause):
    with pytest.raises(td.InputError, match=f"line 5: {cause}"):
        td.fit(saved(TEXT.replace("2,3,0,1.5,4,0", row)))


def test_json_lines_read_in_lots(monkeypatch):
    monkeypatch.setattr(sources, "_WHOLE_LINES", re.compile(r"(?s:.{1,2}).*"))
    LOG.to_json("a.jsonl", orient="records", lines=True)
    assert table("a.jsonl") == TABLE
    Path("a.jsonl").write_text('{"s": 1}\n\n\n\n\n{"r": 0.5, "s": 9007199254740993}\n')
    found = sources.read_source("a.jsonl")
    assert found.labels(0)[0] == [1, 2**53 + 1] and (found.cell(0, 1), found.cell(1, 1)) == ("", "0.5")
    assert found.place(1) == "a.jsonl, line 6"


def test_malformed_json_and_frames():
    Path("a.jsonl").write_text('{"s": 1, "r": 1}\n\n{"s": 1, "r": "x"}\n')
    with pytest.raises(td.InputError, match="line 3: r is 'x'"):
        td.fit("a.jsonl")
    for bad in '{"s": 1}, {"s": 2}', '{"s": 1}], [{"s": 2}', '{"s": [1\n2]}', "7":
        Path("a.jsonl").write_text(f'{{"s": 1, "r": 1}}\n\n{bad}\n')
        with pytest.raises(td.InputError, match="line 3: JSON Lines needs"):
            td.fit("a.jsonl")
    with pytest.raises(td.InputError, match="row 2: reward is empty"):
        td.fit(LOG.assign(reward=[1, np.nan, 1, 1, 1]))


QUOTED = re.sub(r"[^,\n]+", r'"\g<0>"', TEXT)


def test_dialects():
    for text in TEXT, TEXT.replace("\n", "\r\n"), TEXT.replace(",", ";").rstrip(), QUOTED, QUOTED.replace(",", ", "):
        assert table(saved(text)) == TABLE


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(30, 110), st.text(',;\t\n\r" .+-#019ex\0é', max_size=3)), max_size=3), st.booleans()
)
@example([(46, "\t03")], False)
@example([(37, "\r")], True)
def test_a_damaged_log_loses_no_row_or_is_refused(edits, quoted):
    text = QUOTED if quoted else TEXT
    for place, new in edits:
        text = text[:place] + new + text[place + 1 :]
    with suppress(td.InputError):
        assert (
            td.fit(saved(text)).rows >= sum(any(map(str.isalnum, line)) for line in text.split("\n")) - 1 or '"' in text
        )


def test_a_large_log_reads_the_same_zipped_and_under_a_title(tmp_path):
    rng = np.random.default_rng(0)
    columns = {name: rng.integers(1000, 1020, 60_000) for name in ("state", "action", "reward", "next_state")}
    frame = pd.DataFrame(columns).assign(done=1)
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(f"March\n\n{frame.to_csv(index=False)}".encode(), 1))
    assert td.fit(tmp_path / "log.csv.gz").table.equals(td.fit(frame).table)


def test_a_header_with_no_usual_name_is_still_listed(tmp_path):
    (tmp_path / "crm.csv").write_text("Report\n\nCustomer;Segment;Offer;Profit\n1;new;email;10\n1;old;none;5\n")
    with pytest.raises(td.InputError, match="it has 'Customer', 'Segment', 'Offer', 'Profit'"):
        td.fit(tmp_path / "crm.csv")
    notes = " ".join(td.fit(tmp_path / "crm.csv", state=2, reward=4).notes)
    assert "--action" in notes and "--episode" in notes
