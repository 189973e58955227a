"""Batch and online fits, against hand calculations, replayed updates and exact solutions."""

import json
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import tdlab as td
from tdlab.cli import main

STEP = ["state", "action", "reward", "next_state", "terminated"]
PREDICTOR = pd.DataFrame({"episode": [1, *range(1, 9)], "state": list("ABBBBBBBB"), "reward": [0, 0, *[1] * 6, 0]})


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def steps(*rows):
    return pd.DataFrame(rows, columns=STEP)


def values(fit):
    return dict(zip(fit.table.state, fit.table.value, strict=True))


@cache
def wandering():
    """Episodes of random play on four states and two actions, with noisy rewards."""
    rng, rows, state = np.random.default_rng(0), [], 0
    while len(rows) < 300 or not rows[-1][-1]:
        action, ends = int(rng.integers(2)), rng.random() < 0.2
        next_state = (state + action + int(rng.integers(2))) % 4
        rows.append((state, action, rng.normal(state - action), next_state, ends))
        state = 0 if ends else next_state
    return steps(*rows)


@pytest.mark.parametrize(("method", "a"), [("td", 0.75), ("monte-carlo", 0), (None, 0.75), ("q", 0.75)])
def test_you_are_the_predictor(method, a):
    assert values(td.fit(PREDICTOR, 1, method)) == approx({"A": a, "B": 0.75})
    counted = PREDICTOR.iloc[[0, 1, 2, 8]].assign(count=[1, 1, 6, 1])
    assert td.fit(counted, 1, method).table.equals(td.fit(PREDICTOR, 1, method).table)


@pytest.mark.parametrize("method", ["td", "sarsa", "q"])
def test_repeated_batch_updates_converge_to_the_fit(method):
    state, action, reward, next_state, ends = (column.to_numpy() for _, column in wandering().items())
    action = action * (method != "td")
    q = np.zeros((4, action.max() + 1))
    for _ in range(2000):
        q_next = q[next_state].max(axis=1) if method == "q" else q[next_state, np.roll(action, -1)]
        np.add.at(q, (state, action), 0.005 * (reward + 0.9 * ~ends * q_next - q[state, action]))
    fit = td.fit(wandering(), 0.9, method)
    assert (fit.table if method == "td" else fit.action_values).value.to_numpy() == approx(q.ravel())
    assert fit.table.value.to_numpy() == approx(q.max(axis=1))


def test_sarsa_without_an_order_averages_over_the_logs_actions():
    log = steps(
        *[("x", "go", 0, "y", 0)] * 2, ("z", "go", 0, "z", 1), ("y", "a", 4, "", 1), *[("y", "b", 0, "", 1)] * 3
    )
    assert values(td.fit(log, 1, "sarsa"))["x"] == approx(1)


@pytest.mark.parametrize(("visits", "value"), [("first", 2), ("every", 1.5)])
def test_visits(visits, value):
    log = steps(("A", "go", 1, "A", 0), ("A", "go", 1, "A", 1), ("A", "go", 50, "A", 0))
    assert values(td.fit(log, 1, "monte-carlo", visits=visits)) == {"A": value}


def test_monte_carlo_discounts_within_each_episode():
    log = pd.DataFrame({"episode": [0] * 5 + [1], "state": range(6), "reward": [1, 2, 4, 8, 16, 7]})
    assert td.fit(log, 0.5, "monte-carlo").table.value.tolist() == [5, 8, 12, 16, 16, 7]


def test_random_taxi_steps_give_the_optimal_policy():
    taxi = td.make("Taxi-v4")
    log = td.QLearning(taxi, epsilon=1.0, seed=0).record(400_000)
    assert log.groupby("episode").size().max() == 200
    policy = np.zeros(taxi.n_states, int)
    for state, action in td.fit(log, 0.95).policy.items():
        policy[taxi.state_index(state)] = taxi.action_index(action)
    assert td.solve(taxi, 0.95, policy=policy).start_value == approx(td.solve(taxi, 0.95).start_value)


def test_a_recorded_file_fits_as_its_frame_does():
    agent = td.QLearning("cliff", epsilon=1.0, seed=0)
    log = agent.record(2000, "log.csv")
    assert (len(log), agent.steps, len(agent.record(0))) == (2000, 2000, 0)
    assert values(td.fit("log.csv")) == approx({str(state): value for state, value in values(td.fit(log)).items()})


def test_an_untried_action_never_wins():
    log = steps(("s", "a", -1, "end", 1), ("s", "b", -2, "end", 1), ("t", "c", 0, "end", 1))
    assert td.fit(log).policy == {"s": "a", "t": "c"}


