"""Linear features against tables, formulas and the book's fixed points."""

import itertools

import gymnasium
import matplotlib.pyplot as plt
import numpy as np
import pytest
from models import random_model, uncompiled

import tdlab as td
from tdlab.cli import main

BOOK = {"alpha": 0.3, "epsilon": 0.2, "seed": 0}
MC_LIMIT = [-0.8301, -0.6516, -0.4661, -0.2791, -0.0867, 0.0928, 0.2791, 0.4661, 0.6516, 0.8301]
TD_LIMIT = [-0.6932, -0.4805, -0.3033, -0.1458, -0.0009, 0.1224, 0.2497, 0.3881, 0.5437, 0.7305]


def encode(features, points, low, high):
    encoding = features.within(np.array(low, float), np.array(high, float)).encoding()
    return encoding.encode(np.array(points, float))


@pytest.mark.parametrize(
    ("method", "keywords"),
    [
        (td.QLearning, {}),
        (td.QLearning, {"double": True}),
        (td.Sarsa, {"n": 3}),
        *((td.Sarsa, {"lam": 0.8, "trace": trace}) for trace in ("accumulating", "replacing", "dutch")),
    ],
)
def test_one_hot_features_are_the_table(method, keywords):
    table = method(random_model(), q0=0.5, **BOOK, **keywords).learn(2000)
    linear = method(random_model(), q0=0.5, features=td.Linear(np.eye(6)), **BOOK, **keywords).learn(2000)
    assert (linear.q == table.q).all()
    assert linear.history.equals(table.history)


@pytest.mark.parametrize(
    ("method", "keywords", "limit"),
    [
        (td.MonteCarlo, {"policy": "random", "alpha": "linear(1e-4, 0, steps=3e7)"}, MC_LIMIT),
        (td.TD, {"alpha": "linear(1e-3, 0, steps=3e7)"}, TD_LIMIT),
        (td.TD, {"solver": "lstd"}, TD_LIMIT),
    ],
)
def test_the_fixed_points_of_figures_9_1_and_9_2(method, keywords, limit):
    agent = method("random-walk-1000", features=td.Aggregate(10), seed=0, **keywords).learn(30_000_000)
    np.testing.assert_allclose(agent.weights, limit, atol=0.015)
    assert (agent.v[:1000].reshape(10, 100) == agent.weights[:, None]).all()


def test_baird_diverges_with_its_cause_and_cure():
    agent = td.TD("baird", alpha=0.01, seed=0)
    with pytest.raises(td.Diverged, match=r"off-policy.*tdc"):
        agent.learn(1_000_000)
    assert np.isfinite(agent.weights).all()


def test_tdc_on_baird_reaches_figure_11_5():
    agent = td.TD("baird", solver="tdc", alpha=0.005, beta=0.05, seed=0)
    assert np.sqrt(np.mean(agent.v**2)) == pytest.approx(5.3184, abs=1e-4)
    # Steps a hundredth as long, and a hundred times as many, follow the expected update.
    agent = td.TD("baird", solver="tdc", alpha=5e-5, beta=5e-4, seed=0).learn(100_000)
    np.testing.assert_allclose(agent.weights, [2.1353] * 6 + [6.6281, -2.3380], atol=0.25)
    assert np.sqrt(np.mean(agent.v**2)) == pytest.approx(1.9355, abs=0.1)


def test_the_cure_works_with_no_other_settings():
    assert abs(td.TD("baird", solver="tdc", seed=0).learn(100_000).v).max() < 3


def test_the_upper_bound_is_in_the_last_bin():
    points = np.linspace(0, 1e-8, 5, dtype=np.float32)[:, None]
    assert encode(td.Aggregate(4), points, [0], [1e-8])["feature"].ravel().tolist() == [0, 1, 2, 3, 3]


