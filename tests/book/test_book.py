"""The book's figures against its printed and plotted values, at reduced run counts.

Values read off a plot are good to about 2% of its axis; the tolerances add a few standard errors to that.
"""

import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tdlab.book import RECIPES
from tdlab.cli import main


def data(name, **counts):
    figure, table = RECIPES[name](**counts)
    plt.close(figure)
    return table


def test_the_grid_worlds():
    assert data("3.2").loc[0].tolist() == approx([3.3, 8.8, 4.4, 5.3, 1.5], abs=0.05)
    assert data("3.5").loc[0].tolist() == approx([22.0, 24.4, 22.0, 19.4, 17.5], abs=0.05)
    top_rows = data("4.1").query("state < 4").groupby("sweeps")["value"].agg(list)
    assert top_rows[3] == approx([0, -2.4, -2.9, -3.0], abs=0.05)
    assert top_rows[10] == approx([0, -6.1, -8.4, -9.0], abs=0.05)
    assert top_rows[np.inf] == approx([0, -14, -20, -22])


def test_the_examples_worked_by_hand():
    trip = data("example-6.1")
    assert trip["TD"].tolist() == [40, 35, 40, 43, 43, 43]
    assert trip["Monte Carlo"].tolist() == [43] * 6
    assert data("example-6.4").to_dict("list") == {"state": ["A", "B"], "td": [0.75, 0.75], "monte-carlo": [0, 0.75]}


def test_the_random_walk():
    last = data("example-6.2").query("episode == 100").set_index(["method", "alpha"])["rms_error"]
    assert last["td"].tolist() == approx([0.035, 0.055, 0.07], abs=0.012)
    assert last["monte-carlo"][[0.01, 0.02, 0.03]].between(0.075 - 0.012, 0.095 + 0.012).all()
    assert last["monte-carlo"][0.04] > last["monte-carlo"][0.03]  # and above the plotted range, as the manual says
    batch = data("6.2").query("episodes in (25, 50, 100)")["rms_error"]
    assert batch.tolist() == approx([0.075, 0.11, 0.047, 0.078, 0.035, 0.053], abs=0.02)


def test_the_cliff():
    late = data("example-6.6", runs=100).query("episode > 400").groupby("method")["return"].mean()
    assert late.to_dict() == approx({"sarsa": -25, "q-learning": -48}, abs=5)
    table = data("6.3", runs=200, long_run=2).query("stage == 'interim'").set_index(["method", "alpha"])["return"]
    places = [("expected-sarsa", 1), ("sarsa", 0.9), ("q-learning", 0.9)]
    assert table[places].tolist() == approx([-44, -69, -73], abs=5)
    assert sorted(table[:, 0.1]) == approx([-150, -140, -134], abs=5)


def test_the_dyna_maze():
    lengths = data("8.2").set_index(["planning", "episode"])["length"]
    assert lengths[50, 4] < 20 < lengths[5, 3]
    assert lengths[5, 8] < 20 < lengths[0, 12]


def test_importance_sampling_in_blackjack():
    errors = data("5.3", runs=25).set_index(["sampling", "episodes"])["squared_error"]
    assert errors["weighted"].max() == approx(0.6, abs=0.3)
    assert 3 <= errors["weighted"].idxmax() <= 32
    assert (
        errors["ordinary"].loc[:10].max() > 2 * errors["weighted"].max()
    )  # its heavy tail needs all 100 runs to pass 5
    assert (errors[:, 1000] < 0.05).all()


def test_the_windy_grid():
    windy = data("example-6.5").query("world == 'windy'")
    assert len(windy) == approx(170, abs=40)  # one run, in the book too
    assert windy["steps"].min() >= 15  # the shortest path
    assert 17.05 - 1 < windy["steps"].tail(30).mean() < 2 * 17.05  # the best 0.1-greedy policy takes 17.05 on average


def test_maximization_bias():
    left = data("6.5", runs=2000).set_index(["method", "episode"])["left"]
    assert [left["Q-learning"].max(), *left["Q-learning"][[100, 300]]] == approx([94, 47, 12], abs=5)
    assert left["Double Q-learning"][[1, 100, 300]].tolist() == approx([50, 10, 7], abs=5)


