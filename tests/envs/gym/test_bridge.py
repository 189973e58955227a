"""Any Gymnasium environment, and the traps of stepping one."""

import _thread
import signal
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv

import tdlab as td

BOOK = {"alpha": 0.5, "epsilon": 0.2, "seed": 0}
TWO, THREE = spaces.Discrete(2), spaces.Discrete(3)


class Script(gymnasium.Env):
    """Shows the given observations in turn, pays 1 a step, ends after the last, and notes what it is sent."""

    def __init__(self, space=THREE, observations=(0, 1, 2), actions=TWO, **overrides):
        self.observation_space, self.action_space = space, actions
        self.observations, self.overrides, self.sent, self.seeds = list(observations), overrides, [], []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seeds.append(seed)
        self.time = 0
        return self.observations[0], self.overrides.get("info", {})

    def step(self, action):
        self.sent.append(action)
        self.time += 1
        if self.overrides.get("fail_at") == len(self.sent):
            raise KeyError("the user's own fault")
        ends = self.time == len(self.observations) - 1
        info = self.overrides.get("info", {})
        return self.observations[self.time], self.overrides.get("reward", 1), ends, False, info


class Lake(FrozenLakeEnv):
    pass


def test_the_python_and_compiled_paths_agree(caplog):
    slow = td.TD(wrappers.TimeLimit(Lake(), 100), alpha=0.5, seed=0).learn(episodes=20_000).history
    fast = td.TD("FrozenLake-v1", alpha=0.5, seed=0).learn(episodes=900_000).history
    for column in "steps", "return":
        assert slow[column].mean() == pytest.approx(fast[column].mean(), abs=4 * slow[column].sem())
    assert [record.getMessage()[:41] for record in caplog.records] == ["Lake is stepped in Python, as its class L"]


def test_it_learns_the_optimum_and_the_verdict_is_simulated():
    agent = td.QLearning(Lake(is_slippery=False), seed=0).learn(50_000)
    assert td.check(agent.q, td.make("FrozenLake-v1", is_slippery=False)).gap == 0
    result = td.check(agent)
    assert (result.mean, result.visited, result.states, result.settled, result.gap) == (1, 11, 16, True, None)


def test_a_reward_wrapper_is_honoured():
    env = wrappers.TransformReward(gymnasium.make("CliffWalking-v1"), lambda reward: 10 * reward)
    assert td.QLearning(env, gamma=1, **BOOK).learn(episodes=500).v[36] == pytest.approx(-130, abs=0.1)


def test_the_fickle_passenger_is_stepped_in_python():
    env = td.make("Taxi-v4", fickle_passenger=True)
    assert env.model is None
    assert "fickle" in env.route


def test_the_tightest_time_limit_holds_and_is_no_end():
    inner = wrappers.TimeLimit(Script(observations=[0] * 50), 5)
    agent = td.QLearning(wrappers.TimeLimit(inner, 1000), gamma=0.9, **BOOK).learn(episodes=500)
    assert set(agent.history["steps"]) == {5}
    assert agent.v[0] == pytest.approx(10)


def test_termination_wins_when_both_flags_are_true():
    agent = td.QLearning(wrappers.TimeLimit(Script(observations=[0, 0]), 1), **BOOK).learn(episodes=100)
    assert agent.v[0] == pytest.approx(1)


def test_offsets_are_kept():
    env = Script(spaces.Discrete(3, start=5), [5, 6, 7], spaces.Discrete(3, start=-1))
    agent = td.QLearning(env, gamma=1, **BOOK).learn(episodes=200)
    assert set(env.sent) == {agent.act(5) for _ in range(300)} == {-1, 0, 1}
    np.testing.assert_allclose(agent.v, [2, 1, 0])
    agent.update(7, -1, 8.0, 7, True)
    assert agent.q[2].tolist() == [4, 0, 0]


@pytest.mark.parametrize(
    ("space", "observation", "states", "row"),
    [
        (spaces.MultiDiscrete([3, 4]), np.array([1, 2]), 12, 6),
        (spaces.MultiDiscrete([[2, 2], [2, 3]], start=[[1, 1], [1, -1]]), np.array([[2, 1], [1, 1]]), 24, 14),
        (spaces.MultiBinary([2, 2]), np.array([[1, 0], [1, 1]], np.int8), 16, 11),
        (spaces.Tuple([spaces.Discrete(32), spaces.Discrete(11), spaces.Discrete(2)]), (13, 2, True), 704, 291),
        (spaces.Dict(z=spaces.Discrete(2), a=spaces.MultiBinary(2)), {"a": np.array([0, 1]), "z": 1}, 8, 5),
        (spaces.Box(-1, 1, (2,), int), np.array([1, -1]), 9, 6),
        (spaces.MultiDiscrete([3, 4]), [1, 2], 12, 6),
    ],
)
def test_each_kind_of_space_is_numbered_in_its_own_order(space, observation, states, row):
    agent = td.QLearning(Script(space, [observation] * 2), **BOOK).learn(episodes=3)
    assert agent.q.shape == (states, 2)
    assert np.flatnonzero(agent.v).tolist() == [row]


