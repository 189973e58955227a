"""Models read from Gymnasium agree with it, and are read only where its table is the truth."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.wrappers import TimeLimit, TransformReward

from tdlab.envs.catalogue import register
from tdlab.envs.make import make
from tdlab.errors import InputError


@pytest.mark.parametrize(
    "env_id, keywords, limit, live",
    [
        ("Taxi-v4", {}, 200, 500),
        ("Taxi-v4", {"is_rainy": True}, 200, 500),
        ("FrozenLake-v1", {"success_rate": 1, "reward_schedule": (5, -2, 0)}, 100, 11),
        ("FrozenLake-v1", {"map_name": "8x8", "max_episode_steps": 7}, 7, 53),
        ("CliffWalking-v1", {}, None, 37),
        ("CliffWalkingSlippery-v1", {}, None, 37),
    ],
)
def test_every_outcome_is_gymnasiums(env_id, keywords, limit, live):
    env, theirs = make(env_id, **keywords), gymnasium.make(env_id, **keywords).unwrapped
    assert (env.name, env.limit, env.mask.any(axis=1).sum(), env.masked) == (env_id, limit, live, False)
    np.testing.assert_array_equal(env.start, theirs.initial_state_distrib)
    ours = list(zip(env.probability, env.next_state, env.reward, env.terminated, strict=True))
    for pair in np.flatnonzero(env.mask):
        state, action = divmod(pair, env.n_actions)
        assert ours[env.first[pair] : env.first[pair + 1]] == [entry for entry in theirs.P[state][action] if entry[0]]


def test_taxis_mask_applies_only_on_request():
    env, theirs = make("Taxi-v4", mask=True), gymnasium.make("Taxi-v4").unwrapped
    np.testing.assert_array_equal(env.mask, [theirs.action_mask(state) for state in range(500)])
    assert make("Taxi-v4").reachable.sum() == 400
    assert env.action_label(4) == "pick up"


def test_the_tightest_time_limit_wins():
    assert make(TimeLimit(gymnasium.make("Taxi-v4"), 1000)).limit == 200
    assert make(TimeLimit(gymnasium.make("Taxi-v4"), 10)).limit == 10
    assert make(FrozenLakeEnv()).limit is None


def test_a_wrapped_built_in_takes_the_wrappers_limit_and_is_left_alone():
    register()
    wrapped = gymnasium.make("tdlab/grid-5x5-v0", max_episode_steps=20)
    assert wrapped.unwrapped.continuing
    env = make(wrapped)
    assert (env.limit, env.continuing, wrapped.unwrapped.limit) == (20, False, None)


def test_edits_to_the_live_table_are_read():
    lake = gymnasium.make("FrozenLake-v1")
    lake.unwrapped.P[4][2] = [(1.0, 5, -7, False)]  # into a hole, and the episode goes on
    env = make(lake)
    entry = env.first[4 * 4 + 2]
    assert (env.next_state[entry], env.reward[entry], env.terminated[entry]) == (5, -7, False)


class OwnLake(FrozenLakeEnv):
    pass


def patched(depth):
    env = gymnasium.make("FrozenLake-v1")
    (env.unwrapped if depth == "core" else env).step = lambda action: (0, 1, True, False, {})
    return env


@pytest.mark.parametrize(
    "source, keywords, message",
    [
        (TransformReward(gymnasium.make("Taxi-v4"), lambda reward: 10 * reward), {}, "TransformReward wrapper"),
        (OwnLake(), {}, "class OwnLake"),
        (patched("core"), {}, "step method of its FrozenLakeEnv"),
        (patched("wrapper"), {}, "step method of its TimeLimit"),
        ("CartPole-v1", {}, "cannot use CartPole-v1"),
        ("Taxi-v4", {"fickle_passenger": True}, "fickle passenger"),
        ("FrozenLake-v1", {"success_rate": 1.2}, r"state \(0, 0\), action 'left': probability"),
        ("FrozenLake-v1", {"desc": ["FF", "FG"]}, "no start"),
        ("FrozenLake-v1", {"mask": True}, "has none to apply"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused(source, keywords, message):
    with pytest.raises(InputError, match=message):
        make(source, **keywords)
