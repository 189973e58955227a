"""Afterstates against exact play, and several learners against hand calculations and published values."""

import json

import numpy as np
import pandas as pd
import pytest

import tdlab as td
from tdlab.cli import main
from tdlab.engine.multiagent import PLAY
from tdlab.games import markets, tictactoe
from tdlab.games.twenty48 import Twenty48

SMALL = td.NTuple([(0, 1, 2), (5, 6, 10)], [range(16), range(15, -1, -1)])


def take(heap, n):
    return heap - n, 1.0 if heap == n else 0.0, heap == n


def nim(**changes):
    rules = {"legal": lambda heap, n: n <= heap, "start": list(range(1, 22)), "positions": 22, "actions": [1, 2, 3]}
    return td.Game(changes.pop("move", take), players=2, **rules | changes)


@pytest.mark.parametrize("keywords", [{}, {"lam": 0.5}])
def test_self_play_finds_the_exact_values_and_moves_to_one_position_share_them(keywords, tmp_path):
    game = nim()
    agent = td.QLearning(game, seed=0, **keywords).learn(50_000)
    exact = [[1 if (heap - n) % 4 == 0 else -1 for n in (1, 2, 3)] for heap in range(3, 22)]
    values = agent.values(range(3, 22))
    np.testing.assert_allclose(values, exact, atol=1e-6)
    assert (values[:-1, 0] == values[1:, 1]).all()
    assert agent.values([1]).tolist() == [[1, -np.inf, -np.inf]]

    td.QLearning(game, seed=0, **keywords).learn(33).save(tmp_path / "a.npz")
    resumed = td.load(tmp_path / "a.npz", env=game)
    resumed.values([7])
    assert (resumed.learn(67).weights == td.QLearning(game, seed=0, **keywords).learn(100).weights).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"legal": None}, r"move\(\d, \d\): state -\d is not in"),
        ({"move": lambda heap, n: (heap - n, 0.0, False)}, "position 0 has no legal move"),
        ({"turn": lambda heap: heap}, r"turn\(\d+\): it must return 0 or 1"),
    ],
)
def test_broken_rules_are_named(changes, message):
    with pytest.raises(td.InputError, match=message):
        td.QLearning(nim(**changes), seed=0).learn(10_000)


def test_a_sweep_plays_the_same_games():
    game = nim()
    study = td.sweep(td.QLearning, game, seeds=40, steps=2000)
    assert study.runs["episodes"][17] == td.QLearning(game, seed=17).learn(2000).episodes
    assert len(study.agent(0).plot().axes) == 1


def test_the_rules_of_tic_tac_toe_give_the_known_counts():
    positions = tictactoe.open_positions()
    assert len(positions) == 5478 - 958
    assert len(set(map(tictactoe.symmetry, positions))) == 765 - 138
    assert tictactoe.best_moves(tictactoe.EMPTY) == (0, list(range(9)))


