"""TD-Gammon against pubeval, and the other games of examples/.

GNUBG_PYTHON must name a Python, 3.13 or earlier, in which `pip install --pre gnubg-nn` was run.
"""

import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np

import tdlab as td
from benchmarks.timing import show
from examples import backgammon, connect_four, pig
from examples.backgammon import BAR, DICE, THEIRS

GAMES = 5000


class Gnubg:
    def __init__(self) -> None:
        command = [os.environ["GNUBG_PYTHON"], "-P", Path(__file__).parent / "baselines" / "pubeval.py"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)

    def ask(self, position: Any, wants_all: bool) -> Any:
        sides = position[THEIRS + 1 : DICE].tolist(), position[1:THEIRS].tolist()
        print(json.dumps([*sides, position[DICE:].tolist(), wants_all]), file=self.process.stdin)
        return json.loads(self.process.stdout.readline())

    def moves(self, position: Any) -> set[tuple[int, ...]]:
        return {(*theirs, *own) for theirs, own in self.ask(position, True)}

    def pubeval(self, position: Any) -> Any:
        """It gives pairs of points, counted from 0, and less than 0 for off."""
        own, theirs = position[:THEIRS].copy(), position[THEIRS:DICE].copy()
        for source, to in np.reshape(self.ask(position, False), (-1, 2)) + 1:
            to = max(to, 0)
            own[source], own[to] = own[source] - 1, own[to] + 1
            if to and theirs[BAR - to]:
                theirs[BAR - to], theirs[BAR] = 0, theirs[BAR] + 1
        return np.concatenate([theirs, own, [0, 0]]).astype(int)


def compare_moves(gnubg: Gnubg, games: int) -> int:
    """Over random games, the example lists each move that GNU Backgammon does, once. Returns how many positions."""
    rng, positions = np.random.default_rng(0), 0
    for _ in range(games):
        position = backgammon.start(rng)
        while not backgammon.outcome(position)[1]:
            afters = backgammon.moves(position)
            own = [(*after[1:THEIRS].tolist(), *after[THEIRS + 1 : DICE].tolist()) for after in afters]
            theirs = gnubg.moves(position) or {(*position[THEIRS + 1 : DICE].tolist(), *position[1:THEIRS].tolist())}
            assert sorted(own) == sorted(theirs), position
            position, positions = backgammon.roll(afters[rng.integers(len(afters))], rng)[0], positions + 1
    return positions


def timed(work: Any) -> tuple[Any, float]:
    """In seconds of one core."""
    began = time.process_time()
    return work(), time.process_time() - began


def td_gammon() -> None:
    gnubg = Gnubg()
    positions = compare_moves(gnubg, 200)
    agent, seconds = timed(backgammon.learn)
    match = td.evaluate(agent, GAMES, opponent=gnubg.pubeval)
    show(
        f"Backgammon, whose moves are GNU Backgammon's in {positions:,} positions, against pubeval in {GAMES:,} games",
        ["seconds", "moves", "games", "won", "95% from", "to"],
        [seconds, f"{agent.steps:,}", f"{agent.episodes:,}", *(f"{x:.1%}" for x in (match.wins, *match.wins_interval))],
    )


def others() -> None:
    agent, seconds = timed(td.QLearning(pig.pig()).learn)
    verdict, searching = timed(lambda: td.check(agent, quiet=True))
    chances = [f"{(1 + values[0]) / 2:.2%}" for values in (verdict.values, verdict.optimal_values)]
    show(
        "Pig to 50, moving first", ["seconds", "wins", "best play", "seconds to check"], [seconds, *chances, searching]
    )
    agent, seconds = timed(connect_four.learn)
    match = td.evaluate(agent, 400, opponent=connect_four.search)
    shares = (f"{share:.1%}" for share in (match.wins, match.draws, match.losses))
    show("Connect Four against a four-ply search, 400 games", ["seconds", "won", "drawn", "lost"], [seconds, *shares])


def main() -> None:
    td_gammon()
    others()
