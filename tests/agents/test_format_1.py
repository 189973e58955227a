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
NETWORK = td.MLP((4,), replay=64, batch=4, warm_up=16, target_every=50)
SAVED = {  # each learned for BEFORE steps from seed 3
    "n-step": (td.Sarsa, "cliff", {**BOOK, "n": 4}),
    "monte-carlo": (td.MonteCarlo, "grid-4x4", {"epsilon": 0.2}),
    "traces": (td.Sarsa, "cliff", {**BOOK, "lam": 0.8, "trace": "dutch"}),
    "dyna": (td.QLearning, "cliff", {**BOOK, "planning": 3}),
    "network": (td.QLearning, "CartPole-v1", {"features": NETWORK}),
    "tdc": (td.TD, "baird", {"solver": "tdc"}),
}
REFUSED_TODAY = {"average_reward": True, "lam": 0.6, "exploration": "ucb(3)"}


@pytest.mark.parametrize("name", SAVED)
def test_loading_then_learning_equals_one_unbroken_run(name):
    method, env, keywords = SAVED[name]
    with np.load(FOLDER / f"{name}.npz") as file:
        assert json.loads(file["header"].tobytes())["version"] == 1
    agent = td.load(FOLDER / f"{name}.npz")
    assert (type(agent), agent.steps) == (method, BEFORE)
    whole = method(env, seed=3, **keywords).learn(BEFORE + AFTER)
    assert agent.learn(AFTER).history.equals(whole.history)
    # The files come from one machine, and another may round the last digit differently.
    np.testing.assert_allclose(agent.batch.memory["weights"], whole.batch.memory["weights"], rtol=1e-10)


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
