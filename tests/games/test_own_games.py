"""Extra turns, arrays, listed moves, opponents and best play, against hand calculations and published values."""

import json

import numpy as np
import pytest

import tdlab as td
from examples import backgammon, connect_four, pig
from tdlab.cli import main
from tdlab.exact.games import search


def smaller(heaps):
    """Nim: take any number from one heap."""
    afters = []
    for i in range(len(heaps)):
        for left in range(heaps[i]):
            after = heaps.copy()
            after[i] = left
            afters.append(after)
    return afters


def taken_last(heaps):
    return 1.0 * (heaps.sum() == 0), heaps.sum() == 0


def nim(**changes):
    rules = {"moves": smaller, "outcome": taken_last, "start": np.array([3, 4, 5], np.int8), "positions": 6}
    return td.Game(players=2, **rules | changes)


NIM = nim()


def perfect(heaps):
    return min(smaller(heaps), key=np.bitwise_xor.reduce)


@pytest.fixture(scope="module")
def master():
    return td.QLearning(NIM, seed=0).learn(200_000)


def test_listed_moves_have_the_values_of_nim(master):
    heaps = np.array([3, 4, 5])
    exact = [-1 if np.bitwise_xor.reduce(after) else 1 for after in smaller(heaps)]
    np.testing.assert_allclose(master.values([heaps, [0, 0, 1]]), [exact, [1] + [-np.inf] * 11], atol=1e-3)
    assert master.act(heaps, greedy=True).tolist() == [1, 4, 5]
    verdict = td.check(master, quiet=True)
    assert (verdict.values, verdict.optimal_values, verdict.gap) == ((1, -1), (1, -1), 0)
    assert td.check(td.QLearning(NIM, seed=0), quiet=True).gap == 1  # it takes whole heaps, and loses from either side


def test_a_linear_function_of_fewer_features_than_cells_fits_nim():
    game = nim(features=lambda heaps: np.array([1.0 * (heaps[0] ^ heaps[1] ^ heaps[2] == 0)]), actions=12)
    agent = td.QLearning(game, features=td.MLP(hidden=()), seed=0).learn(20_000)
    assert game.compiled
    assert td.check(agent, quiet=True).gap == 0


def test_a_match_is_played_on_both_sides(master):
    for opponent in perfect, master:
        match = td.evaluate(master, 10, opponent=opponent)
        assert (match.wins_by_side, match.wins, match.losses, match.mean) == ((1, 0), 0.5, 0.5, 0)
    assert match.wins_interval == pytest.approx((0.2366, 0.7634), abs=1e-4)  # Wilson's, for 5 of 10
    assert td.evaluate(master, 10, opponent=perfect, max_steps=2).cut_off == 10
    assert td.evaluate(master, 200).wins_by_side[0] == 1
    with pytest.raises(td.InputError, match=r"chose \[3, 4, 6\], which is illegal"):
        td.evaluate(master, opponent=lambda heaps: np.array([3, 4, 6]))
    with pytest.raises(td.InputError, match="not a game for two"):
        td.evaluate(td.QLearning("cliff"), opponent="random")


