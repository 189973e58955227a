"""The order of a log's rows, the time between them, and how its episodes end."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import tdlab as td
from tdlab.logs.reading import read_log

DAYS = pd.to_datetime(["2024-01-28", "2024-01-30", "2024-02-02", "2024-01-13", "2024-01-14"])
VISITS = pd.DataFrame(
    {"user_id": [7, 7, 7, 9, 9], "timestamp": DAYS, "state": list("abcbc"), "revenue": [1, 2, 4, 2, 4]}
)
VISITS["done"] = VISITS["state"] == "c"


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def values(log, gamma=0.5, **keywords):
    table = td.fit(log, gamma, **keywords).table
    return dict(zip(table["state"], table["value"], strict=True))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S.%f+01:00",
        "%d/%m/%Y",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M",
        "%b %d, %Y",
        "%Y%m%d",
        "%s",
    ],
)
@pytest.mark.parametrize("rows", [[4, 3, 2, 1, 0], [1, 4, 2, 3, 0]])
def test_timestamps_order_a_log(spelling, rows):
    VISITS.assign(timestamp=[day.strftime(spelling) for day in DAYS]).iloc[rows].to_csv("log.csv", index=False)
    assert values("log.csv") == values("log.csv", step="timestamp") == approx({"a": 3, "b": 4, "c": 4})


def test_dates_that_could_be_either_way_round_are_refused_if_it_matters():
    log = VISITS[:3].assign(timestamp=["01/02/2024", "02/01/2024", "03/03/2024"])
    with pytest.raises(td.InputError, match="day/month or month/day"):
        td.fit(log)
    assert values(log.assign(timestamp=["01/01/2024", "02/01/2024", "03/01/2024"]))["a"] == approx(3)


@pytest.mark.parametrize("method", ["td", "monte-carlo"])
def test_discounting_by_the_time_that_passed(method):
    by_day = {"a": 1 + (2 + 4 / 8) / 4, "b": 2 + 4 / 8, "c": 4}
    assert values(VISITS[:3], method=method, per="day") == approx(by_day)
    assert values(VISITS[:3], 0.25, method=method, per="2 days") == approx(by_day)
    assert values(VISITS[:3].assign(timestamp=[10, 30, 60]), method=method, per=10) == approx(by_day)
    assert values(VISITS, method=method, per="day")["b"] == approx(2 + (4 / 8 + 4 / 2) / 2)
    with pytest.raises(td.InputError, match="plain numbers"):
        td.fit(VISITS.assign(timestamp=range(5)), per="day")


def test_newest_first_with_no_clock():
    plain = VISITS.drop(columns="timestamp")
    chained = plain.assign(next_state=list("bczcz")).drop(columns="done")
    for log in plain, chained, chained.drop(columns="user_id"):
        assert values(log[::-1], method="monte-carlo", **({} if "done" in log else {"ends": "terminal"})) == {
            "a": 3,
            "b": 4,
            "c": 4,
        }
    with pytest.raises(td.InputError, match="the episode's next row begins elsewhere"):
        td.fit(chained.iloc[[1, 0, 2, 3, 4]])


def test_ids_and_nanoseconds_are_never_rounded():
    big = 2**60
    log = pd.DataFrame(
        {"state": [big + 1, big], "reward": [2, 1], "done": [1, 0], "timestamp": [big + 1, big], "episode": 1}
    )
    log["next_state"] = pd.array([None, big + 1], "Int64")
    log.to_parquet("log.parquet")
    log.to_csv("log.csv", index=False)
    for source in log, "log.parquet", "log.csv":
        assert {int(state): value for state, value in values(source).items()} == {big: 2, big + 1: 2}
    with pytest.raises(td.InputError, match="lost its last digits"):
        td.fit(log.astype({"next_state": float}))


def test_rows_whose_action_led_to_their_state():
    log = pd.DataFrame({"episode": [1, 1, 2, 2], "state": ["low", "high", "low", "low"], "reward": [0, 10, 0, 1]})
    taken = ["none", "drill", "none", "video"]
    assert td.fit(log.assign(action=taken), 1, arrivals=True).table.values.tolist() == [["low", "drill", 10, 1]]
    assert td.fit(log.assign(previous_action=taken), 1, action="previous_action").policy == {"low": "drill"}
    with pytest.raises(td.InputError, match="say --arrivals"):
        td.fit(log.assign(last_move=["video", *taken[1:]]), action="last_move")


def walk(lengths, seed=0, ends=lambda state: False):
    """Stretches of a walk on ten states that always begins at 0, each of which stops early where it `ends`."""
    rng, rows = np.random.default_rng(seed), []
    for episode, length in enumerate(lengths):
        state = 0
        for _ in range(length):
            action = rng.integers(2)
            rows.append((episode, state, action, rng.normal(), after := (state + action + rng.integers(3)) % 10))
            if ends(state):
                break
            state = after
    return pd.DataFrame(rows, columns=["episode", "s", "a", "r", "sp"])


@pytest.mark.parametrize("without", [[], ["episode"], ["sp"]])
@pytest.mark.parametrize("lengths", [[20] * 50, np.random.default_rng(1).integers(5, 40, 80)], ids=["fixed", "random"])
def test_ends_at_one_length_or_unrelated_to_the_step_are_cuts(lengths, without):
    assert not read_log(walk(lengths).drop(columns=without)).terminated.any()


@pytest.mark.parametrize("without", [[], ["sp"]])
@pytest.mark.parametrize("chance", [1, 0.6])
def test_ends_tied_to_a_step_are_terminal_beside_a_time_limit(chance, without):
    rng = np.random.default_rng(1)
    log = read_log(walk([12] * 300, ends=lambda state: state == 7 and rng.random() < chance).drop(columns=without))
    assert log.ended[log.lengths < 12].all()
    assert not log.terminated[log.state != 7].any()


def test_a_list_of_transitions_has_no_ends():
    log = walk([500]).drop(columns="episode")
    for rows in log.sample(frac=1, random_state=0), log.sort_values(["s", "a", "sp"]):
        assert values(rows) == approx(values(log))


def test_a_goal_that_shares_its_label_with_other_states():
    rows = [(1, -1, 2), (2, 100, 3), (1, -1, 2), (2, 100, 4), (5, -1, 3), (3, -1, 2), (2, 100, 6)]
    assert values(pd.DataFrame(rows, columns=["s", "r", "sp"]), 1) == approx({1: 99, 2: 100, 3: 99, 5: 98})


def test_where_the_log_cannot_tell_it_is_refused():
    log = pd.DataFrame({"episode": [1, 2, 3], "state": "up", "reward": -7, "next_state": "up"})
    with pytest.raises(td.InputError, match=r"-7 or -70; say --ends terminal .* or --ends cut"):
        td.fit(log, 0.9)
    assert values(log, 0.01) == approx({"up": -7}, rel=0.02)


def test_printed_vectors_are_numbers():
    cells = ["[0.10 0.5]", "array([0.35, 0.5 ], dtype=float32)", "(np.float64(6e-1), -4.)"]
    pd.DataFrame({"obs": cells, "reward": -1, "done": [0, 0, 1]}).to_csv("log.csv", index=False)
    assert read_log("log.csv", numeric=True).state.tolist() == [[0.1, 0.5], [0.35, 0.5], [0.6, -4]]
    pd.DataFrame({"x": ["state,reward", "(0,0),1"]}).to_csv("log.csv", sep="\t", index=False, header=False)
    with pytest.raises(td.InputError, match=r"such as \(0,0\) needs quotes"):
        td.fit("log.csv")
