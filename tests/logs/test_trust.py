"""Intervals, rivals and given policies, against known truth."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import tdlab as td
from benchmarks import intervals
from tdlab.cli import main


def sales(rows=4000, seed=0):
    """One decision in each of 200 situations. A coupon earns 1 more than anything else, under noise of 10."""
    rng = np.random.default_rng(seed)
    action = rng.choice(["none", "email", "coupon"], rows)
    reward = rng.normal(1.0 * (action == "coupon"), 10)
    return pd.DataFrame({"state": rng.integers(200, size=rows), "action": action, "reward": reward, "done": 1})


@pytest.mark.parametrize("family", intervals.SIZES, ids=lambda family: family.__name__)
def test_intervals_hold_the_recommended_policys_true_value(family):
    found = np.array([intervals.trial(family, intervals.SIZES[family][0], seed) for seed in range(20)])
    headline, states, wider, wider_in_states, error, table_error = found.mean(axis=0)
    assert headline >= 0.85 and states >= 0.9 and max(wider, wider_in_states) <= 2
    assert abs(error) < table_error / 3


def test_an_estimate_lies_inside_its_interval_and_the_values_stay():
    plain, table = td.fit(sales()).table, td.fit(sales(), bootstrap=20).table
    assert table[plain.columns].equals(plain)
    assert ((table["low"] < table["estimate"]) & (table["estimate"] < table["high"])).all()


def test_a_simple_rival_is_named():
    fit = td.fit(sales(40_000))
    assert fit.rivals.set_index("action")["value"].to_dict() == approx({"none": 0, "email": 0, "coupon": 1}, abs=0.3)
    assert fit.score.value < 0.9 < fit.start_value and "Always coupon" in str(fit)
    assert fit.gain.value == approx(fit.score.value - fit.behaviour_value)
    assert "Always" not in str(td.fit(sales().assign(reward=lambda log: (log.action == "email") == log.state % 2)))


def test_without_chance_the_score_is_exact():
    score = td.fit(td.QLearning("tiny", epsilon=1, seed=0).record(300), 1).score
    assert score[:3] == approx((7, 7, 7))


def test_a_fixed_policy_has_the_usual_interval():
    log = sales().assign(state=0)
    coupons = log.query("action == 'coupon'")["reward"]
    for policy in "coupon", {0: "coupon"}, lambda state: "coupon":
        value, low, high, support = td.fit(log, policy=policy).score
        assert (value, support) == approx((coupons.mean(), 1))
        assert high - value == approx(value - low) == approx(1.96 * coupons.sem(), rel=0.01)


def test_where_the_log_does_not_support_a_policy_it_says_so():
    rows = [("a", "go", 1, "b", 0), ("a", "stop", 0, "", 1), ("b", "stop", 4, "", 1)] * 10
    log = pd.DataFrame(rows, columns=["state", "action", "reward", "next_state", "done"]).iloc[[0, 2, 1] * 10]
    fit = td.fit(log, 0.5, policy="go")
    assert (fit.score.value, fit.score.support) == approx((3, 2 / 3))
    assert fit.table["count"].tolist() == [10, 0] and "for 67% of its steps" in str(fit)
    with pytest.raises(td.InputError, match="none of the log's actions"):
        td.fit(log, policy="Go")


def test_the_command_scores_a_file_or_a_function(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sales().to_csv("log.csv")
    Path("rule.py").write_text("def rule(state):\n    return 'coupon' if state < 100 else 'none'\n")
    Path("rule.csv").write_text(
        "state,action\n" + "".join(f"{s},{'coupon' if s < 100 else 'none'}\n" for s in range(200))
    )
    expected = td.fit(sales(), policy=lambda state: "coupon" if state < 100 else "none").score
    for policy in "rule.py:rule", "rule.csv":
        assert main(["fit", "log.csv", "--policy", policy, "--json", "--errors", "errors.csv"]) == 0
        assert json.loads(capsys.readouterr().out)["score"] == approx(expected._asdict())


def test_act_and_td_errors():
    log = pd.DataFrame(
        {"x": [0, 0, 0, 0], "y": list("abab"), "action": list("gggh"), "reward": [1, 2, 3, 6], "done": [0, 1] * 2}
    )
    fit = td.fit(log, 0.5, state=["x", "y"])
    assert fit.act((0, "b")) == fit.act([0.0, "b"]) == fit.act(log.iloc[1]) == "h"
    assert fit.errors["error"].tolist() == [-1, 0, 1, 0]
    assert td.fit(log, 0.5, "td", state=["x", "y"]).errors["error"].tolist() == [-1, -2, 1, 2]
    assert td.fit(log, 0.5, "sarsa", state=["x", "y"]).errors["error"].tolist() == [-2, 0, 2, 0]
    with pytest.raises(td.InputError, match="never acts in state"):
        fit.act((1, "b"))


def test_a_loop_in_part_of_the_log_gives_no_infinite_score():
    rows = [("b", -1, "bay", 0)] * 3 + [("a", 5, "out", 1)] * 10 + [("a", -1, "bay", 0)] * 2
    log = pd.DataFrame(rows, columns=["action", "reward", "next_state", "done"]).assign(state="bay")
    for seed in range(5):
        assert (score := td.fit(log, 1, seed=seed).score) is None or np.isfinite(score).all()


def test_memory_follows_the_rows():
    """20,000 states and as many actions, of which one state offers 5,000."""
    size, hub = 20_000, np.arange(5000)
    rest = pd.DataFrame({"state": range(1, size), "action": range(1, size), "reward": range(1, size), "next_state": 0})
    offers = pd.DataFrame({"state": 0, "action": hub, "reward": -0.99 * hub, "next_state": hub + 1})
    tracemalloc.start()
    fit = td.fit(pd.concat([offers.assign(done=0), rest.assign(done=1)]), 1)
    assert (fit.act(0), fit.table["value"][0]) == (4999, approx(5000 - 0.99 * 4999)) and str(fit)
    assert tracemalloc.get_traced_memory()[1] < 100e6
    tracemalloc.stop()


def test_a_log_that_stops_does_not_make_ends_look_commoner():
    """Half of all tries end. Of those that go on, one in two has no next row."""
    log = pd.DataFrame({"episode": [0, 1, 1, 2], "state": "s", "reward": 1, "terminated": [1, 0, 1, 0]})
    assert td.fit(log, 1).table["value"].item() == approx(2)
