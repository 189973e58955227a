"""The finite model as an environment, the built-in ones, and `make`."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pytest import approx

from tdlab.envs.builtin.catalogue import BUILT_IN, register
from tdlab.envs.make import make
from tdlab.envs.mdp import MDP, Outcomes
from tdlab.errors import InputError

# state, action, probability, next state, reward, terminated; state 2 is terminal and state 1 lacks action 0
ROWS = [(1, 1, 1, 0, 5, 0), (0, 0, 0.25, 1, 1, 0), (0, 0, 0.75, 2, 0, 0), (0, 1, 1, 1, -1, 0), (0, 1, 0, 2, 9, 0)]


def model(rows=ROWS, **keywords):
    return MDP(Outcomes(*np.array(rows).T), **({"states": 3, "actions": 2, "start": [1, 0, 0]} | keywords))


def sweep_values(env, over_actions):
    """Dynamic programming in its plainest form."""
    v = np.zeros(env.n_states)
    for _ in range(3000):
        targets = env.probability * (env.reward + env.gamma * ~env.terminated * v[env.next_state])
        v = over_actions(np.bincount(env.pair, targets, env.mask.size).reshape(env.mask.shape), axis=1)
    return v


def test_outcomes_are_sorted_and_impossible_ones_dropped():
    env = model()
    assert env.first.tolist() == [0, 2, 3, 3, 4, 4, 4]
    assert env.pair.tolist() == [0, 0, 1, 3]
    assert env.reward.tolist() == [1, 0, -1, 5]
    assert env.terminated.tolist() == [False, True, False, False]
    assert repr(env) == "<model: 3 states, 2 actions, gamma 0.99>"


def test_steps_follow_the_probabilities_and_the_noise():
    env = model(reward_noise=[[2, 0], [0, 0], [0, 0]])
    env.reset(seed=0)
    rewards = []
    for _ in range(8000):
        env.reset()
        state, reward, *_ = env.step(0)
        rewards += [reward] * (state == 1)
    assert len(rewards) / 8000 == approx(0.25, abs=0.02)
    assert (np.mean(rewards), np.std(rewards)) == approx((1, 2), abs=0.15)


def test_masks_limits_and_illegal_steps():
    env = model(limit=2)
    with pytest.raises(InputError, match="call reset"):
        env.step(0)
    assert env.reset()[1]["action_mask"].tolist() == [1, 1]
    *step, info = env.step(1)
    assert (step, info["action_mask"].tolist()) == ([1, -1, False, False], [0, 1])
    with pytest.raises(InputError, match=r"state 1, action 0: .* not legal"):
        env.step(0)
    assert env.step(1)[:4] == (0, 5, False, True)
    assert make("maze").reset() == (18, {})


def test_continuing_means_that_no_end_can_be_reached():
    loop = [(0, 0, 1, 0, 1, 0), (1, 0, 1, 2, 0, 1)]
    assert model(loop).continuing
    assert not model(loop, limit=5).continuing
    assert not model(loop, start=[0.5, 0.5, 0]).continuing
    assert [name for name in BUILT_IN if make(name).continuing] == ["grid-5x5", "access-control", "baird"]


def test_nearly_right_probabilities_are_rescaled_once():
    env = model([(0, 0, 0.3333333, state, 0, 0) for state in range(3)])
    assert env.probability == approx([1 / 3] * 3, abs=1e-15)
    again = model([(0, 0, p, state, 0, 0) for state, p in enumerate(env.probability)])
    assert again.probability.tolist() == env.probability.tolist()


@pytest.mark.parametrize(
    "row, keywords, message",
    [
        ((1, 0, -0.5, 0, 0, 0), {}, "state 1, action 0: probability"),
        ((1, 0, np.nan, 0, 0, 0), {}, "state 1, action 0: probability"),
        ((1, 0, 0.9, 0, 0, 0), {"state_labels": "abc"}, "state 'b', action 0: the probabilities sum to 0.9"),
        ((1, 0, 1, 3, 0, 0), {}, "state 1, action 0: next state"),
        ((1, 0, 1, 2**32, 0, 0), {}, "state 1, action 0: next state"),
        ((1, 0, 1, 0.5, 0, 0), {}, "state 1, action 0: next state"),
        ((1, 0, 1, 0, np.inf, 0), {}, "state 1, action 0: reward"),
        ((1, 2, 1, 0, 0, 0), {}, "outcome 5: action 2"),
        (None, {"start": [0.5, 0, 0]}, "sum to 0.5"),
        (None, {"start": [2, -1, 0]}, "state 1 has -1"),
        (None, {"start": [0, 0, 1]}, "cannot start in state 2"),
        (None, {"start": [1, 0]}, "each of 3 states"),
        (None, {"state_labels": "aba"}, "'a' twice"),
        (None, {"action_labels": ["go"]}, "1 entries"),
        (None, {"reward_noise": [[0, -1]] * 3}, "state 0, action 1: reward_noise"),
    ],
)
def test_a_bad_model_is_refused_by_place(row, keywords, message):
    with pytest.raises(InputError, match=message):
        model([*ROWS, row] if row else ROWS, **keywords)


def test_states_and_actions_by_number_cell_or_label():
    grid = make("cliff")
    for state in 14, np.int32(14), np.array(14), [14], (1, 2), [1, 2], np.array([1, 2]):
        assert grid.state_index(state) == 14
        assert type(grid.state_index(state)) is int
    assert (grid.state_label(14), grid.action_label(1), grid.action_index("left")) == ((1, 2), "right", 3)
    env = model(state_labels=["low", [4, 2], 7])
    assert [env.state_index(state) for state in ("low", np.array([4, 2]), "7", 1)] == [0, 1, 2, 1]
    with pytest.raises(InputError, match="did you mean 'left'"):
        grid.action_index("lft")


@pytest.mark.parametrize("state", [-1, 48, 1.5, np.nan, True, None, "a", (0, 12), (-1, 0), (1, 2, 3), {}])
def test_a_bad_state_is_refused(state):
    with pytest.raises(InputError, match="state must be"):
        make("cliff").state_index(state)


@pytest.mark.parametrize(
    "name, keywords, value",
    [
        ("cliff", {}, -13),
        ("windy", {}, -15),
        ("windy", {"moves": 9}, -7),
        ("windy-king", {}, -7),
        ("windy-stochastic", {}, -10.9646),
        ("maze", {}, 0.95**13),
        ("tiny", {}, 7),
    ],
)
def test_optimal_start_values(name, keywords, value):
    env = make(name, **keywords)
    assert env.start @ sweep_values(env, np.max) == approx(value, abs=1e-4)


def test_random_policy_values_are_the_books():
    assert sweep_values(make("grid-5x5"), np.mean)[:5] == approx([3.3090, 8.7893, 4.4276, 5.3224, 1.4922], abs=1e-4)
    assert sweep_values(make("grid-4x4"), np.mean)[:8] == approx([0, -14, -20, -22, -14, -18, -20, -20])
    assert sweep_values(make("random-walk"), np.mean)[1:-1] == approx(np.arange(1, 6) / 6)
    walk = make("random-walk", length=19, left_reward=-1)
    assert sweep_values(walk, np.mean)[1:-1] == approx(np.arange(-9, 10) / 10)
    assert walk.start[10] == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", BUILT_IN)
def test_built_ins_are_gymnasium_environments(name):
    register()
    env = gymnasium.make(f"tdlab/{name}-v0", render_mode=None)
    check_env(env.unwrapped)
    assert make(env).name == make(f"tdlab/{name}-v0").name == name


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_ins_take_a_limit_a_discount_and_a_name(name):
    env = make(name, max_episode_steps=9, gamma=0.5, name="mine")
    assert (env.limit, env.gamma, env.name) == (9, 0.5, "mine")


def test_make_returns_an_environment_as_it_is():
    env = make("tiny", max_episode_steps=9)
    assert make(env) is env
    assert env.limit == 9


@pytest.mark.parametrize(
    "source, keywords, message",
    [
        ("clif", {}, "did you mean 'cliff'"),
        ("Taxi-v3", {}, "did you mean 'Taxi-v4'"),
        ("frozenlake-v1", {}, "did you mean 'FrozenLake-v1'"),
        ("nowhere/room.txt", {}, "cannot read nowhere/room.txt"),
        ("random-walk", {"lenght": 7}, "did you mean 'length'"),
        ("blackjack", {"slip": 0.1}, "unknown blackjack setting 'slip'"),
        ("blackjack", {"sab": "false"}, "sab must be True or False"),
        ("blackjack", {"natural": True}, "needs sab=False"),
        ("blackjack", {"start": (11, 2, True)}, "start must be"),
        ("blackjack", {"start": 13}, "start must be"),
        ("maximization-bias", {"b_actions": 0}, "b_actions must be"),
        ("FrozenLake-v1", {"slippery": False}, "did you mean 'is_slippery'"),
        ("FrozenLake-v1", {"is_slippery": "false"}, "is_slippery must be True or False"),
        ("FrozenLake-v1", {"map_name": "5x5"}, "with map_name: KeyError: '5x5'"),
        ("FrozenLake-v1", {"max_episode_steps": 0}, "max_episode_steps must be"),
        (make("tiny"), {"gamma": 0.5}, "gamma cannot be set"),
        (3, {}, "not int"),
    ],
)
def test_a_bad_name_or_keyword_gets_one_line(source, keywords, message):
    with pytest.raises(InputError, match=message) as refusal:
        make(source, **keywords)
    assert "\n" not in str(refusal.value)
