"""An agent against an opponent, in a game for two."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.engine.worlds import observations
from tdlab.engine.worlds.requests import FIELDS, REWARD, SIGN
from tdlab.envs.game import Game
from tdlab.envs.spaces import short_repr
from tdlab.errors import InputError, one_of
from tdlab.io.pacing import Pace
from tdlab.jit import Array, bind
from tdlab.scoring.sampled import Interval, interval
from tdlab.usercode.binding import signature


@dataclass(frozen=True)
class Match:
    """The agent moves first in every other game. A game is won if its return is above 0.

    Attributes:
        mean: The agent's rewards less the opponent's, undiscounted. `interval` is its 95% confidence interval.
        wins: The share of games won, with `wins_interval`; `draws` and `losses` likewise.
        wins_by_side: The shares won when moving first, and second.
        cut_off: Games that were stopped before they ended. They count with what they had earned.
    """

    mean: float
    interval: Interval
    wins: float
    wins_interval: Interval
    draws: float
    losses: float
    wins_by_side: tuple[float, float]
    cut_off: int
    max_steps: int
    opponent: str
    returns: Array = field(repr=False, compare=False)

    def __str__(self) -> str:
        (low, high), (first, second) = self.wins_interval, self.wins_by_side
        lines = [
            f"Against {self.opponent} it won {self.wins:.1%} of {len(self.returns):,} games (95%: {low:.1%} to "
            f"{high:.1%}), drew {self.draws:.1%} and lost {self.losses:.1%}.",
            f"It won {first:.1%} moving first, and {second:.1%} moving second. "
            "Its mean return is {:.4g} (95%: {:.4g} to {:.4g}).".format(self.mean, *self.interval),
        ]
        return "\n".join(
            lines + [f"{self.cut_off:,} were cut off after {self.max_steps:,} moves."] * bool(self.cut_off)
        )


class _View:
    """Positions as an agent's engine lists and values their moves, which is much quicker than Python's rules."""

    def __init__(self, agent: Agent) -> None:
        self.batch = batch = agent.batch
        batch.refresh()
        self.board, self.game = batch.parts.built.observations, agent.env
        self.point, self.q = np.zeros(self.board.dimensions), np.zeros(self.game.n_actions)
        self.read = bind(observations.read_values, batch.learner.values, self.board, batch.runs, self.point, self.q)

    def moves(self, point: Array, valued: bool) -> Array:
        """[move, field]"""
        self.point[:] = point
        self.read(1, len(self.q) * valued)
        self.batch.raise_errors()
        return self.board.moves[0, -1, : self.board.counts[0, -1]]

    def greedy(self, point: Array) -> Array:
        return self.moves(point, True)[self.q.argmax()]


def play_match(agent: Agent, opponent: Any, games: int, cap: int, seed: int, progress: bool | None) -> Match:
    from scipy.stats import binomtest

    game, own = agent.env, _View(agent)
    chance, choices = (np.random.default_rng([seed, stream]) for stream in range(2))
    name, other = _opponent(opponent, own, choices)
    returns, cut_off = np.zeros(games), 0
    with Pace(0, games, "games", progress) as pace:
        for i in range(games):
            returns[i], ended = _one_game(game, (other, own.greedy) if i % 2 else (own.greedy, other), chance, cap)
            cut_off += not ended
            pace.lap(1, i + 1)
    returns[1::2] *= -1
    won = returns > 0
    wins = float(won.mean()), tuple(map(float, binomtest(int(won.sum()), games).proportion_ci(method="wilson")))
    others = (
        float(np.mean(returns == 0)),
        float(np.mean(returns < 0)),
        (float(won[::2].mean()), float(won[1::2].mean())),
    )
    return Match(float(returns.mean()), interval(returns), *wins, *others, cut_off, cap, name, returns)  # type: ignore[arg-type]


def _one_game(game: Game, players: tuple[Any, Any], rng: np.random.Generator, cap: int) -> tuple[float, bool]:
    """The return of whoever moves first, and whether the game ended."""
    position, total = game.opening(rng), 0.0
    first = game.mover(position)
    for step in range(cap):
        side = game.mover(position) ^ first if "turn" in game.rules else step % 2
        move = players[side](game.state_index(position))
        reward, over = move[REWARD], not move[SIGN]
        if not over:
            position, answer, over = game.response(game.state_label(move[FIELDS : FIELDS + game.form.width]), rng)
            reward += answer
        total += -reward if side else reward
        if over:
            return total, True
    return total, False


def _opponent(given: Any, view: _View, rng: np.random.Generator) -> tuple[str, Callable[[Array], Array]]:
    """Its name, and a function from a position's cells to the record of its move."""
    game = view.game
    if isinstance(given, Agent):
        if not isinstance(given.env, Game) or _outline(given.env) != _outline(game):
            raise InputError(f"the opponent learned {given.env.name}, whose positions or moves are not {game.name}'s")
        other = _View(given)
        return f"{given.method} after {given.steps:,} steps", other.greedy

    def at_random(point: Array) -> Array:
        moves = view.moves(point, False)
        legal = np.flatnonzero(moves[:, REWARD] > -np.inf)
        return moves[legal[rng.integers(len(legal))]]

    if not callable(given):
        if not isinstance(given, str):
            raise InputError(f"opponent must be 'random', a function or an agent, not {short_repr(given)}")
        return f"{one_of('opponent', given, ['random'])} play", at_random
    name, draws = getattr(given, "__name__", "the opponent"), "rng" in signature(given).parameters

    def by_function(point: Array) -> Array:
        choice = given(game.state_label(point), **{"rng": rng} if draws else {})
        moves = view.moves(point, False)
        try:
            if game.lists:
                return moves[(moves[:, FIELDS : FIELDS + len(point)] == game.state_index(choice)).all(axis=1)][0]
            if (move := moves[game.action_index(choice)])[REWARD] > -np.inf:
                return move
        except InputError, IndexError:
            pass
        raise InputError(
            f"in position {short_repr(game.state_label(point))}, {name} chose {short_repr(choice)}, which is illegal"
        )

    return name, by_function


def _outline(game: Game) -> tuple[Any, ...]:
    return game.form.width, game.ranges, game.players, game.lists or game.n_actions
