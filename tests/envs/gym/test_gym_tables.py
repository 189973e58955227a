"""Models read from Gymnasium agree with it, and are read only where its table is the truth."""

from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text import BlackjackEnv, FrozenLakeEnv
from gymnasium.wrappers import TimeLimit, TransformReward
from scipy.stats import binom

from tdlab.envs.builtin.catalogue import register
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


def test_taxis_labels_say_what_gymnasium_encodes():
    env, theirs = make("Taxi-v4"), gymnasium.make("Taxi-v4").unwrapped
    assert env.state_label(theirs.encode(0, 1, 0, 1)) == "taxi (0, 1), passenger R, to G"
    assert env.state_index("taxi (4, 2), passenger aboard, to Y") == theirs.encode(4, 2, 4, 2)
    assert env.state_index(7) == env.state_index(np.int64(7)) == 7


def assert_drawn_from(counts, trials, probabilities):
    """Each count is within its binomial range, which chance leaves once in a billion."""
    low, high = binom.interval(1 - 1e-9, trials, np.minimum(probabilities, 1))
    assert ((low <= counts) & (counts <= high)).all()


@pytest.mark.parametrize("sab", [False, True])
@pytest.mark.parametrize("natural", [False, True])
def test_blackjacks_outcomes_are_as_frequent_as_gymnasiums(sab, natural):
    theirs, hands = gymnasium.make("Blackjack-v1", sab=sab, natural=natural), 25_000
    env, rng = make(theirs), np.random.default_rng(0)
    starts, seen = np.zeros(env.n_states), Counter()

    def state_of(observation):
        is_natural = sorted(theirs.unwrapped.player) == [1, 10]
        return env.state_index((31, *observation[1:]) if is_natural else observation)

    theirs.reset(seed=0)
    for _ in range(hands):
        state, terminated = state_of(theirs.reset()[0]), False
        starts[state] += 1
        while not terminated:
            action = int(rng.random() < 0.4)
            observation, reward, terminated, *_ = theirs.step(action)
            pair, state = 2 * state + action, state_of(observation)
            seen[pair, state, reward, terminated] += 1

    outcomes = zip(env.pair, env.next_state, env.reward, env.terminated, strict=True)
    counts = np.array([seen.pop(outcome, 0) for outcome in outcomes])
    assert not seen
    trials = np.bincount(env.pair, counts)[env.pair]
    assert_drawn_from(starts, hands, env.start)
    assert_drawn_from(counts, trials, env.probability)

    # Pooled over the dealer's card, a small bias shows too.
    total, _, ace = np.array(env.state_labels)[env.pair // 2].T
    pool = np.unique([total, ace, env.pair % 2, env.reward], axis=1, return_inverse=True)[1]
    expected = np.bincount(pool, trials * env.probability)
    assert (abs(np.bincount(pool, counts) - expected) <= 5 * np.sqrt(expected) + 1).all()


def test_blackjack_is_read_under_its_own_flags_and_limit():
    table = gymnasium.make("Blackjack-v1", natural=True, max_episode_steps=3)
    env = make(table)
    assert (env.name, env.limit, env.gamma, env.reward.max()) == ("Blackjack-v1", 3, 1, 1)
    table.unwrapped.sab = False
    assert make(table).reward.max() == make(BlackjackEnv(natural=True)).reward.max() == 1.5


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


class OwnBlackjack(BlackjackEnv):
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
        (OwnBlackjack(), {}, "class OwnBlackjack"),
        (TransformReward(gymnasium.make("Blackjack-v1"), abs), {}, "TransformReward wrapper"),
        (patched("core"), {}, "step method of its FrozenLakeEnv"),
        (patched("wrapper"), {}, "step method of its TimeLimit"),
        ("Taxi-v4", {"fickle_passenger": True}, "fickle passenger"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_not_used(source, keywords, message):
    env = make(source, **keywords)
    assert env.model is None
    assert message in env.route


@pytest.mark.parametrize(
    "source, keywords, message",
    [
        ("Blackjack-v1", {"mask": True}, "has none to apply"),
        ("FrozenLake-v1", {"success_rate": 1.2}, r"state \(0, 0\), action 'left': probability"),
        ("FrozenLake-v1", {"desc": ["FF", "FG"]}, "no start"),
        ("FrozenLake-v1", {"mask": True}, "has none to apply"),
    ],
)
def test_a_table_that_makes_no_sense_is_refused(source, keywords, message):
    with pytest.raises(InputError, match=message):
        make(source, **keywords)
