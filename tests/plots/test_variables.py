"""Pictures over two state variables put each state in its place."""

from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import tdlab as td
from tdlab.cli import main

NAN = np.nan


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def model(cells, names=None, actions=("no", "yes")):
    """One step, from any state. State n is worth n, by action n modulo the number of actions."""
    size = len(cells)
    state, action = np.divmod(np.arange(size * len(actions)), len(actions))
    outcomes = state, action, 1 + 0 * state, state, state - (action != state % len(actions)), state >= 0
    labels = {"state_labels": list(cells), "action_labels": list(actions)}
    env = td.MDP(outcomes, states=size, actions=len(actions), start=np.full(size, 1 / size), **labels)
    env.variables = names
    return env


def cells(ax):
    return ax.images[0].get_array().filled(NAN)


def ticks(labels):
    return [label.get_text() for label in labels]


def test_pairs_are_drawn_over_both_variables_and_missing_states_stay_blank():
    best = td.solve(model([(2, "low"), (2, "high"), (3, "low"), (5, "high")], ("stock", "regime")))
    values, actions = best.plot().axes
    np.testing.assert_array_equal(cells(values), [[0, 2, NAN, NAN], [1, NAN, NAN, 3]])
    assert values.images[0].get_extent() == [1.5, 5.5, -0.5, 1.5]
    assert (values.get_xlabel(), values.get_ylabel()) == ("stock", "regime")
    assert ticks(values.get_yticklabels()) == ["low", "high"]
    no, yes = (patch.get_facecolor() for patch in actions.get_legend().get_patches())
    blank = (0, 0, 0, 0)
    np.testing.assert_allclose(cells(actions), [[no, no, blank, blank], [yes, blank, blank, yes]])
    np.testing.assert_array_equal(cells(best.plot(x=1, y="stock").axes[0]), cells(values).T)


def test_other_variables_are_held_where_the_title_says():
    best = td.solve(model(list(product(range(4), range(3), range(5))), ("a", "b", "c")))
    v = np.arange(60).reshape(4, 3, 5)
    for view, held, expected in [
        ({}, "b = 1", v[:, 1].T),
        ({"at": {"c": 4}}, "c = 4", v[:, :, 4].T),
        ({"x": "c", "y": "b", "at": (3, 0, 0)}, "a = 3", v[3]),
        ({"y": "b", "at": {0: 2}}, "a = 2", v[2]),
    ]:
        figure = best.plot(**view)
        assert figure.get_suptitle().endswith(f", at {held}")
        assert cells(figure.axes[0]).tolist() == expected.tolist()
    (line,) = best.plot(x="c", at={"a": 1, "b": 2}).axes
    assert line.lines[0].get_xydata().tolist() == [[c, v[1, 2, c]] for c in range(5)]


def test_numeric_actions_are_coloured_in_order_of_size():
    prices = [400, 100, 150, 300, 200]
    _, actions = td.solve(model([(n, 0) for n in range(5)], actions=prices)).plot().axes
    actions.figure.canvas.draw()
    assert ticks(actions.child_axes[0].get_yticklabels()) == ["100", "150", "200", "300", "400"]
    assert np.argsort(cells(actions)[0, :, :3] @ [0.3, 0.6, 0.1]).tolist() == np.argsort(prices).tolist()
    _, actions = td.solve(model([(n, 0) for n in range(40)], actions=range(100, 500, 10))).plot().axes
    assert actions.child_axes[0].get_ylim() == (100, 490)


def test_a_grid_keeps_its_arrows_and_a_given_policy_has_no_actions():
    assert len(td.solve("cliff").plot().axes) == 1
    assert td.solve("cliff").plot(x="column", y="row").axes[1].get_ylabel() == "row"
    assert len(td.solve("blackjack", policy="random").plot().axes) == 1


def test_an_agent_shows_ties_and_its_curve():
    agent = td.QLearning(model(list(product(range(2), range(2)))), q0=np.array([[0, 0], [0, 1], [2, 0], [0, 3.0]]))
    values, actions, _ = agent.plot().axes
    assert cells(values).tolist() == [[0, 2], [1, 3]]
    assert len(np.unique(cells(actions).reshape(4, 4), axis=0)) == 3 and "tied" in actions.get_title()


def test_whole_numbers_labels_and_floats_mix():
    states = {"charge": range(1, 4), "regime": ["low", "high"], "price": (0.0, 100.0)}
    env = td.Simulator(lambda s, a, rng: (s, 0.0, True), start=(1, "low", 50.0), states=states, actions=2)
    agent = td.QLearning(env, features=td.Aggregate([3, 2, 2]), alpha=1)
    agent.update((3, "high", 80.0), 1, 5, (1, "low", 0.0), True)
    figure = agent.plot(x="price", y="charge", at={"regime": "high"})
    assert figure.get_suptitle().endswith("at regime = high")
    assert cells(figure.axes[0])[:, ::119].tolist() == [[0, 0], [0, 0], [0, 5]]
    values = agent.plot(dims=(0, 1), at=(1, "low", 90.0)).axes[0]
    assert cells(values).tolist() == [[0, 0, 0], [0, 0, 5]] and ticks(values.get_yticklabels()) == ["low", "high"]


def test_a_fit_on_pairs_shows_values_actions_and_counts():
    log = pd.DataFrame({"u": [0, 0, 1, 1], "w": [5, 5, 5, 6], "action": "go", "reward": [1, 3, 4, 5]})
    log["terminated"] = True
    values, _, counts = td.fit(log, state=["u", "w"]).plot().axes
    np.testing.assert_allclose(cells(values), [[2, 4], [NAN, 5]])
    np.testing.assert_array_equal(cells(counts), [[2, 1], [NAN, 1]])
    fit = td.fit(log, state=["u", "w"], features="aggregate(2)")
    np.testing.assert_allclose(cells(fit.plot(x="w", y="u").axes[0]), [[2, NAN], [4, 5]])


@pytest.mark.parametrize(
    ("view", "message"),
    [
        ({"x": "deeler"}, "did you mean 'dealer'"),
        ({"x": 3}, "x must"),
        ({"x": 1, "y": "dealer"}, "both are dealer"),
        ({"at": {"ace": 2}}, "ace = 2; it takes 0, 1"),
        ({"x": "dealer", "at": {"player": 4, "ace": 1}}, "player = 4, ace = 1"),
        ({"x": "ace", "at": {"ace": 1}}, "both drawn and held"),
        ({"at": 3}, "a whole state or a dict"),
    ],
)
def test_a_bad_view_is_refused(view, message):
    with pytest.raises(td.InputError, match=message):
        td.solve("blackjack").plot(**view)


def test_the_command_takes_a_view_and_refuses_a_bad_one_before_it_learns(tmp_path, capsys):
    path = tmp_path / "best.svg"
    main(["solve", "blackjack", "--plot", str(path), "--x", "dealer", "--y", "0", "--at", "ace=1"])
    assert "at ace = 1" in path.read_text() and capsys.readouterr().out
    for env, message in ("blackjack", "unknown state variable"), ("driving-home", "not tuples"):
        assert main(["train", env, "--plot", str(path), "--x", "stock"]) == 2
        out, err = capsys.readouterr()
        assert not out and message in err
