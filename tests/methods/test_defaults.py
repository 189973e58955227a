"""Runs with no settings, on problems whose optimum is known by hand or is published."""

import gymnasium as gym
import numpy as np
import pytest

import tdlab as td
from tdlab.methods.choices import next_round_number


def patience(factor=1.0, shift=0.0, **keywords):
    """1 now, or 1,000 after 15 steps."""

    def step(waited, wait, rng):
        reward = 1000.0 * (waited == 14) if wait else 1.0
        return (waited + 1) % 15 * wait, factor * reward + shift, False

    return td.Simulator(step, states=15, actions=2, continuing=True, **keywords)


def bus(miles, replace, rng):
    cost, u = 10.075 if replace else 0.002293 * miles, rng.random()
    return min((0 if replace else miles) + (u > 0.3919) + (u > 0.9872), 89), -cost, False


class Lock(gym.Env):
    """Twenty right keys in a row pay 10. A wrong one pays a little, and starts again."""

    observation_space, action_space = gym.spaces.Discrete(20), gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.clock = 0
        return 0, {}

    def step(self, action):
        right = action == self.place**2 % 3
        self.place, self.clock = (self.place + 1) * right, self.clock + 1
        if self.place == 20:
            return 0, 10.0, True, False, {}
        return self.place, 0.001 * (not right), False, self.clock == 50, {}


