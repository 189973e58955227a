"""Grid dynamics against hand calculations and Gymnasium, and maps as people write them."""

from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import MAPS
from pytest import approx

from tdlab.envs.grid import GridWorld
from tdlab.envs.make import make
from tdlab.errors import InputError


def after(env, cell, action):
    """{(next cell, reward, terminated): probability}"""
    pair = env.state_index(cell) * env.n_actions + env.action_index(action)
    found = Counter()
    for i in range(env.first[pair], env.first[pair + 1]):
        found[env.state_label(env.next_state[i]), env.reward[i], env.terminated[i]] += env.probability[i]
    return dict(found)


def assert_same(a, b):
    assert (a.layout, a.gamma, a.limit) == (b.layout, b.gamma, b.limit)
    for name in "first", "probability", "next_state", "reward", "terminated", "start":
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name))


def test_each_kind_of_cell():
    env = GridWorld(["S#G", "...", "CHS"], bump_reward=-3, rewards={"G": 10, (1, 1): -5})
    assert env.start.tolist() == [0.5, 0, 0, 0, 0, 0, 0, 0, 0.5]
    assert np.flatnonzero(~env.mask.any(axis=1)).tolist() == [1, 2, 6, 7]
    assert after(env, (0, 0), "right") == after(env, (0, 0), "up") == {((0, 0), -3, False): 1}
    assert after(env, (0, 0), 2) == {((1, 0), -1, False): 1}
    assert after(env, (1, 0), "right") == {((1, 1), -5, False): 1}
    assert after(env, (1, 2), "up") == {((0, 2), 10, True): 1}
    assert after(env, (1, 1), "down") == {((2, 1), -100, True): 1}
    assert after(env, (1, 0), "down") == {((0, 0), -100, False): 0.5, ((2, 2), -100, False): 0.5}


def test_a_cell_reward_beats_its_letter():
    env = GridWorld("mSm", rewards={(0, 2): 7, "M": -4})
    assert after(env, 1, "left") == {((0, 0), -4, False): 1}
    assert after(env, 1, "right") == {((0, 2), 7, False): 1}


def test_a_reward_matrix_alone_starts_anywhere():
    matrix = np.array([[0, -5], [-1, 10]])
    env = GridWorld(rewards=matrix, goals=(1, 1))
    assert env.start == approx([1 / 3, 1 / 3, 1 / 3, 0])
    assert after(env, 0, "right") == {((0, 1), -5, False): 1}
    assert after(env, 1, "down") == {((1, 1), 10, True): 1}
    assert_same(env, GridWorld(matrix, goals=[(1, 1)]))
    assert_same(env, GridWorld("0, -5\n-1, 10\ngoals: (1, 1)"))
    assert_same(env, GridWorld("..\n.G", rewards=matrix, start="any"))


def test_wind_comes_from_the_column_left_and_meets_the_edge_once():
    env = make("windy")
    assert after(env, (3, 2), "right") == {((3, 3), -1, False): 1}
    assert after(env, (4, 8), "left") == {((3, 7), -1, True): 1}
    assert after(env, (4, 7), "up") == {((1, 7), -1, False): 1}  # blown over the goal
    assert after(env, (6, 3), "down") == {((6, 3), -1, False): 1}


def test_wind_stops_at_a_wall():
    env = GridWorld(["..", "##", "..", "S.", "..", "##", ".."], wind=[5, -5])
    assert after(env, (3, 0), "left") == {((2, 0), -1, False): 1}
    assert after(env, (3, 1), "right") == {((4, 1), -1, False): 1}


def test_gusts_blow_only_in_windy_columns():
    env = make("windy-stochastic")
    assert after(env, (3, 0), "up-right") == {((2, 1), -1, False): 1}
    assert after(env, (3, 3), "right") == approx({((row, 4), -1, False): 1 / 3 for row in (1, 2, 3)})


def test_slips_go_to_the_neighbouring_moves():
    env = GridWorld("...\n.S.\n...", moves=9, slip=0.2, bump_reward=-9)
    assert after(env, 4, "up") == {((0, 1), -1, False): 0.8, ((0, 0), -1, False): 0.1, ((0, 2), -1, False): 0.1}
    assert after(env, 4, "stay") == approx({((1, 1), -1, False): 1})


@pytest.mark.parametrize(
    "ours, theirs",
    [
        (GridWorld(MAPS["8x8"], slip=2 / 3, step_reward=0, rewards={"G": 1, "H": 0}), "FrozenLake8x8-v1"),
        (make("cliff"), "CliffWalking-v1"),
        (make("cliff", slip=2 / 3), "CliffWalkingSlippery-v1"),
    ],
)
def test_grids_move_as_gymnasium_does(ours, theirs):
    theirs = make(theirs)
    assert ours.layout.cells == theirs.layout.cells
    for state in range(ours.n_states):
        for action in ours.action_labels:
            assert after(ours, state, action) == approx(after(theirs, state, action))


