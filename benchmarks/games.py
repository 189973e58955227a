"""Afterstates, 2048, and pricing beside the loop that economists write."""

import os
import re
import subprocess
import time
from functools import partial
from statistics import median
from typing import Any

import numba
import numpy as np

import tdlab as td
from benchmarks.timing import one_core, race, show
from tdlab.games import markets, tictactoe
from tdlab.games.tictactoe import move
from tdlab.games.twenty48 import Twenty48

GAMES = 30_000  # of 2048


@numba.njit
def plain_pricing(payoffs: Any, q0: Any, runs: int, rng: Any) -> int:
    """Returns the periods played."""
    prices, total = len(payoffs), 0
    for _ in range(runs):
        q, actions, state, stable, t = np.stack((q0, q0)), np.zeros(2, np.int64), 0, 0, 0
        while stable < 100_000:
            epsilon = np.exp(-4e-6 * t)
            for firm in range(2):
                actions[firm] = int(rng.random() * prices) if rng.random() < epsilon else np.argmax(q[firm, state])
            after, stable, t = actions[0] * prices + actions[1], stable + 1, t + 1
            for firm in range(2):
                before = np.argmax(q[firm, state])
                target = payoffs[actions[0], actions[1], firm] + 0.95 * np.max(q[firm, after])
                q[firm, state, actions[firm]] += 0.15 * (target - q[firm, state, actions[firm]])
                stable *= np.argmax(q[firm, state]) == before
            state = after
        total += t
    return total


def per_second(work: Any) -> float:
    began = time.perf_counter()
    return work() / (time.perf_counter() - began)


def pricing() -> None:
    market = markets.Pricing()
    players = markets.as_published(market)
    plain = partial(plain_pricing, market.payoffs.reshape(15, 15, 2), players[0]["q0"], 10, np.random.default_rng(0))
    with one_core():
        rates = race(
            {
                "plain": partial(per_second, plain),
                "td": partial(per_second, lambda: td.compete(market, players, seeds=20, jobs=1).runs["periods"].sum()),
            },
            3,
        )
    by_hand, ours = rates.values()
    show(
        "Pricing: millions of periods a second",
        ["Numba loop", "tdlab", "ratio"],
        [by_hand / 1e6, ours / 1e6, ours / by_hand],
    )


def twenty48() -> None:
    """TDL2048 may name a build of TDL2048+ (github.com/moporgic/TDL2048), which then trains the same network."""

    def ours() -> float:
        agent = td.Sarsa(Twenty48(), seed=0).learn(0)
        agent.batch.expect(10**9)
        speed = per_second(lambda: agent.learn(episodes=GAMES, progress=False).steps)
        scores.append(round(agent.history["return"][-1000:].mean()))
        return speed

    def theirs() -> float:
        command = [os.environ["TDL2048"], "-n", "4x6patt", "-t", str(GAMES // 1000)]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        times, speeds = np.array(re.findall(r"^\d+/\d+ (\d+)ms ([\d.]+)ops", report, re.MULTILINE), float).T
        return times @ speeds / times.sum()

    scores: list[int] = []
    with one_core():
        rates = race({"tdlab": ours} | ({"TDL2048+": theirs} if "TDL2048" in os.environ else {}), 2)
    rows = ([name, speed / 1e6, rates["tdlab"] / speed] for name, speed in rates.items())
    show(f"2048: {GAMES:,} games, of which our last 1,000 average {scores[0]:,}", ["", "M moves/s", "ratio"], *rows)


def choose(position: Any, cell: int) -> Any:
    """Valuing the position together with the cell chosen is plain Q-learning."""
    return position[:9] + (cell,), 0.0, False  # noqa: RUF005 (Numba cannot unpack here)


def carry_out(chosen: Any, rng: Any) -> Any:
    after, reward, over = move(chosen[:9], chosen[9])
    return after + (0,), reward, over  # noqa: RUF005


def games_to_be_unbeatable(game: td.Game, seed: int, suffix: tuple[int, ...]) -> int:
    agent = td.QLearning(game, alpha=0.5, epsilon=0.5, seed=seed).learn(episodes=1000)
    while tictactoe.losing_games(agent, lambda board: board + suffix):
        agent.learn(episodes=agent.episodes // 5)
    return agent.episodes


def afterstates() -> None:
    rules: dict[str, Any] = {"legal": tictactoe.legal, "actions": 9, "players": 2}
    games = {
        "Q-learning": (td.Game(choose, respond=carry_out, positions=(3,) * 9 + (9,), **rules), (0,)),
        "afterstates": (td.Game(tictactoe.move, positions=(3,) * 9, **rules), ()),
        "afterstates and symmetry": (tictactoe.tic_tac_toe(), ()),
    }
    needs = {
        name: median(games_to_be_unbeatable(game, s, end) for s in range(5)) for name, (game, end) in games.items()
    }
    rows = ([name, f"{games:,}", needs["Q-learning"] / games] for name, games in needs.items())
    show(
        "Tic-tac-toe: games of self-play until it cannot lose, median of 5 seeds",
        ["values", "games", "times fewer"],
        *rows,
    )


def main() -> None:
    twenty48()
    pricing()
    afterstates()