class Corridor(gym.Env):
    """Pays only at the far end, which takes 35 more steps right than left out of 50."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,), np.float64), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.clock = 0
        return np.zeros(1), {}

    def step(self, action):
        self.place, self.clock = max(self.place + 2 * action - 1, 0), self.clock + 1
        return np.array([self.place / 35]), float(self.place == 35), self.place == 35, self.clock == 50, {}


def survive(x, push, rng):
    x = 1.1 * x + 0.1 * push + 0.01 * rng.normal()
    return x, 1.0, abs(x) > 1


@pytest.mark.parametrize(
    ("step", "keywords", "gamma"),
    [
        (lambda s, a, rng: (s + 1, 1.0 * a, s == 8), {"states": 10}, 1),
        (lambda s, a, rng: (s + a, -1.0, s + a == 9), {"states": 10}, 1),
        (lambda s, a, rng: (s, 1.0, rng.random() < 0.1), {"states": 1}, 1),
        (lambda s, a, rng: (s + a, 1.0 * (s + a == 9), s + a == 9), {"states": 10}, 0.99),
        (lambda s, a, rng: (s, 1.0, False), {"states": 1, "limit": 20}, 0.99),
        (lambda s, a, rng: (s + 1, 1.0, s == 8), {"states": 10, "gamma": 0.5}, 0.5),
        (lambda x, a, rng: (x + 0.1, 1.0, x > 0.8), {"states": (0.0, 1.0), "start": 0.0}, 1),
        (survive, {"states": (-1.0, 1.0), "start": 0.0, "limit": 500, "actions": [-1, 1]}, 0.99),
    ],
    ids=["clock", "costs", "chance", "free delay", "no end", "given", "float clock", "balance"],
)
def test_an_episodic_simulator_gets_the_objective_that_its_owner_would_use(step, keywords, gamma):
    assert td.QLearning(td.Simulator(step, **{"actions": 2} | keywords)).gamma == gamma


def test_a_continuing_simulator_is_learned_solved_and_checked_per_step():
    env = patience()
    agent = td.QLearning(env, seed=0).learn()
    verdict = td.check(agent, quiet=True)
    assert agent.stopped == "done"
    assert verdict.settled
    assert verdict.start_value == td.solve(env).gain == pytest.approx(1000 / 15)
    assert agent.average_reward == pytest.approx(1000 / 15, rel=0.01)
    assert "reward per step" in str(verdict)
    assert td.MonteCarlo(patience(limit=30)).gamma == 0.99


@pytest.mark.parametrize(("factor", "shift"), [(1e6, 0), (1e-6, 0), (1, -1e5)])
def test_units_change_nothing(factor, shift):
    agent = td.QLearning(env := patience(factor, shift, gamma=0.9999), seed=0).learn()
    assert agent.policy.all()
    assert agent.v - shift / 1e-4 == pytest.approx(td.solve(env).v - shift / 1e-4, rel=0.01)


@pytest.mark.parametrize("method", [td.QLearning, td.Sarsa])
def test_practice_reaches_states_that_exploring_never_does(method):
    agent = method(td.Simulator(bus, states=90, actions=2, continuing=True), seed=0).learn(10_000_000)
    assert td.check(agent, quiet=True).start_value == pytest.approx(-0.1682, rel=0.01)


def test_a_trap_does_not_drag_the_average_reward_down():
    def fish(stock, quota, rng):
        left = max(stock - quota, 0)
        return min(left + rng.poisson(0.4 * left * (1 - left / 30)), 30), 1.0 * (stock - left), False

    agent = td.QLearning(td.Simulator(fish, start=15, states=31, actions=9, continuing=True), seed=0).learn(10_000_000)
    verdict = td.check(agent, quiet=True)
    assert verdict.relative_gap < 0.01
    assert agent.average_reward == pytest.approx(verdict.optimal_start_value, rel=0.03)


def test_practice_starts_only_where_a_simulator_has_been():
    def step(state, action, rng):
        assert state % 2 == 0
        return (state + 2 * action) % 10, 1.0 * action, False

    agent = td.QLearning(td.Simulator(step, states=10, actions=2, continuing=True), seed=0).learn(100_000)
    assert agent.history["steps"].sum() < agent.steps / 2
    assert agent.policy[::2].all()


def test_a_rare_reward_is_found_where_states_cannot_be_set():
    assert td.evaluate(td.QLearning(Lock(), seed=0).learn(), 1).mean == 10
    assert td.evaluate(td.QLearning(Corridor(), seed=0).learn(100_000), 1).mean == 1


def test_default_tiles_resolve_the_states_that_occur():
    def tank(level, push, rng):
        level += push + rng.uniform(-0.45, 0.45)
        return level, 1.0 if abs(level - 60) <= 1 else -1.0, False

    agent = td.QLearning(td.Simulator(tank, start=60.0, states=(0.0, 200.0), actions=[-1, 0, 1], limit=20), seed=0)
    assert td.evaluate(agent.learn(5_000_000)).mean > 19.9


@pytest.mark.parametrize("method", [td.Sarsa, td.ExpectedSarsa, td.MonteCarlo])
def test_on_policy_defaults_walk_between_cliffs(method):
    grid = td.GridWorld(["SCCCC..", ".....C.", "CCCC.C.", "...C..G"], gamma=1)
    assert td.check(method(grid, seed=0).learn(5_000_000), quiet=True).start_value == -9


def test_a_run_says_what_stopped_it_and_repeats_from_its_seed(monkeypatch):
    first, second = (td.QLearning("FrozenLake-v1", seed=3).learn() for _ in range(2))
    assert first.stopped == "done"
    assert first.steps == second.steps == next_round_number(first.steps - 1)
    assert np.array_equal(first.q, td.QLearning("FrozenLake-v1", seed=3).learn(first.steps).q)
    assert first.learn(10).stopped == "budget"
    monkeypatch.setattr("tdlab.methods.defaults.until_done", lambda *_: (1000, 5000))
    hurried = td.QLearning("FrozenLake8x8-v1", seed=0).learn()
    assert (hurried.stopped, hurried.steps) == ("cap", 5000)


def test_a_cyclic_schedule_falls_as_a_cube_and_begins_again():
    agent = td.QLearning("cliff", alpha="cycles(0.5, 0.1)", epsilon=0.1, seed=0)
    alphas = agent.explain(5001)["alpha"]
    assert alphas[[0, 500, 1000, 1500, 2000, 3500, 5000]].tolist() == pytest.approx([0.5, 0.15] * 3 + [0.5])


@pytest.mark.parametrize("keywords", [{}, {"alpha": 0.1, "epsilon": 0.1}])
def test_the_curve_of_a_continuing_simulator_runs_to_its_end(keywords):
    agent = td.QLearning(patience(), seed=0, **keywords).learn(5_000_000)
    assert (agent.history["steps"] == 1000).all()
    line = td.plots.plot_history(agent.history, continuing=True).lines[-1]
    assert np.isfinite(line.get_ydata()).all()
    assert line.get_xdata()[-1] == pytest.approx(5_000_000, rel=0.01)


def test_practice_resumes_exactly_from_a_file(tmp_path):
    env = td.Simulator(bus, states=90, actions=2, continuing=True)
    td.QLearning(env, seed=0).learn(33_333).save(tmp_path / "a.npz")
    resumed, whole = td.load(tmp_path / "a.npz", env).learn(66_667), td.QLearning(env, seed=0).learn(100_000)
    assert np.array_equal(resumed.q, whole.q)
    assert str(td.check(resumed, quiet=True)) == str(td.check(whole, quiet=True))