def test_the_command_trains_checks_and_plays_a_game(master, tmp_path, capsys):
    script, saved = tmp_path / "nim.py", str(tmp_path / "a.npz")
    script.write_text("import tdlab as td\ngame = td.Game(lambda n, k: (n - 1, 1.0, n == 1), start=3, positions=4, actions=1, players=2)")  # fmt: skip  # noqa: E501
    assert main(["train", str(script), "--steps", "10", "--save", saved, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["values"] == [1, -1]
    assert main(["evaluate", saved, "--env", str(script), "--opponent", saved, "--episodes", "4", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["wins_by_side"] == [1, 0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": 5}, "lists 12 moves"),
        ({"positions": 5}, "has 5 in cell 2"),
        ({"moves": lambda heaps: []}, "no legal move"),
        ({"moves": lambda heaps: [heaps[:2]]}, r"moves\(\[3, 4, 5\]\): position \[3, 4\] is not an array shaped"),
        ({"outcome": lambda heaps: 0}, "must return .reward, whether"),
        ({"outcome": None}, "moves= and outcome="),
        ({"features": lambda heaps: heaps[heaps > 0]}, "must return 3 finite numbers"),
    ],
)
def test_broken_rules_are_named(changes, message):
    with pytest.raises(td.InputError, match=message):
        game = nim(**changes)
        game.described(game.options(game.opening(np.random.default_rng(0)))[0][0])


def climb(position, action):
    """Player 0 moves twice, and then player 1 once. The moves pay 1, 2 and 4."""
    return position + 1, 2.0**position, position == 2


@pytest.mark.parametrize("keywords", [{"lam": 1}, {"n": 3}])
def test_an_extra_turn_keeps_the_sign_of_what_follows(keywords):
    game = td.Game(climb, turn=lambda position: position // 2, positions=3, actions=1)
    agent = td.Sarsa(game, alpha=1, epsilon=0, **keywords).learn(episodes=1)
    assert agent.values([0, 1, 2]).ravel().tolist() == [1 + 2 - 4, 2 - 4, 4]


def test_best_play_in_pig_has_its_published_chance():
    """Neller and Presser (2004) solve the game to 10."""
    assert (1 + search(pig.pig(10)).value(1)) / 2 == pytest.approx(0.7094, abs=1e-4)


def test_a_large_game_is_searched_by_compiled_code(monkeypatch):
    """Take one or two stones, and a coin may put one back. Whoever takes the last one wins."""

    def take(position, taken):
        return (position.stones - taken, 0), 1.0 * (position.stones == taken), position.stones == taken

    def toss(position, rng):
        return (position.stones + (rng.random() < 0.25), 0), 0.0, False

    game = td.Game(
        take,
        legal=lambda position, taken: taken <= position.stones,
        respond=toss,
        start=[(3, 0), (4, 0)],
        positions={"stones": 5, "unused": 100_000},
        actions=[1, 2],
        players=2,
    )
    monkeypatch.setattr("tdlab.exact.games._in_python", None)
    tree = search(game)
    assert (len(tree.positions), len(tree.actions)) == (8, 14)
    # v3 = -(0.75 + 0.25 v3) = -0.6, and v4 = -(0.75 v3 + 0.25 v4) = 0.36.
    assert tree.value(1) == pytest.approx((-0.6 + 0.36) / 2)


def test_pig_is_learned_on_default_settings():
    agent = td.QLearning(pig.pig(20), seed=0).learn()
    verdict, match = td.check(agent, quiet=True), td.evaluate(agent, 4000, opponent=agent)
    assert verdict.gap < 0.02
    assert match.wins_by_side[0] == pytest.approx((1 + verdict.optimal_values[0]) / 2, abs=0.04)


def test_connect_four_beats_random_play_and_is_too_large_to_search():
    verdict = td.check(connect_four.learn(100_000, seed=0), quiet=True)
    assert verdict.gap is None
    assert verdict.mean > 0.8
    board = np.zeros((6, 7), int)
    board[0, :3], board[1, :2] = 1, 2
    assert connect_four.search(board, np.random.default_rng(0)) == 3  # it must block


def position(own, theirs, dice):
    cells = np.zeros(54, int)
    cells[list(own)], cells[[26 + point for point in theirs]] = list(own.values()), list(theirs.values())
    cells[52:] = dice
    return cells


def test_the_rules_of_backgammon():
    opening = backgammon.start(np.random.default_rng(0))
    for dice, moves in ((3, 1), 16), ((6, 5), 7):  # as GNU Backgammon counts them
        opening[52:] = dice
        assert len(backgammon.moves(opening)) == moves
    for own, theirs, dice, after in [
        ({25: 1, 6: 1}, {3: 2, 4: 2}, (3, 4), {25: 1, 6: 1}),  # it cannot enter
        ({13: 1}, {23: 2}, (5, 6), {7: 1}),  # only one die can be played, so the higher is
        ({3: 1, 2: 1}, {1: 2}, (6, 5), {0: 2}),
    ]:
        assert np.array_equal(backgammon.moves(position(own, theirs, dice)), [position(theirs, after, 0)])


def test_td_gammon_learns_and_resumes_exactly(tmp_path):
    agent = backgammon.learn(150_000, seed=0)
    assert td.evaluate(agent, 100).wins > 0.9
    agent.save(tmp_path / "a.npz")
    resumed = td.load(tmp_path / "a.npz", backgammon.game)
    assert resumed.learn(200).weights.tobytes() == agent.learn(200).weights.tobytes()
