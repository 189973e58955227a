"""Fits with features, against tables and exact solutions."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tdlab as td
from tdlab.errors import InputError


def random_log(states=5, rows=400):
    rng = np.random.default_rng(0)
    state, next_state = rng.integers(states, size=(2, rows))
    return pd.DataFrame(
        {
            "state": state,
            "action": rng.choice(["left", "right"], rows),
            "reward": rng.normal(-1, 1, rows),
            "next_state": next_state,
            "next_action": rng.choice(["left", "right"], rows),
            "terminated": rng.random(rows) < 0.2,
            "count": rng.integers(1, 4, rows),
        }
    )


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize("method", ["td", "q", "sarsa"])
@pytest.mark.parametrize("features", ["aggregate(5)", td.Linear(lambda point: np.arange(5) == point[0])])
def test_a_feature_for_each_state_reproduces_the_table(features, method, gamma):
    log = random_log().query("state != 2 or action == 'left'")  # an untried action must not win
    log = log.assign(next_action=log.next_action.where(log.next_state != 2, "left"))
    table, fit = td.fit(log, gamma, method).table, td.fit(log, gamma, method, features=features)
    pd.testing.assert_frame_equal(fit.table, table, check_dtype=False, atol=1e-6)
    assert fit.values(table.state) == pytest.approx(table.value, abs=1e-6)
    if method != "td":
        assert [fit.act(state + 0.0) for state in table.state] == table.action.tolist()


@pytest.mark.parametrize("method", ["td", "q"])
def test_a_linear_value_is_recovered(method):
    x, y = np.random.default_rng(0).normal(size=(2, 50))
    log = pd.DataFrame({"x": x, "y": y, "action": 0, "reward": x + 3 * y, "u": x / 2, "v": -y, "terminated": False})
    fit = td.fit(log, 0.5, method, features=td.Linear(lambda point: point), state=["x", "y"], next_state=["u", "v"])
    assert fit.values([[3, 0], [0, 7], [0, 0]]) == pytest.approx([3 / (1 - 0.25), 21 / (1 + 0.5), 0])


def test_lstd_with_many_weights_reproduces_the_table():
    log = random_log(2100, 40_000)
    table = td.fit(log, 0.9, "td").table
    assert td.fit(log, 0.9, "td", features="aggregate(2100)").values(table.state) == pytest.approx(table.value)


def test_tiles_do_not_prefer_what_was_never_tried():
    state = np.linspace(0, 1, 400)
    log = pd.DataFrame({"state": state, "action": state > 0.5, "reward": np.where(state > 0.5, -2, -1), "done": True})
    fit = td.fit(log, features="tiles")
    assert [fit.act(0.1), fit.act(0.44), fit.act(0.56), fit.act(0.9)] == np.repeat(fit.log.action_labels, 2).tolist()


def test_far_from_the_log_there_is_no_value():
    log = pd.DataFrame({"state": [0, 1, 1], "action": list("abb"), "reward": -1, "done": True})
    fit = td.fit(log, features="aggregate")
    assert np.isnan(fit.values(0.5)).all()
    assert fit.act(0.5) == "b"
    for point in [1, 2], np.nan, "a", [[1, 2]]:
        with pytest.raises(InputError, match="point"):
            fit.act(point)


def test_fitted_q_diverges_on_the_example_of_tsitsiklis_and_van_roy():
    """Each sweep multiplies the weight by 6 * gamma / 5."""
    log = pd.DataFrame({"state": [1, 2], "action": 0, "reward": 1, "next_state": 2, "terminated": False})
    features = td.Linear(lambda point: point)
    assert td.fit(log, 0.5, features=features).values(1) == pytest.approx(0.6 / (1 - 0.6))
    with pytest.raises(td.Diverged, match="extrapolate"):
        td.fit(log, 0.95, features=features)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"features": "mlp"}, "mlp"),
        ({"features": 3}, "features must be"),
        ({"features": td.Linear(np.eye(5))}, "function"),
        ({"features": td.Linear(lambda point: [np.nan])}, "finite"),
        ({"features": None, "ridge": 1}, "ridge"),
        ({"ridge": -1}, "ridge"),
        ({"method": "monte-carlo"}, "monte-carlo"),
        ({"min_count": 2}, "min_count"),
        ({"bootstrap": 50}, "bootstrap"),
        ({"online": True}, "online"),
        ({"alpha": 0.1}, "alpha"),
    ],
)
def test_refusals(settings, named):
    with pytest.raises(InputError, match=named):
        td.fit(random_log(), **{"features": "tiles"} | settings)


def test_the_command(tmp_path):
    random_log().to_csv(tmp_path / "log.csv", index=False)
    words = [sys.executable, "-m", "tdlab", "fit", "log.csv", "--features", "fourier(4)", "--ridge", "0"]
    done = subprocess.run([*words, "--json", "--out", "out.csv"], cwd=tmp_path, capture_output=True, check=True)
    report, table = json.loads(done.stdout), td.fit(random_log()).table
    assert (report["rows"], report["states"]) == (400, 5)
    for written in pd.DataFrame(report["table"]), pd.read_csv(tmp_path / "out.csv"):  # five cosines span five states
        assert written.value.tolist() == pytest.approx(table.value)