def test_actions_may_be_arrays():
    env = Script(actions=spaces.MultiDiscrete([2, 3], start=[1, 0]))
    td.QLearning(env, **BOOK | {"epsilon": 1}).learn(200)
    assert all(map(env.action_space.contains, env.sent))
    assert len(set(map(tuple, env.sent))) == 6


class Counter(gymnasium.Env):
    """Counts up in a space of 256^8 states, changing its one array in place."""

    observation_space, action_space = spaces.Box(0, 255, (8,), np.uint8), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.digits = np.zeros(8, np.uint8)
        return self.digits, {}

    def step(self, action):
        self.digits.view(np.uint64)[0] += 1
        return self.digits, 1.0, self.digits.view(np.uint64)[0] == 5000, False, {}


def test_a_huge_space_gets_rows_as_states_appear_even_if_changed_in_place(tmp_path):
    agent = td.QLearning(Counter(), alpha=1, epsilon=0, gamma=1, seed=0).learn(episodes=2)
    assert agent.v.tolist() == [2] * 4999 + [1, 0]
    assert agent.states[257] == (1, 1, 0, 0, 0, 0, 0, 0)
    agent.save(tmp_path / "a.npz")
    loaded = td.load(tmp_path / "a.npz", env=Counter())
    assert (loaded.learn(episodes=1).q == agent.learn(episodes=1).q).all()
    assert loaded.act(np.full(8, 9, np.uint8)) in (0, 1)


def test_a_mask_is_binding_only_when_asked_for():
    env = Script(actions=spaces.Discrete(3), reward=-1, info={"action_mask": np.array([0, 1, 1])})
    agent = td.QLearning(td.make(env, mask=True), gamma=1, **BOOK).learn(episodes=300)
    assert set(env.sent) == {1, 2}
    assert agent.v[0] == pytest.approx(-2)  # the untried illegal action, at 0, would have given -1
    td.QLearning(env, **BOOK).learn(100)
    assert 0 in env.sent
    with pytest.raises(td.InputError, match="info has no 'action_mask'"):
        td.QLearning(td.make(Script(), mask=True), **BOOK).learn(1)


def test_it_is_seeded_once_with_a_stream_of_its_own():
    env = Script()
    td.QLearning(env, **BOOK).learn(episodes=2).learn(episodes=2)
    assert type(env.seeds[0]) is int
    assert env.seeds[0] != 0
    assert env.seeds[1:] == [None] * 3


def test_splitting_evaluating_and_resuming_change_nothing(tmp_path):
    def fresh():
        return td.QLearning(td.make("Taxi-v4", fickle_passenger=True), **BOOK)

    agent = fresh().learn(333)
    td.evaluate(agent, 3)
    agent.learn(episodes=2).save(tmp_path / "a.npz")
    resumed = td.load(tmp_path / "a.npz")
    assert (resumed.learn(2000 - resumed.steps).q == fresh().learn(2000).q).all()


def test_an_episode_that_somebody_else_disturbed_is_cut_off():
    env = Script(spaces.Discrete(9), range(9))
    agent = td.QLearning(env, alpha=1, epsilon=0, gamma=1, seed=0).learn(3)
    env.reset()
    assert agent.learn(episodes=2).history["steps"].tolist() == [3, 8]


def test_autoreset_adds_no_false_step():
    agent = td.QLearning(wrappers.Autoreset(Script()), **BOOK).learn(episodes=5)
    assert agent.history["return"].tolist() == agent.history["steps"].tolist() == [2] * 5


def test_an_exception_arrives_as_itself_and_the_agent_goes_on():
    agent = td.QLearning(Script(fail_at=4), gamma=1, **BOOK)
    with pytest.raises(KeyError, match="own fault") as caught:
        agent.learn(100)
    assert caught.traceback[-1].name == "step"
    assert agent.steps == 3
    np.testing.assert_allclose(agent.learn(500).v, [2, 1, 0])


def test_ctrl_c_is_heard():
    agent = td.QLearning(Lake(), **BOOK).learn(1)
    for _ in range(10):
        threading.Timer(0.02, _thread.interrupt_main).start()
        with pytest.raises(KeyboardInterrupt):
            agent.learn(10**12)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    before = agent.steps
    assert agent.learn(10).steps == before + 10


class Old(Script):
    def step(self, action):
        return 0, 0, False, {}


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (Script(observations=[0, 3, 0]), r"in step\(\d\): observation 3 is not in Discrete\(3\)"),
        (Script(observations=[0.5, 0]), r"in reset\(\): observation 0.5"),
        (Script(reward=np.nan), "the reward must be a finite number"),
        (Script(reward=None), "the reward must be a number, not None"),
        (Old(), "old Gym interface"),
        (wrappers.TimeLimit(Old(), 5), "old Gym interface"),
    ],
)
def test_bad_steps_are_named_and_leave_the_table_clean(env, message):
    agent = td.QLearning(env, **BOOK)
    with pytest.raises(td.InputError, match=message):
        agent.learn(10)
    assert not agent.q.any()


def test_what_no_table_can_hold_is_refused_with_the_cure():
    with pytest.raises(td.InputError, match="vector environment"):
        td.make(gymnasium.make_vec("FrozenLake-v1", 2))