def test_tic_tac_toe_ends_up_unbeatable(capsys):
    assert main(["game", "tic-tac-toe", "--seed", "0", "--episodes", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["loses_to_perfect_play"] is True
    assert main(["game", "tic-tac-toe", "--seed", "0", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["losing_games"] == 0


def slide(line):
    tiles, merged, score = [tile for tile in line if tile], [], 0
    while tiles:
        pair = tiles[1:2] == tiles[:1]
        merged.append(tiles[0] + pair)
        score, tiles = score + pair * 2 ** merged[-1], tiles[1 + pair :]
    return merged + [0] * (4 - len(merged)), score


def test_2048_moves_and_its_network_match_plain_python():
    agent, rng = td.Sarsa(Twenty48(), features=SMALL, seed=0), np.random.default_rng(0)
    weights = agent.batch.memory["weights"].ravel()
    weights[:] = rng.integers(100, size=len(weights))

    def worth(cells):
        """Bit b of a tuple's place p is bit 3b + p of the index."""
        groups = [
            (t, [cells[order[c]] for c in group]) for t, group in enumerate(SMALL.tuples) for order in SMALL.symmetries
        ]
        return sum(
            weights[4096 * t + sum((v >> b & 1) << 3 * b + p for p, v in enumerate(held) for b in range(4))]
            for t, held in groups
        )

    boards = rng.choice([0, 1, 2, 3, 11], (200, 4, 4))
    for board, values in zip(boards, agent.values(boards.reshape(-1, 16)), strict=True):
        for turns, move in enumerate(["left", "up", "right", "down"]):
            lines, scores = zip(*map(slide, np.rot90(board, turns).tolist()), strict=True)
            after = np.rot90(lines, -turns)
            expected = -np.inf if (after == board).all() else sum(scores) + worth(after.ravel().tolist())
            assert values[agent.env.action_index(move)] == expected


def test_2048_places_its_tiles_fairly_and_is_learned():
    agent = td.Sarsa(Twenty48(), features=SMALL, seed=0)
    openings = []
    for _ in range(1500):
        agent.learn(episodes=1).learn(1)
        slot = (agent.batch.runs["state"][0] - 1) % (agent.batch.parts.states - 1)
        openings.append(agent.env.state_label(agent.batch.memory["points"][0, slot]))
    openings = np.array(openings)
    assert ((openings > 0).sum(axis=1) == 2).all()
    assert (openings == 2).sum() / 3000 == pytest.approx(0.1, abs=0.022)
    np.testing.assert_allclose((openings > 0).mean(axis=0), 1 / 8, atol=0.035)
    assert agent.history["return"][-500:].mean() > 1.3 * agent.history["return"][:50].mean()


def test_the_market_has_the_published_prices():
    market = markets.Pricing()
    figures = market.nash_price, market.nash_profit, market.monopoly_price, market.monopoly_profit
    assert figures == pytest.approx((1.472927, 0.222927, 1.924981, 0.337490), abs=1e-6)
    assert (market.levels[0], market.levels[-1]) == pytest.approx((1.427721, 1.970186), abs=1e-6)


def test_pricing_gives_the_published_profit_gain_and_punishes_a_deviation():
    market = markets.Pricing()
    contest = td.compete(market, markets.as_published(market), seeds=60)
    gains = market.profit_gain(contest.runs[["payoff_0", "payoff_1"]].mean(axis=1))
    assert gains.mean() == pytest.approx(0.849, abs=4 * gains.sem())
    assert contest.runs["stable"].all()
    assert contest.runs["payoff_0"][0] == pytest.approx(
        np.mean([market.payoffs[0, 15 * a + b, 0] for a, b in contest.cycle(0)])
    )
    path = contest.deviation()
    assert path["player_0"][1] < path["player_0"][0] - 0.1
    assert path["player_1"][2] < path["player_1"][0] - 0.1
    assert contest.plot().axes[0].lines[0].get_ydata().tolist() == path["player_0"].tolist()
    alone = td.compete(market, markets.as_published(market), seeds=2, jobs=1)
    assert (alone.policies == contest.policies[:2]).all()


BOOK = {"alpha": 0.1, "epsilon": 0.1, "seeds": 4, "steps": 30_000}


def test_without_memory_both_defect_and_tit_for_tat_has_its_known_regret():
    contest = td.compete(markets.prisoners_dilemma(memory=0, gamma=0), [{}, {"method": td.Sarsa}], **BOOK)
    assert [contest.cycle(run) for run in range(4)] == [[(1, 1)]] * 4
    assert (contest.runs[["payoff_0", "payoff_1"]] == 1).all(axis=None)
    assert not contest.regrets().any()

    plays = np.zeros(1, PLAY)
    tit_for_tat = np.array([[[0, 1, 0, 1], [0, 0, 1, 1]]])
    copying = type(contest)(markets.prisoners_dilemma(), [0.5, 0.9], plays, tit_for_tat, 0)
    assert copying.cycle(0) == [(0, 0)]
    np.testing.assert_allclose(copying.regrets(), [[5 / (1 - 0.25) - 6, 0]])  # defect and cooperate in turn


def test_a_markov_game_pays_by_its_situations():
    payoffs, transitions = np.zeros((2, 2, 2, 2)), np.zeros((2, 2, 2, 2))
    payoffs[1, :, :, 0], payoffs[:, :, 1, 1] = 1, 2  # player 0 is paid in situation 1; player 1 for its action 1
    transitions[:, 0], transitions[:, 1] = [0.9, 0.1], [0.25, 0.75]  # which player 0's action 1 makes likelier
    game = td.RepeatedGame(payoffs, transitions=transitions, memory=0, gamma=0.5)
    runs = td.compete(game, **BOOK | {"alpha": 0.02}).runs
    np.testing.assert_allclose(runs[["payoff_0", "payoff_1"]], [[0.75, 2]] * 4)


def test_bad_games_are_refused():
    with pytest.raises(td.InputError, match="an axis for each player"):
        td.RepeatedGame(np.zeros((2, 2)))
    with pytest.raises(td.InputError, match="GB"):
        markets.Pricing(memory=6)
    with pytest.raises(td.InputError, match="planning has no meaning for a game"):
        td.QLearning(nim(), planning=3)


def test_the_command_gives_the_profit_gain_of_its_runs(tmp_path, capsys):
    assert main(["game", "pricing", "--seeds", "3", "--beta", "1e-4", "--csv", str(tmp_path / "r.csv"), "--json"]) == 0
    report, runs = json.loads(capsys.readouterr().out), pd.read_csv(tmp_path / "r.csv")
    profit = runs[["payoff_0", "payoff_1"]].mean(axis=None)
    assert report["profit_gain"] == pytest.approx((profit - 0.222927) / (0.337490 - 0.222927), abs=1e-4)
    assert report["moves"] == runs["periods"].sum()
