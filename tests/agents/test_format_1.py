"""Agents that tdlab 0.1.0 saved, each in the middle of an episode, open whole and go on learning."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tdlab as td

FOLDER = Path(__file__).parents[1] / "data" / "format-1" / "agents"
BEFORE, AFTER = 333, 2000  # steps
BOOK = {"alpha": 0.3, "epsilon": 0.2}
NETWORK = {
    "features": td.MLP((4,), replay=64, batch=4, every=8, warm_up=16, target_every=50, norm=False, scale=1, bits=64),
    "alpha": td.LinearDecay(1e-3, 1e-5, steps=200_000),
    "epsilon": td.LinearDecay(1, 0.3, steps=20_000),
}
GAME = {"alpha": td.LinearDecay(0.3, 0.01, steps=2_000_000), "epsilon": 0.3}


def take(heap, n):
    return heap - n, 1.0 if heap == n else 0.0, heap == n


def drift(cells, n):
    return ((cells[0] + n) % 4, cells[1] + 1), 1.0 * (cells[0] == 2), cells[1] == 2


def gust(cells, rng):
    return (rng.integers(4) if rng.random() < 0.3 else cells[0], cells[1]), 0.0, False


NIM = td.Game(take, legal=lambda heap, n: n <= heap, start=range(1, 22), positions=22, actions=[1, 2, 3], players=2)
WALK = td.Game(drift, respond=gust, start=(0, 0), positions=(4, 4), actions=3)
SAVED = {  # each learned for BEFORE steps from seed 3
    "n-step": (td.Sarsa, "cliff", {**BOOK, "n": 4}),
    "monte-carlo": (td.MonteCarlo, "grid-4x4", {"epsilon": 0.2}),
    "traces": (td.Sarsa, "cliff", {**BOOK, "lam": 0.8, "trace": "dutch"}),
    "dyna": (td.QLearning, "cliff", {**BOOK, "planning": 3}),
    "network": (td.QLearning, "CartPole-v1", NETWORK),
    "nim": (td.QLearning, NIM, {**GAME, "n": 3}),
    "ntuple": (td.Sarsa, WALK, {**GAME, "lam": 0.5, "features": td.NTuple([[0], [0, 1]])}),
    "tdc": (td.TD, "baird", {"solver": "tdc"}),
}
REFUSED_TODAY = {"average_reward": True, "lam": 0.6, "exploration": "ucb(3)"}


@pytest.mark.parametrize("name", SAVED)
def test_loading_then_learning_equals_one_unbroken_run(name):
    method, env, keywords = SAVED[name]
    with np.load(FOLDER / f"{name}.npz") as file:
        assert json.loads(file["header"].tobytes())["version"] == 1
    agent = td.load(FOLDER / f"{name}.npz", env if isinstance(env, td.Game) else None)
    assert (type(agent), agent.steps) == (method, BEFORE)
    whole = method(env, seed=3, **keywords).learn(BEFORE + AFTER)
    assert agent.learn(AFTER).history.equals(whole.history)
    # The files come from one machine, and another may round the last digit differently.
    np.testing.assert_allclose(agent.batch.memory["weights"], whole.batch.memory["weights"], rtol=1e-10, atol=1e-15)


def test_a_game_goes_on_as_it_did_when_it_was_saved():
    """The figures are those of tdlab 0.1.0."""
    for name, game, total, episodes in ("nim", NIM, -10.01548707142578, 388), ("ntuple", WALK, 2.3707566, 777):
        agent = td.load(FOLDER / f"{name}.npz", game).learn(AFTER)
        assert (agent.weights.sum(), agent.episodes) == (pytest.approx(total), episodes)


@pytest.mark.parametrize(
    ("name", "env", "keywords"), [("network", "CartPole-v1", {"features": "mlp"}), ("game", WALK, {})]
)
def test_a_sweep_of_a_network_or_a_game_goes_on_with_the_defaults_of_its_day(name, env, keywords, tmp_path):
    old = shutil.copytree(FOLDER.parent / f"{name}-defaults", tmp_path / "old")
    saved = pd.read_csv(old / "runs.csv")[["seed", "steps", "episodes", "mean_return"]]
    next((old / "parts").iterdir()).unlink()
    study = td.sweep(td.QLearning, env, seeds=1, steps=1500, points=2, jobs=1, out=old, **keywords)
    pd.testing.assert_frame_equal(study.runs[saved.columns], saved)


def test_settings_that_are_refused_today_still_open(tmp_path):
    with pytest.raises(td.InputError, match="cannot be combined"):
        td.Sarsa("grid-5x5", **REFUSED_TODAY)
    agent = td.load(FOLDER / "refused.npz").learn(AFTER)
    assert (agent.steps, agent.settings.lam) == (BEFORE + AFTER, 0.6)

    same = {"seeds": [3], "steps": BEFORE + AFTER, "jobs": 1, **REFUSED_TODAY}
    with pytest.raises(td.InputError, match="cannot be combined"):
        td.sweep(td.Sarsa, "grid-5x5", out=tmp_path / "new", **same)
    old = shutil.copytree(FOLDER.parent / "refused", tmp_path / "old")
    assert td.sweep(td.Sarsa, "grid-5x5", out=old, **same).runs["steps"].tolist() == [BEFORE + AFTER]


def roll(state, action, rng):
    return rng.integers(3), rng.normal(action), rng.random() < 0.1


@pytest.mark.parametrize("name", ["lake-defaults", "simulator-defaults"])
def test_a_sweep_on_default_settings_goes_on_with_the_defaults_of_its_day(name, tmp_path):
    env = "FrozenLake-v1" if name == "lake-defaults" else td.Simulator(roll, states=3, actions=3)
    old = shutil.copytree(FOLDER.parent / name, tmp_path / "old")
    saved = pd.read_csv(old / "runs.csv")[["method", "seed", "steps", "episodes", "mean_return"]]
    (old / "parts" / "1-0-1.npz").unlink()
    study = td.sweep(["q-learning", "sarsa", "monte-carlo"], env, seeds=1, steps=3000, points=2, jobs=1, out=old)
    pd.testing.assert_frame_equal(study.runs[saved.columns], saved)
