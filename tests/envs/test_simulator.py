"""Problems written as plain functions."""

import json
import random
import types

import numpy as np
import pytest
from models import uncompiled

import tdlab as td
from tdlab.cli import main

BOOK = {"alpha": 0.5, "epsilon": 0.2, "seed": 0}
PRIZE = 1.0
GUSTS = [-1, 0, 1]


def clip(x, low, high):
    return min(max(x, low), high)


def drift(state, action, rng):
    x, y = state
    x = clip(x + action + rng.choice(GUSTS, p=[0.2, 0.5, 0.3]), -2, 2)
    y = (y + rng.integers(2) + rng.poisson(0.5)) % 3
    return (x, y), rng.normal(x, 0.1) + rng.uniform(0, 1), rng.random() < 0.05


def drifting(step):
    return td.Simulator(step, start=lambda rng: (0, rng.integers(0, 3)), states=(range(-2, 3), 3), actions=[-1, 1])


def test_compiled_and_python_runs_are_the_same(tmp_path):
    compiled, slow = (td.QLearning(drifting(step), **BOOK).learn(3000) for step in (drift, uncompiled(drift)))
    assert compiled.env.route == "compiled"
    assert "cannot be compiled" in slow.env.route
    np.testing.assert_allclose(compiled.q, slow.q, atol=1e-12)
    assert compiled.act((0, 1), greedy=True) in (-1, 1)

    compiled.save(tmp_path / "a.npz")
    assert (td.load(tmp_path / "a.npz", env=compiled.env).learn(500).q == compiled.learn(500).q).all()
    with pytest.raises(td.InputError, match="your own code"):
        td.load(tmp_path / "a.npz")


def prize():
    return PRIZE


def once(state, action, rng):
    return 0, prize(), True


def test_a_changed_global_or_helper_never_runs_stale(monkeypatch):
    agent = td.QLearning(td.Simulator(once, states=1, actions=1), **BOOK | {"alpha": 1})
    assert agent.learn(5).v[0] == 1
    monkeypatch.setitem(globals(), "PRIZE", 2.0)
    assert agent.learn(5).v[0] == 2
    monkeypatch.setitem(globals(), "prize", eval("lambda: 3"))  # as typed in a REPL, with no source file
    assert agent.learn(5).v[0] == 3
    assert agent.env.route == "compiled"


shop = types.ModuleType("shop")
shop.prize, shop.PRICES = prize, [2.0, 3.0]


def sells(state, action, rng):
    return 0, shop.prize() + shop.PRICES[1], True


def test_helpers_in_the_users_own_modules_compile_too():
    agent = td.QLearning(td.Simulator(sells, states=1, actions=1), **BOOK | {"alpha": 1}).learn(5)
    assert (agent.v[0], agent.env.route) == (4, "compiled")


def test_legal_actions_hold_in_choice_and_target():
    def walk(state, action, rng):
        return state + 1, -1.0 - action, state == 2

    env = td.Simulator(walk, states=3, actions=2, legal=lambda state: [1] if state == 1 else [True, True], gamma=1)
    agent = td.QLearning(env, **BOOK).learn(2000)
    np.testing.assert_allclose(agent.q, [[-4, -5], [-np.inf, -3], [-1, -2]])
    assert td.check(agent).mean == -4


def uses_a_dict(state, action, rng):
    return 0, json.loads("1"), True


def uses_global_randomness(state, action, rng):
    return 0, random.random(), True


@pytest.mark.parametrize(("step", "obstacle"), [(uses_a_dict, "loads"), (uses_global_randomness, "global generator")])
def test_what_cannot_compile_runs_in_python_and_says_why_once(step, obstacle, caplog):
    assert td.QLearning(td.Simulator(step, states=1, actions=1), **BOOK).learn(5).learn(5).v[0] > 0
    (record,) = caplog.records
    assert obstacle in record.getMessage()
    assert "\n" not in record.getMessage()


COSTS = np.array([1.0, 2.0])


def faulty(state, action, rng):
    if state == 1 and rng.random() < 0.01:
        raise RuntimeError("rare trouble")
    if state == 2:
        return 0, COSTS[state], False
    if state == 3:
        return 9, 0.0, False
    return state, np.nan if state == 4 else 1.0, False


@pytest.mark.parametrize(
    ("start", "error", "message"),
    [
        (1, RuntimeError, "rare trouble"),
        (2, IndexError, "index 2 is out of bounds"),
        (3, td.InputError, r"faulty\(3, 0, rng\): state 9 is not in"),
        (4, td.InputError, r"faulty\(4, 0, rng\): the reward must be"),
    ],
)
def test_a_fault_in_compiled_code_arrives_as_it_would_in_python(start, error, message):
    agent = td.QLearning(td.Simulator(faulty, start=start, states=5, actions=1), **BOOK)
    with pytest.raises(error, match=message) as caught:
        agent.learn(100_000)
    assert agent.env.route == "compiled"
    assert error is td.InputError or caught.traceback[-1].name == "faulty"
    assert np.isfinite(agent.q).all()


def test_a_table_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(td.InputError, match=r"1,000,000,000,000 states.*GB"):
        td.Simulator(once, states=(10**6, 10**6), actions=4)


def test_the_command_takes_a_script(tmp_path, capsys):
    (tmp_path / "problem.py").write_text(
        "import tdlab as td\n"
        "def step(state, action, rng):\n    return 0, 3.0 * action, True\n"
        "env = td.Simulator(step, states=1, actions=2)\n"
    )
    assert main(["train", f"{tmp_path}/problem.py:env", "--steps", "5000", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["policy"], report["mean"], report["gap"]) == ([1], 3, 0)
    assert main(["train", f"{tmp_path}/problem.py:enb"]) == 2
    assert "did you mean 'env'" in capsys.readouterr().err


@pytest.mark.parametrize("states", [(0.0, 1.0), [(0, 1)]])
def test_a_state_may_be_one_bare_float(states):
    env = td.Simulator(lambda x, action, rng: (x + 0.25, x, x > 0.7), start=0.125, states=states, actions=1)
    assert (env.reset()[0], env.step(0)[0]) == (0.125, 0.375)
    agent = td.TD(env, features=td.Aggregate(4), alpha=1, gamma=1).learn(episodes=4)
    assert env.compiled and agent.values([0.125]).item() == 0.125 + 0.375 + 0.625 + 0.875


def test_a_script_with_one_environment_needs_no_name(tmp_path):
    (tmp_path / "problem.py").write_text("import tdlab\nmine = tdlab.make('tiny')")
    assert td.make(tmp_path / "problem.py").name == "tiny"