def test_min_count_bars_a_lucky_action_in_targets_too():
    log = steps(("r", "go", 0, "s", 0), ("s", "lucky", 9, "", 1), *[("s", "sure", 1, "", 1)] * 3)
    fit = td.fit(log, 1, min_count=2)
    assert fit.table.to_numpy().tolist() == [["r", "go", 1, 1], ["s", "sure", 1, 3]]
    assert fit.action_values.value.tolist() == [1, 9, 1]
    assert "In 1 state no action has 2 tries" in " ".join(fit.warnings)


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({}, {}),
        ({"next_state": "s"}, {}),
        ({"next_state": "s", "episode": np.arange(20) // 5}, {}),
        ({"episode": np.arange(20) // 5}, {"limit": 5}),
        ({"episode": np.arange(20) // 5}, {"ends": "cut"}),
        ({"truncated": np.arange(20) % 5 == 4}, {}),
        ({"done": np.arange(20) % 5 == 4, "truncated": np.arange(20) % 5 == 4}, {}),
        ({"done": np.arange(20) % 5 == 4}, {"limit": 5}),
        ({"next_state": ["s"] * 19 + ["new"], "done": 0}, {}),
    ],
)
def test_a_log_that_stops_has_not_ended(columns, settings):
    log = pd.DataFrame({"state": ["s"] * 20, "reward": 1, **columns})
    assert values(td.fit(log, 0.9, **settings)) == approx({"s": 10})


def test_an_unknown_future_is_not_an_escape_from_costs():
    log = steps(("s", "pay", -5, "s", 1), ("s", "stray", -1, "unseen", 0))
    assert td.fit(log).policy == {"s": "pay"}


def test_held_out_value_is_free_of_the_optimism():
    """Every action is worth 0. The best of 10 means of 4 looks like 0.77; held out, the noise is about 0.02."""
    state, action = np.divmod(np.arange(20_000) // 4, 10)
    log = pd.DataFrame({"s": state, "a": action, "r": np.random.default_rng(0).normal(size=20_000), "done": 1})
    fit = td.fit(log)
    assert fit.start_value == approx(0.77, abs=0.1)
    assert (fit.held_out_value, fit.behaviour_value) == approx((0, 0), abs=0.1)
    assert td.fit(log.assign(r=log.a)).held_out_value > 8.5


def test_intervals_resample_whole_episodes():
    """Each of 100 episodes repeats one coin 20 times, so the standard error is 0.05 and not 0.011."""
    episode = np.arange(2000) // 20
    log = pd.DataFrame({"episode": episode, "state": 0, "reward": episode % 2})
    ((low, high),) = td.fit(log, 0, bootstrap=100).table[["low", "high"]].to_numpy()
    assert (low, high) == approx((0.4, 0.6), abs=0.045)


@pytest.mark.parametrize(
    ("log", "gamma", "warning"),
    [
        (steps(("s", "a", 1, "s", 1)), 0.9, "only one state"),
        (steps(("s", "a", 0, "t", 0), ("t", "a", 0, "s", 1)), 0.9, "Every reward is 0"),
        (steps(("s", "a", 0, "t", 0), ("t", "a", 0, "s", 0)), 1, "never reached"),
        (steps(("low", "a", 1, "Low.", 0), ("Low.", "a", 0, "x", 1)), 0.9, "taken as two states"),
        (pd.DataFrame({"state": np.arange(50) / 7, "reward": 1}), 0.9, "continuous"),
    ],
)
def test_degenerate_logs(log, gamma, warning):
    assert warning in repr(td.fit(log, gamma))
    assert not td.fit(wandering()).warnings


def test_a_rewarding_loop_has_no_value():
    with pytest.raises(td.NoFiniteAnswer, match="state s "):
        td.fit(steps(("s", "a", 1, "s", 0)), 1)


def test_an_online_pass_by_hand():
    log = steps(("A", "go", 0, "B", 0), ("B", "go", 4, "", 1), ("A", "go", 0, "B", 0), ("B", "go", 1, "C", 0))
    fit = td.fit(log, 0.5, online=True, alpha=0.5)
    assert fit.errors.error.tolist() == approx([0, 4, 1, np.nan], nan_ok=True)
    assert values(fit) == {"A": 0.5, "B": 2}


def test_an_online_pass_repeats_what_the_recording_agent_learned():
    agent = td.Sarsa("tiny", alpha=0.5, epsilon=0.5, gamma=0.9, seed=0)
    log = agent.record(500)
    while not log.terminated.iloc[-1]:  # the last step's next action would be missing
        log = pd.concat([log, agent.record(1)])
    found = td.fit(log.drop(columns="episode"), 0.9, "sarsa", online=True, alpha=0.5).action_values
    for state, action, value in found[["state", "action", "value"]].to_numpy():
        assert agent.q[agent.env.state_index(state), agent.env.action_index(action)] == approx(value)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"gamma": 2}, "gamma"),
        ({"method": "sarse"}, "did you mean 'sarsa'"),
        ({"alpha": 0.1}, "online"),
        ({"min_cuont": 2}, "did you mean 'min_count'"),
        ({"method": "td", "min_count": 2}, "no meaning"),
        ({"ends": "cut"}, "no meaning"),
        ({"limit": 2}, "an episode has"),
    ],
)
def test_nonsense_is_refused(settings, cause):
    with pytest.raises(td.InputError, match=cause):
        td.fit(wandering(), **settings)


def test_the_command_and_its_files(capsys):
    wandering().replace({"action": {0: "=cut", 1: "keep"}}).to_csv("log.csv", index=False)
    fit = td.fit("log.csv", 0.9)
    assert td.solve(fit.model).v == approx(fit.table.value)
    plt.switch_backend("Agg")
    assert main(["fit", "log.csv", "--gamma=0.9", "--out=p.csv", "--model=m.csv", "--plot=p.png", "--json"]) == 0
    plt.close("all")
    report = json.loads(capsys.readouterr().out)
    assert (report["rows"], report["states"], report["table"]) == (len(wandering()), 4, fit.table.to_dict("records"))
    assert td.solve("m.csv", 0.9).v == approx(fit.table.value)
    assert Path("p.csv").read_text().startswith("state,action,value,count\n")
    assert "'=cut" in Path("p.csv").read_text()
    assert main(["check", "p.csv", "m.csv", "--gamma", "0.9"]) == 0
    assert main(["fit", "log.csv", "--out", "log.csv"]) == 2