def test_frozen_lakes_own_desc_is_a_map():
    assert_same(GridWorld(gymnasium.make("FrozenLake-v1").unwrapped.desc), GridWorld(MAPS["4x4"]))


CLEAN = "S.#\n.CG\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "S.#\r\n.CG\r\n",
        "\n\n    S.#  \n    .CG\t\n  \n",
        "sf#\nfcg",
        "S . #\n.  C G",
        "S, ., #\n., C, G",
        '"S";".";"#";\n".";"C";"G";\n;;;',
        "\tS\t.\t#\n\t.\tC\tG",
    ],
)
def test_maps_read_the_same_however_they_were_saved(tmp_path, text, encoding):
    path = tmp_path / "room.txt"
    path.write_bytes(text.encode(encoding))
    assert_same(make(path), GridWorld(CLEAN))
    assert_same(make(text), GridWorld(CLEAN))
    assert make(str(path)).name == "room"


def test_a_map_carries_settings_and_keywords_override_them():
    text = """
        wind: 0 1 0
        Stochastic wind: yes
        slip: 1/4
        rewards: G=10, (0, 1) = -2.5
        jumps: A -> (0, 0) = 5, (1, 1) -> G
        limit: 30
        gamma: 0.9
        S.G
        A..
    """
    settings = {"wind": [0, 1, 0], "stochastic_wind": True, "slip": 0.25, "rewards": {"G": 10, (0, 1): -2.5}}
    settings |= {"jumps": {(1, 0): ((0, 0), 5), (1, 1): (0, 2)}, "gamma": 0.9}
    assert_same(make(text), GridWorld("S.G\n...", limit=30, **settings))
    assert_same(make(text, limit=None), GridWorld("S.G\n...", **settings))
    assert after(make(text), (1, 0), "up") == approx({((0, 0), 5, False): 1})
    assert after(make(text), (1, 1), "left") == approx({((0, 2), 10, True): 1})


@pytest.mark.parametrize(
    "source, settings, message",
    [
        ("S..\n.xG", {}, "row 1, column 1: unknown cell 'X'"),
        ("S..\n.G", {}, "row 1 of the map has 2 cells, but row 0 has 3"),
        ("#####\n#S G#", {}, "row 1"),
        ("S,,G\n.,.,.", {}, r"row 0, column 1: .*write \. for an open cell"),
        ("S,,\n,,\n,,G", {}, "row 1 and row 0 begin in different columns"),
        ("S;-1,5;G", {}, "row 0, column 1: .*'-1,5'"),
        ("S01\n00G", {}, "row 0, column 1: separate cells"),
        ("...\n..G", {}, "no start"),
        ("\n\n", {}, "no cells"),
        ("missing.txt", {}, "cannot read missing.txt"),
        (None, {}, "needs a map"),
        ([[0, np.nan]], {}, "row 0, column 1"),
        ("slip: 0\nslip: 1\nSG", {}, "sets slip twice"),
        ("wnid: 0 0\nSG", {}, "did you mean 'wind'"),
        ("rewards: G 10\nSG", {}, "cannot read rewards"),
        (CLEAN, {"slipp": 0.1}, "did you mean 'slip'"),
        (CLEAN, {"slip": 1.5}, "slip must be"),
        (CLEAN, {"gamma": 1.5}, "gamma must be"),
        (CLEAN, {"limit": 0}, "limit must be"),
        (CLEAN, {"moves": 5}, "moves must be"),
        (CLEAN, {"wind": [0, 1]}, "each of the 3 columns, but has 2"),
        (CLEAN, {"wind": [0, 0.5, 0]}, "wind in column 1"),
        (CLEAN, {"stochastic_wind": True}, "no column has any"),
        (CLEAN, {"rewards": {(2, 0): 1}}, "row 2, column 0 is outside"),
        (CLEAN, {"rewards": {"Q": 1}}, "'Q', which is not on the map"),
        (CLEAN, {"rewards": [[1, 2]]}, r"shape \(1, 2\)"),
        (CLEAN, {"start": (1, 2)}, "row 1, column 2 is a goal"),
        (CLEAN, {"jumps": {(0, 1): (0, 2)}}, "row 0, column 2 is a wall"),
        (["S" * 2_000_000], {}, "at most 1,000,000 cells"),
        (["S" * 200, "C" * 200] * 100, {}, "outcomes and the most is"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_map_or_setting_gets_one_line(source, settings, message):
    with pytest.raises(InputError, match=message) as refusal:
        GridWorld(source, **settings)
    assert "\n" not in str(refusal.value)