def test_state_aggregation():
    limit = [-0.8301, -0.6516, -0.4661, -0.2791, -0.0867, 0.0928, 0.2791, 0.4661, 0.6516, 0.8301]
    table = data("9.1")
    assert table["Monte Carlo"][::100].tolist() == approx(limit, abs=0.05)
    assert table["share_of_time"][499] == approx(0.0137, rel=0.05)
    fixed_point = [-0.6932, -0.4805, -0.3033, -0.1458, -0.0009, 0.1224, 0.2497, 0.3881, 0.5437, 0.7305]
    table = data("9.2", runs=24)
    assert table["TD"][:1000:100].tolist() == approx(fixed_point, abs=0.05)
    assert table.groupby("n")["rms_error"].min()[[1, 2, 4, 8]].tolist() == approx([0.353, 0.305, 0.29, 0.3], abs=0.03)


def test_the_mountain_car():
    late = data("10.2", runs=8).query("episode > 450").groupby("alpha")["length"].mean()
    assert late.tolist() == approx([135, 125, 117], rel=0.1)
    early = data("12.10", runs=4).groupby("lam")["length"].min()
    assert [early[0], early[0.96]] == approx([228, 180], rel=0.1)


def test_access_control():
    table = data("10.5")
    assert 2.65 < table["gain"][0] <= 2.747642  # the book's policy earns 2.7439, and accepting all 2.18
    assert table.query("priority == 8 and 0 < free_servers < 8")["accept"].all()


def test_bairds_expected_updates():
    for name, method, weights in [
        ("11.2", "Semi-gradient DP", [114.4337] * 6 + [6.85, 335.0012]),
        ("11.5", "Expected TDC", [2.1353] * 6 + [6.6281, -2.338]),
    ]:
        table = data(name)
        assert table[(table.method == method) & (table.step == 1000)]["value"].tolist() == approx(weights, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "by", "lowest"),
    [
        ("7.2", "n", {1: 0.347, 2: 0.28, 4: 0.267, 8: 0.279, 16: 0.313, 32: 0.36}),
        ("12.6", "lam", {0: 0.346, 0.4: 0.275, 0.8: 0.264, 0.9: 0.292, 0.95: 0.335}),
        ("12.8", "lam", {0: 0.346, 0.4: 0.275, 0.8: 0.256, 0.9: 0.279, 0.95: 0.317}),
    ],
)
def test_the_best_errors_on_the_long_walk(name, by, lowest):
    table = data(name, runs=48)
    table = table[table.method.str.endswith("traces")] if "method" in table else table
    assert table.groupby(by)["rms_error"].min()[list(lowest)].to_dict() == approx(lowest, abs=0.025)


def test_the_command_lists_draws_and_shows_its_source(tmp_path, capsys):
    assert main(["book", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["figures"]) == 26
    assert main(["book", "6.4", "--out", str(tmp_path)]) == 0
    assert pd.read_csv(tmp_path / "example-6.4.csv")["td"].tolist() == [0.75, 0.75]
    assert plt.imread(tmp_path / "example-6.4.png").std() > 0
    assert main(["book", "7.2", "--source"]) == 0
    assert "def early_error" in capsys.readouterr().out
    assert main(["book", "6.33"]) == 2
    assert "did you mean '6.3'" in capsys.readouterr().err


def test_the_changing_mazes():
    blocked = data("8.4", runs=400).set_index(["method", "step"])["total_reward"]
    after = blocked[:, 3000] - blocked[:, 1000]
    assert 21 < after["Dyna-Q"] < 35 and after["Dyna-Q+"] > 2 * after["Dyna-Q"]
    shortcut = data("8.5", runs=20).set_index(["method", "step"])["total_reward"]
    steps_per_episode = 1000 / (shortcut[:, 6000] - shortcut[:, 5000])
    assert 10 < steps_per_episode["Dyna-Q+"] < 16 < steps_per_episode["Dyna-Q"]  # the ways are 10 and 16 steps long


def test_prioritized_sweeping_needs_fewer_updates():
    updates = data("example-8.4", runs=3, sizes=2).set_index(["method", "states"])["updates"]
    assert (updates["Dyna-Q"] > 2 * updates["prioritized sweeping"]).all()
