"""Tic-tac-toe. A position is nine cells, row by row: 0 empty, 1 for X, who moves first, and 2 for O."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.envs.game import Game
from tdlab.errors import InputError, one_of
from tdlab.methods.ntuples import square_symmetries

Position = tuple[int, ...]
EMPTY = (0,) * 9
LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))


def legal(b: Position, cell: int) -> bool:
    return b[cell] == 0


def move(b: Position, cell: int) -> tuple[Position, float, bool]:
    empty = 0
    for held in b:
        empty += held == 0
    m = 2 - empty % 2
    b = (
        b[0] + m * (cell == 0), b[1] + m * (cell == 1), b[2] + m * (cell == 2),
        b[3] + m * (cell == 3), b[4] + m * (cell == 4), b[5] + m * (cell == 5),
        b[6] + m * (cell == 6), b[7] + m * (cell == 7), b[8] + m * (cell == 8),
    )  # fmt: skip
    for i, j, k in LINES:
        if b[i] == b[j] == b[k] == m:
            return b, 1.0, True
    return b, 0.0, empty == 1


_BOARDS = np.indices((3,) * 9).reshape(9, -1).T
_LEAST = _BOARDS[(_BOARDS[:, square_symmetries(3)] @ 3 ** np.arange(9)[::-1]).min(axis=1)]


def symmetry(b: Position) -> Position:
    """The one position that stands for all its turns and reflections."""
    c = _LEAST[_number(b)]
    return c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7], c[8]


@cache
def best_moves(b: Position) -> tuple[float, list[int]]:
    """The mover's result under perfect play, and the moves that get it."""
    results = {cell: move(b, cell) for cell in range(9) if legal(b, cell)}
    worth = {cell: reward if over else -best_moves(after)[0] for cell, (after, reward, over) in results.items()}
    return max(worth.values()), [cell for cell in worth if worth[cell] == max(worth.values())]


@cache
def open_positions() -> list[Position]:
    """Every position in which somebody is to move."""
    found: list[Position] = []
    newest: set[Position] = {EMPTY}
    while newest:
        found += sorted(newest)
        results = (move(b, cell) for b in newest for cell in range(9) if legal(b, cell))
        newest = {after for after, _, over in results if not over}
    return found


def tic_tac_toe(opponent: str | Callable[[Position], list[int]] = "self") -> Game:
    """Tic-tac-toe as a `td.Game`.

    Args:
        opponent: self, random, perfect, or a function of the position that lists the moves that it picks among.

    Example:
        >>> game = td.games.tictactoe.tic_tac_toe("random")
    """
    rules: dict[str, Any] = {"legal": legal, "symmetry": symmetry, "positions": (3,) * 9, "actions": 9}
    if opponent == "self":
        game = Game(move, start=EMPTY, players=2, name="tic-tac-toe", **rules)
        game.usual = {"alpha": 0.5, "epsilon": 0.5}  # nothing is random, so nothing needs averaging
        return game
    known = {"random": lambda b: [cell for cell in range(9) if legal(b, cell)], "perfect": lambda b: best_moves(b)[1]}
    picks = opponent if callable(opponent) else known[one_of("opponent", opponent, ["self", *known])]
    odds = np.zeros((3**9, 9))
    for b in open_positions():
        cells = list(picks(b))
        if not cells or not all(cell in range(9) and legal(b, cell) for cell in cells):
            raise InputError(f"in position {b} the opponent picks among {cells}, which are not all empty cells")
        odds[_number(b), cells] = 1 / len(set(cells))

    def respond(b: Position, rng: Any) -> tuple[Position, float, bool]:
        after, reward, over = move(b, rng.choice(9, p=odds[_number(b)]))
        return after, -reward, over

    def start(rng: Any) -> Position:
        return EMPTY if rng.random() < 0.5 else respond(EMPTY, rng)[0]

    if callable(opponent):
        del rules["symmetry"]  # it may treat the board's sides differently
    return Game(move, respond=respond, start=start, name="tic-tac-toe", **rules)


def _number(b: Position) -> int:
    total = 0
    for held in b:
        total = 3 * total + held
    return total


def losing_games(agent: Agent, as_position: Callable[[Position], Any] = tuple) -> int:
    """Count the games that an agent can lose, by trying every reply, both sides, and each of its moves that tie.

    Args:
        agent: One that has learned tic-tac-toe.
        as_position: Turns a tuple of nine cells into a position, if your own game writes them another way.

    Example:
        >>> agent = td.QLearning(td.games.tictactoe.tic_tac_toe(), seed=0).learn(episodes=1000)
        >>> losses = td.games.tictactoe.losing_games(agent)
    """
    positions = open_positions()
    values = agent.values(list(map(as_position, positions)))
    greedy = dict(zip(positions, values == values.max(axis=1, keepdims=True), strict=True))

    @cache
    def losses(b: Position, ours: bool) -> int:
        results = [move(b, cell) for cell in range(9) if (greedy[b][cell] if ours else legal(b, cell))]
        return sum(int(reward > 0 and not ours) if over else losses(after, not ours) for after, reward, over in results)

    return losses(EMPTY, True) + losses(EMPTY, False)
