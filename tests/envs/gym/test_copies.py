"""Pauses in a user's environment, and the copies of it that evaluations and sweeps use."""

import copy
import pickle
import random
import threading
import types

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.utils import EzPickle
from scipy import stats

import tdlab as td

EXPLORE = {"alpha": 1, "epsilon": 1, "seed": 0}
SWEEP = {"episodes": 5, "alpha": 0.5, "epsilon": 0.5}


class Base(gymnasium.Env):
    observation_space = action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}


class Restless:
    def __repr__(self):
        return str(random.random())


class Walk(Base):
    """Eight steps long. It keeps its place where no attribute shows it, beside one that never looks the same twice."""

    def __init__(self):
        place = [0]
        self.noise = [Restless()]
        self.move = lambda to: place.append(to(place.pop())) or place[0]

    def reset(self, *, seed=None, options=None):
        self.move(lambda place: 0)
        return super().reset(seed=seed)

    def step(self, action):
        return 0, 1.0, self.move(lambda place: place + 1) == 8, False, {}


def lengths(agent):
    return agent.history["steps"].tolist()


def test_no_episode_is_cut_by_a_pause_or_an_evaluation():
    env = Walk()
    agent = td.QLearning(env, **EXPLORE).learn(4000, until_stable=4000)
    for _ in range(16):
        assert td.evaluate(agent.learn(1), 2).mean == 8
    assert lengths(agent) == [8] * 502
    env.reset()
    assert not {"step", "reset"} & {*vars(env)}


@pytest.mark.parametrize(
    "meddle",
    [
        lambda env: env.reset(),
        lambda env: env.step(0),
        lambda env: env.unwrapped.step(0),
        lambda env: td.QLearning(env, **EXPLORE).learn(3),
    ],
)
def test_any_use_between_two_calls_of_learn_is_noticed(meddle):
    env = wrappers.TimeLimit(Walk(), 100)
    agent = td.QLearning(env, **EXPLORE).learn(3)
    meddle(env)
    assert lengths(agent.learn(episodes=2)) == [3, 8]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_the_users_copy_of_a_paused_environment_is_separate(duplicate):
    env = gymnasium.make("Taxi-v4", fickle_passenger=True).unwrapped
    agent = td.QLearning(env, **EXPLORE).learn(3)
    state, twin = env.s, duplicate(env)
    assert len({twin.reset(seed=seed)[0] for seed in range(5)}) > 1
    assert env.s == state
    assert agent.learn(3).episodes == 0


def test_a_copied_agent_goes_on_with_its_episode():
    agent = td.QLearning(Walk(), **EXPLORE).learn(3)
    assert lengths(copy.deepcopy(agent).learn(episodes=1)) == lengths(agent.learn(episodes=1)) == [8]


def test_a_paused_environment_is_still_its_own_class():
    env = gymnasium.make("CliffWalking-v1")
    td.QLearning(wrappers.TransformReward(env, abs), **EXPLORE).learn(3)
    assert td.make(env).model is not None


def test_a_wrapper_may_lift_a_time_limit():
    class Patient(gymnasium.Wrapper):
        def step(self, action):
            return *self.env.step(action)[:3], False, {}

    assert lengths(td.QLearning(Patient(wrappers.TimeLimit(Walk(), 3)), **EXPLORE).learn(16)) == [8, 8]


class Prize(Base, EzPickle):
    def __init__(self, locked=False):
        EzPickle.__init__(self, locked)
        self.prize, self.box = 1.0, types.SimpleNamespace(bonus=0, lock=threading.Lock() if locked else None)

    def step(self, action):
        return 1, self.prize + self.box.bonus, True, False, {}


@pytest.mark.parametrize("locked", [False, True])
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_setting_made_after_the_constructor_is_kept(locked, jobs):
    env = wrappers.TimeLimit(Prize(locked), 5)
    env.unwrapped.prize = 5.0
    assert td.evaluate(td.QLearning(env, **EXPLORE).learn(10), 3).mean == 5
    assert td.sweep(td.QLearning, env, seeds=2, jobs=jobs, **SWEEP).runs.mean_return.tolist() == [5, 5]


def test_a_setting_that_no_copy_can_hold_is_evaluated_in_place_and_refused_in_a_sweep():
    env = Prize(locked=True)
    env.box.bonus = 2
    assert td.evaluate(td.QLearning(env, **EXPLORE).learn(10), 3).mean == 3
    with pytest.raises(td.InputError, match=r"cannot be copied.*pass a function"):
        td.sweep(td.QLearning, env, seeds=2, **SWEEP)


def test_a_wrappers_lambda_reads_the_copy():
    core = Walk()
    env = wrappers.TransformReward(core, lambda reward: core.move(int))
    assert td.evaluate(td.QLearning(env, **EXPLORE).learn(3), 2).mean == sum(range(9))


SHARED = np.random.default_rng(0)


class Noisy(Base):
    of_the_class = random.Random(0)

    def __init__(self, held, draw):
        self.held, self.draw = held, draw

    def step(self, action):
        return 1, self.draw(self), True, False, {}


def noisy_wrapper():
    rng = np.random.default_rng(0)
    return wrappers.TransformReward(Prize(), lambda reward: rng.normal())


NOISY = {
    "generator": lambda: Noisy(np.random.default_rng(0), lambda env: env.held.normal()),
    "legacy": lambda: Noisy(np.random.RandomState(0), lambda env: env.held.normal()),
    "python": lambda: Noisy(random.Random(0).gauss, lambda env: env.held()),
    "scipy": lambda: Noisy(stats.norm(), lambda env: env.held.rvs()),
    "nested": lambda: Noisy({"a": [types.SimpleNamespace(b=random.Random(0))]}, lambda env: env.held["a"][0].b.gauss()),
    "class": lambda: Noisy(None, lambda env: env.of_the_class.gauss()),
    "module": lambda: Noisy(None, lambda env: SHARED.normal()),
    "global": lambda: Noisy(random.seed(0), lambda env: random.gauss()),
    "wrapper": noisy_wrapper,
}


@pytest.mark.parametrize("kind", NOISY)
def test_every_run_and_evaluation_has_its_own_noise(kind):
    def returns(env, jobs):
        return td.sweep(td.QLearning, env, seeds=6, jobs=jobs, **SWEEP).runs.mean_return.tolist()

    for env in NOISY[kind](), NOISY[kind]:
        assert len(set(alone := returns(env, 1))) == 6
        assert returns(env, 1) == alone
    agent = td.QLearning(NOISY[kind](), **EXPLORE).learn(2)
    first, again, other = (td.evaluate(agent, 5, seed=seed).returns for seed in (1, 1, 2))
    assert (first == again).all()
    assert len({*first, *other}) == 10


def test_workers_draw_what_one_process_does():
    envs = [make() for make in NOISY.values()] + list(NOISY.values())
    alone, shared = (td.sweep(td.QLearning, envs, seeds=3, jobs=jobs, **SWEEP).runs.mean_return for jobs in (1, 2))
    assert alone.tolist() == shared.tolist()


def test_the_users_generators_are_left_as_they_were():
    agent = td.QLearning(NOISY["module"](), **EXPLORE)
    before = SHARED.bit_generator.state, random.getstate(), Noisy.of_the_class.getstate()
    td.evaluate(agent, 3)
    td.sweep(td.QLearning, NOISY["module"], seeds=2, jobs=1, **SWEEP)
    assert (SHARED.bit_generator.state, random.getstate(), Noisy.of_the_class.getstate()) == before