def test_every_tiling_stays_active_out_of_range():
    at, past, low, lower = encode(td.Tiles(8, 4), [[1, 1], [7, 1e300], [0, 0], [-3, -1e300]], [0, 0], [1, 1])
    assert (at == past).all()
    assert (low == lower).all()
    assert (at["feature"] // 25).tolist() == list(range(8))
    assert (at["amount"] == 1).all()


def test_tilings_are_offset_by_odd_numbers():
    points = np.random.default_rng(0).random((200, 2))
    tiles = np.floor(points[:, None] * [4, 6] + np.outer(range(8), [1, 3]) % 8 / 8)
    expected = 35 * np.arange(8) + tiles @ [7, 1]
    assert (encode(td.Tiles(8, (4, 6)), points, [0, 0], [1, 1])["feature"] == expected).all()


@pytest.mark.parametrize("dimensions", [3, 40])
def test_hashing_spreads_tiles_evenly(dimensions):
    points = np.random.default_rng(0).random((20_000, dimensions))
    features = encode(td.Tiles(4, 1000, 400), points, [0] * dimensions, [1] * dimensions)["feature"]
    assert (features // 100 == np.arange(4)).all()
    assert np.bincount(features.ravel(), minlength=400).var() < 1.3 * 200  # by chance, about the mean


def test_fourier_features_are_cosines():
    points, c = np.random.default_rng(0).random((20, 2)), np.array(list(itertools.product(range(4), repeat=2)))[:, ::-1]
    expected = np.cos(np.pi * points @ c.T) / np.sqrt(np.maximum(np.linalg.norm(c, axis=1), 1))
    found = encode(td.Fourier(3), points * [2, 5] + [-1, 0], [-1, 0], [1, 5])
    np.testing.assert_allclose(found["amount"], expected, atol=1e-12)


def car(**keywords):
    return td.Sarsa("MountainCar-v0", **{"features": td.Tiles(8, 8)} | BOOK | keywords)


def test_alpha_is_the_share_of_the_error_that_one_update_removes():
    agent = car(q0=2, gamma=0.5)
    assert agent.update([-1, 0], 2, -5, [0.4, 0.05], False) == -6
    np.testing.assert_allclose(agent.values([[-1, 0], [0.4, 0.05]]), [[2, 2, 2 - 0.3 * 6], [2, 2, 2]])
    assert agent.act([-1, 0], greedy=True) == 0


def test_resuming_and_evaluating_change_nothing(tmp_path):
    whole, agent = car().learn(900), car()
    for steps in 0, 199, 1, 2, 698:
        agent.learn(steps).save(tmp_path / "a.npz")
        agent = td.load(tmp_path / "a.npz")
        assert td.evaluate(agent, 2, max_steps=20).mean == -20
    assert agent.weights.tobytes() == whole.weights.tobytes()


def test_a_sweep_gives_each_seed_its_own_run():
    settings = {"features": td.Tiles(8, 8), "alpha": 0.3, "epsilon": 0.2}
    study = td.sweep("sarsa", "MountainCar-v0", seeds=[3, 4], episodes=400, jobs=1, **settings)
    assert study.runs["steps"].tolist() == [car(seed=seed).learn(episodes=400).steps for seed in (3, 4)]


def drift(state, action, rng):
    """Four steps from 0 to the end, each paying its action."""
    return (state[0] + 0.25,), float(action), state[0] >= 0.75


def line():
    return td.Simulator(drift, start=lambda rng: (0.25 * rng.random(),), states=[(0, 1)], actions=2, gamma=1)


class Drift(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = np.float32([0.25 * self.np_random.random()])
        return self.x, {}

    def step(self, action):
        self.x[:], reward, terminated = drift(self.x.tolist(), action, None)  # the same array every time
        return self.x, reward, terminated, False, {}


MIDDLES, DRIFT_Q = [[0.1], [0.4], [0.6], [0.9]], [[3, 4], [2, 3], [1, 2], [0, 1]]


@pytest.mark.parametrize("build", [line, Drift])
def test_your_own_continuous_problem_is_solved(build):
    agent = td.QLearning(build(), features=td.Aggregate(4), gamma=1, **BOOK).learn(10_000)
    assert agent.env.route.startswith("compiled" if build is line else "stepped in Python")
    np.testing.assert_allclose(agent.values(MIDDLES), DRIFT_Q, atol=1e-6)
    assert build is line or td.evaluate(agent, 10).mean == 4


@pytest.mark.parametrize("states", [[(1, 0)], [(0, 1), 5], [(0, 1, 2)], [(0, np.nan)]])
def test_bad_bounds_of_a_simulator_are_refused(states):
    with pytest.raises(td.InputError, match="states needs"):
        td.Simulator(drift, start=(0.0,), states=states, actions=2)


def test_a_matrix_comes_back_from_its_file(tmp_path):
    whole, agent = (td.QLearning(random_model(), features=td.Linear(np.tri(6)), **BOOK) for _ in range(2))
    agent.learn(50).save(tmp_path / "a.npz")
    agent = td.load(tmp_path / "a.npz").learn(50)
    assert (agent.weights == whole.learn(100).weights).all()
    assert agent.settings.features == td.Linear(np.tri(6)) != td.Linear(np.eye(6))


def quarters(state):
    x = np.zeros(4)
    x[min(int(4 * state[0]), 3)] = 1
    return x


def test_a_function_gives_the_same_run_compiled_or_not(tmp_path):
    compiled, plain = (
        td.QLearning(line(), features=td.Linear(function), **BOOK).learn(10_000)
        for function in (quarters, uncompiled(quarters))
    )
    assert compiled.settings.features.code.obstacle is None
    assert "cannot be compiled" in plain.settings.features.code.obstacle
    assert (compiled.weights == plain.weights).all()
    np.testing.assert_allclose(plain.values(MIDDLES), DRIFT_Q, atol=1e-6)
    compiled.save(tmp_path / "a.npz")
    with pytest.raises(td.InputError, match="features="):
        td.load(tmp_path / "a.npz", line())
    assert (td.load(tmp_path / "a.npz", line(), quarters).weights == compiled.weights).all()


def test_an_exception_in_the_function_arrives_as_itself_and_spoils_nothing():
    functions = {"f": quarters}
    agent = td.QLearning(line(), features=td.Linear(lambda state: functions["f"](state)), **BOOK).learn(10_000)
    for steps in range(1, 6):
        functions["f"] = lambda state: 1 / 0
        with pytest.raises(ZeroDivisionError):
            agent.learn(100)
        functions["f"] = quarters
        np.testing.assert_allclose(agent.learn(steps).values(MIDDLES), DRIFT_Q, atol=1e-6)


def fussy(state):
    if state[0] > 1:
        raise KeyError("past the end")
    return quarters(state)


def test_an_exception_in_a_compiled_function_arrives_too():
    with pytest.raises(KeyError, match="past the end"):
        td.QLearning(line(), features=td.Linear(fussy), **BOOK).learn(100)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"features": "tyles"}, "features"),
        ({"features": 3}, "features must be"),
        ({"features": "tiles(0)"}, "tilings"),
        ({"features": td.Tiles(8, (2, 3, 4))}, "each of 2 dimensions"),
        ({"features": td.Tiles(low=(0, 0), high=(1, 0))}, "dimension 1"),
        ({"features": td.Fourier(1000)}, "cosines"),
        ({"features": td.Linear(np.eye(3))}, "must be a function"),
        (
            {"features": "fourier", "lam": 0.5, "trace": "replacing"},
            "trace has no meaning here: replacing traces need features of 0 and 1",
        ),
        ({"features": "mlp(batch=8)", "lam": 0.5}, "batch has no meaning with lam"),
        ({"features": "mlp", "lam": 0.5, "trace": "dutch"}, "linear in their weights"),
        ({"features": "mlp", "lam": 0.5, "trace": "replacing"}, "features of 0 and 1"),
        ({"features": "mlp(bits=16)"}, "32 or 64"),
        ({"features": "fourier", "alpha": "1/n"}, "alpha cannot"),
        ({"planning": 3}, "planning cannot"),
        ({"solver": "tdc"}, "solver"),
    ],
)
def test_nonsense_is_refused_by_name(keywords, message):
    with pytest.raises(td.InputError, match=message):
        car(**keywords)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda agent: agent.q,
        lambda agent: agent.table,
        lambda agent: agent.states,
        lambda agent: agent.explain(),
        lambda agent: agent.learn(10, until_stable=5),
        lambda agent: agent.act([0, np.nan]),
        lambda agent: agent.values([0.1, 0.2]),
        lambda agent: agent.plot(dims=(0, 2)),
        lambda agent: agent.plot(dims=(1, 1)),
        lambda agent: agent.values(3),
        lambda agent: agent.plot(at=[0]),
    ],
)
def test_what_continuous_states_cannot_do_is_refused(misuse):
    with pytest.raises(td.InputError):
        misuse(car())


