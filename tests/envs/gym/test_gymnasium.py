"""Gymnasium's contract, users' files, and real environments from other packages."""

import sys
import textwrap
import types

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env

import tdlab as td
from tdlab.cli import main
from tdlab.envs.builtin.catalogue import BUILT_IN

EXPLORE = {"alpha": 1, "epsilon": 1, "seed": 0}
CORRIDOR = """
import gymnasium as gym
from gymnasium import Env, Wrapper

class Corridor(Env):
    observation_space, action_space = gym.spaces.Discrete(24), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 20
        return self.cell, {}

    def action_masks(self):
        return [self.cell > 20, True]

    def step(self, action):
        self.cell = max(20, self.cell + (1 if action else -1))
        return self.cell, -1.0, self.cell == 23, False, {}

class Unused(Wrapper):
    pass
"""


class Shift(gymnasium.Env):
    """Pays 1 a step, and cuts itself off after each of `lengths` in turn, when its mask is empty."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def __init__(self, lengths=(5,)):
        self.lengths, self.sent = list(lengths), []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left, self.lengths = self.lengths[0], self.lengths[1:] + self.lengths[:1]
        return 0, {}

    def action_masks(self):
        return np.array([False, self.left > 0])

    def step(self, action):
        self.sent.append(action)
        self.left -= 1
        return 0, 1.0, False, self.left == 0, {}


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    return tmp_path


def test_it_takes_what_gymnasium_make_takes(here):
    assert td.make("Taxi").name == td.make("gymnasium.envs:Taxi").name == "Taxi-v4"
    assert td.make("tdlab/cliff").name == "cliff"
    assert td.make(gymnasium.spec("FrozenLake-v1"), map_name="8x8").n_states == 64
    assert td.make(EnvSpec("Unregistered-v0", Shift, max_episode_steps=3), mask=True).limit == 3
    (here / "my_corridors.py").write_text(CORRIDOR + "gym.register('MyCorridor-v2', Corridor)")
    try:
        assert td.make("my_corridors:MyCorridor-v2").n_states == 24
    finally:
        del gymnasium.registry["MyCorridor-v2"]
    with pytest.raises(td.InputError, match="cannot import no_such_module"):
        td.make("no_such_module:Taxi-v4")
    with pytest.raises(td.InputError, match="did you mean 'Taxi-v4'"):
        td.make("gymnasium:Taxy-v4")


def test_actions_have_the_types_of_the_spaces_samples():
    env = Shift()
    td.QLearning(env, **EXPLORE).learn(10)
    assert set(map(type, env.sent)) == {type(env.action_space.sample())}


class Legacy(Shift):
    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.np_random = np.random.RandomState(seed)
        return 0, {}

    def step(self, action):
        return 0, self.np_random.randn(), True, False, {}


def test_a_legacy_generator_is_saved_and_resumed(tmp_path):
    td.QLearning(Legacy(), **EXPLORE).learn(3).save(tmp_path / "a.npz")
    resumed = td.load(tmp_path / "a.npz", env=Legacy()).learn(3)
    assert resumed.history.equals(td.QLearning(Legacy(), **EXPLORE).learn(6).history)
    assert resumed.history["return"].nunique() == 6


def test_action_masks_binds_and_may_be_empty_at_the_end():
    env = Shift()
    agent = td.QLearning(td.make(gymnasium.wrappers.TimeLimit(env, 9), mask=True), gamma=0.5, **EXPLORE).learn(100)
    assert set(env.sent) == {1}
    assert agent.q[0].tolist() == [-np.inf, pytest.approx(2)]
    with pytest.raises(td.InputError, match="at least one of 2 actions"):
        td.QLearning(td.make(Shift([0]), mask=True), **EXPLORE).learn(1)


def test_action_masks_lists_each_part_of_a_multidiscrete_action_in_turn():
    env = Shift()
    env.action_space, env.action_masks = spaces.MultiDiscrete([2, 2]), lambda: [False, True, True, True]
    td.QLearning(td.make(env, mask=True), **EXPLORE).learn(100)
    assert set(map(tuple, env.sent)) == {(1, 0), (1, 1)}


@pytest.mark.parametrize(
    ("lengths", "cap", "said"), [([5], None, "5"), ([3, 7], None, "3 to 7"), ([3, 7], 4, "3 to 4"), ([7], 4, "4")]
)
def test_the_cut_off_reported_is_the_real_one(lengths, cap, said):
    result = td.evaluate(td.QLearning(Shift(lengths), **EXPLORE).learn(10), 4, max_steps=cap)
    assert str(result).endswith(f" 4 were cut off after {said} steps.")
    assert result.max_steps == int(said[-1])


def test_the_verdict_gives_the_environments_own_cut_off():
    assert "cut off after 5 steps" in str(td.check(td.QLearning(Shift(), **EXPLORE).learn(10), quiet=True))


@pytest.mark.parametrize("mask", ["true", "false"])
def test_train_finds_the_only_class_and_lists_states_that_occur(here, capsys, mask):
    (here / f"beside_me_{mask}.py").write_text("")
    (here / "problems").mkdir()
    (here / "problems/corridor.py").write_text(f"import beside_me_{mask}" + CORRIDOR)
    assert main(f"train problems/corridor.py --steps 2000 --seed 0 --env-arg mask={mask} --save a.npz".split()) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [row[:2] for row in rows if len(row) == 3 and row[0].isdigit()] == [["20", "1"], ["21", "1"], ["22", "1"]]
    assert np.isinf(td.load("a.npz", td.make("problems/corridor.py", mask=mask == "true")).q[20, 0]) == (mask == "true")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CORRIDOR + "class Other(Corridor): pass", r"several environments \(Corridor, Other\)"),
        ("import gymnasium", "has no environment"),
        (CORRIDOR.replace("def action_masks(self)", "def __init__(self, size)"), "missing.*'size'"),
    ],
)
def test_a_file_with_no_clear_environment_is_refused(here, text, message):
    (here / "a.py").write_text(text)
    with pytest.raises(td.InputError, match=message):
        td.make("a.py")


@pytest.mark.parametrize(("reset", "advice"), [("self, *, seed=None, options=None", "GymV26"), ("self", "GymV21")])
def test_each_version_of_gym_gets_its_own_advice(here, monkeypatch, reset, advice):
    monkeypatch.setitem(sys.modules, "gym", types.SimpleNamespace(Env=type("Env", (), {"__module__": "gym.core"})))
    code = f"""
        import gym
        class Old(gym.Env):
            def reset({reset}): ...
            def step(self, action): ...
    """
    (here / "old.py").write_text(textwrap.dedent(code))
    with pytest.raises(td.InputError, match=advice):
        td.make("old.py")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("source", "keywords"),
    [
        *((name, {}) for name in [*BUILT_IN, "Blackjack-v1", "CartPole-v1", "LunarLander-v3", Shift(), Legacy()]),
        ("Taxi-v4", {"mask": True}),
        ("Taxi-v4", {"fickle_passenger": True, "render_mode": "ansi"}),
        ("cliff", {"render_mode": "ansi"}),
        ("Blackjack-v1", {"render_mode": "rgb_array"}),
        ("CartPole-v1", {"render_mode": "rgb_array"}),
        ("minigrid:MiniGrid-Empty-5x5-v0", {}),
        ("model.csv", {}),
    ],
    ids=str,
)
def test_check_env_passes(here, source, keywords):
    rows = ["state,action,next_state,probability,reward", "a,go,b,1,1", "b,stay,b,1,0", "b,back,a,1,0"]
    (here / "model.csv").write_text("\n".join(rows))
    check_env(td.make(source, **keywords))


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
def test_a_table_is_rendered_as_gymnasium_renders_it(mode):
    own = gymnasium.make("FrozenLake-v1", is_slippery=False, render_mode=mode)
    ours = td.make("FrozenLake-v1", is_slippery=False, render_mode=mode)
    for env in own, ours:
        env.reset()
        env.step(2)
    assert ours.model is not None
    assert np.array_equal(ours.render(), own.render())


def test_a_grid_is_rendered_as_its_map():
    env = td.make("tiny", render_mode="ansi")
    env.reset()
    env.step(env.action_index("right"))
    assert env.render() == "S@.\n...\n..G\n"


class Recorded(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.seeds, self.sent = [], []

    def reset(self, *, seed=None, options=None):
        self.seeds.append(seed)
        return self.env.reset(seed=seed)

    def step(self, action):
        self.sent.append(action)
        return self.env.step(action)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("LunarLander-v3", {"features": "mlp", "seed": 0}), ("minigrid:MiniGrid-Empty-5x5-v0", EXPLORE)],
)
def test_real_environments_have_the_episodes_of_a_plain_loop(name, settings):
    recorded = Recorded(gymnasium.make(name))
    agent = td.QLearning(recorded, **settings)
    del recorded.seeds[:], recorded.sent[:]  # a network's spell of random play
    agent.learn(1200).learn(1).learn(299)
    plain, lengths, returns = gymnasium.make(name), [0], [0.0]
    plain.reset(seed=recorded.seeds[0])
    for action in recorded.sent:
        _, reward, terminated, truncated, _ = plain.step(action)
        lengths[-1] += 1
        returns[-1] += reward
        if terminated or truncated:
            plain.reset()
            lengths, returns = [*lengths, 0], [*returns, 0.0]
    assert len(lengths) > 1
    assert agent.history["steps"].tolist() == lengths[:-1]
    assert agent.history["return"].tolist() == pytest.approx(returns[:-1])


def test_lunar_lander_is_evaluated_and_swept_with_its_own_settings():
    env = gymnasium.make("LunarLander-v3", max_episode_steps=20)
    study = td.sweep(td.QLearning, env, features="mlp", seeds=2, steps=100, jobs=1)
    alone = td.QLearning(env, features="mlp", seed=1).learn(100)
    assert study.runs.mean_return[1] == pytest.approx(alone.history["return"].mean())
    assert td.evaluate(alone, 3).cut_off == 3


def test_minigrid_is_solved_and_saved_with_its_text(tmp_path):
    agent = td.QLearning("minigrid:MiniGrid-Empty-5x5-v0", gamma=0.9, seed=0).learn(10_000)
    agent.save(tmp_path / "a.npz")
    loaded = td.load(tmp_path / "a.npz")
    assert loaded.states[0]["mission"] == "get to the green goal square"
    assert td.evaluate(loaded, 2).mean == pytest.approx(1 - 0.9 * 5 / 100)  # two ahead, a turn, and two ahead
