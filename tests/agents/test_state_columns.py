"""Tables and CSV files have a column for each state variable, and can be read back."""

from collections import namedtuple
from itertools import product

import numpy as np
import pandas as pd
import pytest

import tdlab as td
from tdlab.cli import main
from tdlab.envs.columns import split_text
from tdlab.envs.loaders.table_files import read_table

CELLS = list(product(range(3), ["low", "high"]))


def model(names=None):
    """One step, from any state. Going pays the state's number, and staying pays 2.5."""
    labels = [namedtuple("State", names)(*cell) for cell in CELLS] if names else CELLS
    state, action = np.divmod(np.arange(12), 2)
    outcomes = state, action, np.ones(12), state, np.where(action, state, 2.5), np.ones(12, bool)
    env = td.MDP(
        outcomes, states=6, actions=2, start=np.full(6, 1 / 6), state_labels=labels, action_labels=["stay", "go"]
    )
    env.variables = names
    return env


@pytest.mark.parametrize(
    ("names", "headings"),
    [
        (None, ["state_0", "state_1"]),
        (("stock", "regime"), ["stock", "regime"]),
        (("Value", "action"), ["state_Value", "state_action"]),
        (("state", "state_state"), ["state_state_state", "state_state"]),
        (("v", "q_1"), ["v", "q_1"]),
        (("s", "a"), ["s", "a"]),
        (("stay", "go"), ["stay", "go"]),
    ],
)
def test_each_variable_has_a_column_and_the_file_reads_back(names, headings, tmp_path):
    best = td.solve(env := model(names))
    assert list(best.table) == ["state", *headings, "action", "value", "q:stay", "q:go"]
    assert list(best.table[headings].itertuples(index=False)) == best.table["state"].tolist() == CELLS
    assert best.table["action"].tolist() == ["stay"] * 3 + ["go"] * 3
    best.to_csv(path := tmp_path / "best.csv")
    assert read_table(path, env).tolist() == [[2.5, state] for state in range(6)]
    assert read_table(path, env, "policy").tolist() == [0, 0, 0, 1, 1, 1]


def test_the_variables_alone_name_the_states_of_a_file(tmp_path):
    env, path = model(("stock", "regime")), tmp_path / "rule.csv"
    rule = td.solve(env).table[["regime", "action", "stock"]][::-1]
    rule.to_csv(path, index=False)
    assert read_table(path, env).tolist() == [0, 0, 0, 1, 1, 1]
    rule.replace({"stock": {1: 9}}).to_csv(path, index=False)
    with pytest.raises(td.InputError, match=r"line 4.*no state with these values of 'stock', 'regime'"):
        read_table(path, env)


def test_a_grid_has_rows_and_columns_and_plain_states_have_nothing_more():
    assert td.QLearning("cliff").table.set_index(["row", "column"]).loc[(3, 0), "state"] == (3, 0)
    assert list(td.solve("driving-home").table)[:2] == ["state", "action"]


def test_the_names_outlive_saving(tmp_path):
    td.QLearning(model(("stock", "regime"))).save(tmp_path / "agent.npz")
    assert list(td.load(tmp_path / "agent.npz").table)[:3] == ["state", "stock", "regime"]


def test_a_fit_uses_the_names_of_the_log_and_its_table_is_a_policy_file(tmp_path):
    rows = [(*cell, action, reward) for n, cell in enumerate(CELLS) for action, reward in [("stay", 2.5), ("go", n)]]
    log = pd.DataFrame(rows, columns=["low", "p", "action", "reward"]).assign(terminated=True)
    fit = td.fit(log, state=["low", "p"], bootstrap=20)
    assert list(fit.table) == ["state", "state_low", "p", "action", "value", "count", "estimate", "low", "high"]
    for table in fit.table, fit.action_values:
        assert list(zip(table["state_low"], table["p"], strict=True)) == table["state"].tolist()
    fit.to_csv(tmp_path / "fit.csv")
    assert read_table(tmp_path / "fit.csv", model()).tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize(("names", "headings"), [(None, ["state_0", "state_1"]), (("a", "b"), ["a", "b"])])
def test_a_fit_of_an_agents_log_has_the_agents_columns(names, headings, tmp_path):
    log = td.QLearning(model(names), seed=0).record(100, path := tmp_path / "log.csv")
    for source in log, path:
        assert list(td.fit(source).table)[:4] == ["state", *headings, "action"]


def test_tuples_that_a_log_holds_as_text_are_taken_apart_but_never_run():
    assert split_text(["(1, 'a')", "(2, 'b')"]) == {"state_0": (1, 2), "state_1": ("a", "b")}
    assert split_text(["State(stock=3, regime='low')"]) == {"stock": (3,), "regime": ("low",)}
    for labels in ["(1, exit())"], ["exit()"], ["(1, 2)", "end"], ["(1, 2)", "(1, 2, 3)"], ["open (late)"], [1]:
        assert split_text(labels) == {}


def test_a_simulators_table_need_not_list_what_was_never_reached(tmp_path, caplog):
    def step(state, action, rng):
        return (state.day + 1, state.stock + action), float(action), state.day == 1

    env, path = td.Simulator(step, start=(0, 0), states={"day": 3, "stock": 3}, actions=2, gamma=1), tmp_path / "t.csv"
    table = td.solve(env).table
    table.to_csv(path, index=False)
    q = read_table(path, env)
    assert q[[0, 3, 4]].tolist() == [[1, 2], [0, 1], [0, 1]] and not caplog.text
    assert read_table(path, env, "policy")[[0, 3, 4]].tolist() == [1, 1, 1]
    table[:2].to_csv(path, index=False)
    assert read_table(path, env)[4].tolist() == [0, 0] and "leaves out 1 of the states" in caplog.text
    with pytest.raises(td.InputError, match=r"no action for state State\(day=1, stock=1\)"):
        read_table(path, env, "policy")


def test_the_command_lists_variables_and_checks_what_it_wrote(tmp_path, capsys):
    main(["solve", "blackjack", "--csv", path := str(tmp_path / "best.csv")])
    assert capsys.readouterr().out.splitlines()[1].split() == ["player", "dealer", "ace", "action", "value"]
    main(["check", path, "blackjack"])
    assert "is optimal" in capsys.readouterr().out