def test_the_picture_puts_each_state_in_its_place():
    agent = car(features=td.Aggregate(2), alpha=1)
    agent.update([0.5, -0.05], 2, 5, [0, 0], True)
    values, actions, _ = agent.plot().axes
    assert (values.get_xlabel(), values.get_ylabel()) == ("position", "velocity")
    assert values.images[0].get_extent() == pytest.approx([-1.2, 0.6, -0.07, 0.07])
    assert values.images[0].get_array()[::119, ::119].tolist() == [[0, 5], [0, 0]]
    assert len(np.unique(actions.images[0].get_array().reshape(-1, 4), axis=0)) == 2  # that action, and ties
    values, _ = agent.plot(dims=0, at=[0, -0.05]).axes
    assert values.lines[0].get_ydata()[::119].tolist() == [0, 5]
    plt.close("all")


@pytest.mark.parametrize(
    "line",
    [
        "train Pendulum-v1",
        "solve CartPole-v1",
        "train MountainCar-v0 --method sarsa --alpha 0.3 --epsilon 0.2 --steps 0 --csv a.csv",
    ],
)
def test_the_command_refuses_in_one_line(line, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(line.split()) != 0
    out, error = capsys.readouterr()
    assert (out, error.count("\n")) == ("", 1)
    assert line.split()[1] in error
