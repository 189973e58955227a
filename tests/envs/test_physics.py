"""Each compiled twin moves as Gymnasium's own environment does, and stands in only for the real thing."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control import MountainCarEnv
from gymnasium.wrappers import TimeLimit, TransformReward

import tdlab as td
from tdlab.engine.runs import RUN
from tdlab.engine.worlds.callbacks import RESET
from tdlab.envs.builtin.classic_control import Physics
from tdlab.jit import bind

REACH = {"MountainCar-v0": [1.3, 0.07], "CartPole-v1": [2.6, 3, 0.23, 3], "Acrobot-v1": [np.pi, np.pi, 12, 28]}
CAR = {"min_position": -1, "max_position": 0.5, "max_speed": 0.05, "goal_position": 0.3, "goal_velocity": 0.02}
POLE = {"gravity": 3, "masspole": 0.3, "total_mass": 2, "length": 0.8, "force_mag": 7, "tau": 0.05, "x_threshold": 2}
LINKS = {"LINK_LENGTH_1": 1.3, "LINK_MASS_1": 0.8, "LINK_MASS_2": 1.2, "LINK_COM_POS_1": 0.4, "LINK_COM_POS_2": 0.7}
CHANGES = [
    *((name, {}) for name in REACH),
    ("MountainCar-v0", CAR | {"force": 0.003, "gravity": 0.004}),
    ("CartPole-v1", POLE | {"theta_threshold_radians": 0.1}),
    ("CartPole-v1", {"kinematics_integrator": "semi-implicit", "_sutton_barto_reward": True, "polemass_length": 0.2}),
    ("Acrobot-v1", LINKS | {"LINK_MOI": 1.5, "dt": 0.1, "MAX_VEL_1": 5, "MAX_VEL_2": 9, "AVAIL_TORQUE": [-2, 0.5, 3]}),
    ("Acrobot-v1", {"book_or_nips": "nips"}),
]


def one_step(pinned, place: int, action: int):
    world, runs = pinned[0]
    return world.step(runs[0], place, action, 0)


def twin(name, **changes):
    """Gymnasium's environment, the twin's state, and a function that steps the twin."""
    env = gymnasium.make(name)
    vars(env.unwrapped).update(changes)
    hidden, seen = np.zeros(4), np.zeros(env.observation_space.shape)
    compiled = bind(one_step, Physics(td.make(env).laws, hidden), np.zeros(1, RUN))

    def step(action):
        _, reward, terminated = compiled(seen.ctypes.data, action)
        return seen.copy(), reward, terminated

    return env.unwrapped, hidden, step


@pytest.mark.parametrize(("name", "changes"), CHANGES)
def test_a_step_from_any_state_is_gymnasiums(name, changes):
    (env, hidden, step), rng, ends = twin(name, **changes), np.random.default_rng(0), set()
    for state in rng.uniform(-1, 1, (500, len(REACH[name]))) * REACH[name]:
        env.reset()
        env.state = hidden[: len(state)] = state
        action = int(rng.integers(env.action_space.n))
        (seen, *outcome), (expected, reward, terminated, _, _) = step(action), env.step(action)
        assert outcome == [reward, terminated]
        np.testing.assert_allclose(hidden[: len(state)], env.state, rtol=1e-9, atol=1e-9)
        np.testing.assert_allclose(seen, expected, rtol=2e-7, atol=1e-9)
        assert (seen == seen.astype(np.float32)).all()
        ends.add(terminated)
    assert ends == {False, True}


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("MountainCar-v0", [-0.6, 0, 0, 0], [-0.4, 0, 0, 0]), ("CartPole-v1", -0.05, 0.05), ("Acrobot-v1", -0.1, 0.1)],
)
def test_starts_are_uniform_over_the_documented_box(name, low, high):
    _, hidden, step = twin(name)
    starts = [step(RESET) and hidden.copy() for _ in range(10_000)]
    quartiles = np.linspace(np.broadcast_to(low, 4), high, 5)
    np.testing.assert_allclose(np.quantile(starts, np.linspace(0, 1, 5), axis=0), quartiles, atol=0.005)


def test_torque_noise_spans_what_gymnasium_gives_for_its_extremes():
    env, hidden, step = twin("Acrobot-v1", torque_noise_max=1.0)
    env.torque_noise_max, spins, extremes = 0, [], []
    for _ in range(2000):
        hidden[:] = 0
        spins.append(step(1)[0][5])
    for action in 0, 2:  # torques of -1 and 1
        env.state = np.zeros(4)
        extremes.append(env.step(action)[0][5])
    assert [min(spins), max(spins)] == pytest.approx(extremes, rel=0.02)


class Heavier(MountainCarEnv):
    pass


def patched():
    env = gymnasium.make("MountainCar-v0")
    env.unwrapped.step = env.unwrapped.step
    return env


@pytest.mark.parametrize("build", [Heavier, patched, lambda: TransformReward(gymnasium.make("CartPole-v1"), abs)])
def test_anything_that_may_differ_is_stepped_in_python(build):
    assert td.make(build()).route.startswith("stepped in Python")


def test_a_time_limit_keeps_the_twin_and_binds():
    agent = td.Sarsa(TimeLimit(gymnasium.make("MountainCar-v0"), 7), alpha=0.5, epsilon=0.1, seed=0).learn(episodes=3)
    assert agent.env.route.startswith("compiled")
    assert agent.history["steps"].tolist() == [7, 7, 7]
